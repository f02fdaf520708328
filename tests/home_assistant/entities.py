"""A weather entity and a calendar, as integrations would add them."""

from collections.abc import Callable
from datetime import datetime

from homeassistant.components import calendar, weather
from homeassistant.components.weather.const import WeatherEntityFeature
from homeassistant.core import HomeAssistant


class Weather(weather.WeatherEntity):
    _attr_name = "Home"
    _attr_condition = "sunny"
    _attr_should_poll = False
    _attr_native_temperature = 20.0
    _attr_native_temperature_unit = "°C"
    _attr_supported_features = WeatherEntityFeature.FORECAST_HOURLY

    def __init__(self, forecast: Callable[[], list[weather.Forecast]]) -> None:
        self.hours = forecast

    async def async_forecast_hourly(self) -> list[weather.Forecast]:
        return self.hours()

    async def add(self, hass: HomeAssistant) -> None:
        await hass.data[weather.const.DATA_COMPONENT].async_add_entities([self])


class Trips(calendar.CalendarEntity):
    _attr_name = "Trips"
    _attr_should_poll = False

    def __init__(self, events: list[calendar.CalendarEvent]) -> None:
        self.events = events

    @property
    def event(self) -> None:
        return None

    async def async_get_events(
        self, hass: HomeAssistant, start_date: datetime, end_date: datetime
    ) -> list[calendar.CalendarEvent]:
        return [
            event
            for event in self.events
            if event.start_datetime_local < end_date
            and start_date < event.end_datetime_local
        ]

    async def add(self, hass: HomeAssistant) -> None:
        await hass.data[calendar.const.DATA_COMPONENT].async_add_entities([self])
