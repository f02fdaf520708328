"""A stand-in for Open-Meteo's /v1/forecast, after the service's source: its parameters, errors and limits."""

import math
import random
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta

from aiohttp import web

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
VARIABLES = [
    "temperature_2m",
    "shortwave_radiation",
    "cloud_cover",
    "wind_speed_10m",
    "relative_humidity_2m",
    "precipitation",
]
# By the end of the time that each counts over, as a format.
LIMITS = {
    "%F %H:%M": (
        600,
        "Minutely API request limit exceeded. Please try again in one minute.",
    ),
    "%F %H": (
        5000,
        "Hourly API request limit exceeded. Please try again in the next hour.",
    ),
    "%F": (10000, "Daily API request limit exceeded. Please try again tomorrow."),
}


def temperature(moment: datetime) -> float:
    """Each day has a level of its own, which only a forecast can tell."""
    moment = moment.astimezone(UTC)
    return round(
        random.Random(moment.toordinal()).uniform(0, 20) + math.sin(moment.hour / 3.82),
        1,
    )


def error(status: int, reason: str) -> web.Response:
    return web.json_response({"error": True, "reason": reason}, status=status)


class OpenMeteo:
    def __init__(self, now: Callable[[], datetime]) -> None:
        self.now: Callable[[], datetime] = lambda: now().astimezone(UTC)
        self.requests: list[dict[str, str]] = []
        # Each answered call's time and weight. A neighbour behind the same address may add some.
        self.calls: list[tuple[datetime, float]] = []
        self.key: str | None = None
        self.is_overloaded = False
        self.has_past = True
        self.app = web.Application()
        self.app.router.add_get("/v1/forecast", self.answer)

    def refusal(self, query: dict[str, str]) -> web.Response | None:
        for period, (limit, reason) in LIMITS.items():
            now = self.now().strftime(period)
            if (
                sum(weight for at, weight in self.calls if at.strftime(period) == now)
                >= limit
            ):
                return error(429, reason)
        if self.is_overloaded:
            return error(503, "The service is overloaded")
        if self.key and "apikey" not in query:
            return error(401, "API key required. Please add &apikey= to the URL.")
        if self.key and query["apikey"] != self.key:
            return error(400, "The supplied API key is invalid.")
        if "start_date" in query and not self.has_past:
            return error(
                403,
                "This API endpoint requires the API Professional or Enterprise plan",
            )
        if "start_date" in query and query.keys() & {"past_days", "forecast_days"}:
            return error(
                400,
                "Parameter 'past_days' is mutually exclusive with 'start_date' and 'end_date'",
            )
        if not 0 <= int(query.get("forecast_days", 7)) <= 16:
            return error(400, "Forecast days is invalid. Allowed range 0 to 16.")
        if query.get("end_date", "") < query.get("start_date", ""):
            return error(400, "End-date must be larger or equals than start-date.")
        if not set(query["hourly"].split(",")) <= set(VARIABLES):
            return error(
                400,
                "Data corrupted at path ''. Cannot initialize the variable from an invalid String value.",
            )
        return None

    async def answer(self, request: web.Request) -> web.Response:
        query = dict(request.query)
        self.requests.append(query)
        if (refusal := self.refusal(query)) is not None:
            return refusal
        today = self.now().date()
        first = today - int(query.get("past_days", 0)) * DAY
        last = today + (int(query.get("forecast_days", 7)) - 1) * DAY
        if "start_date" in query:
            first, last = (
                date.fromisoformat(query[key]) for key in ["start_date", "end_date"]
            )
        days, names = (last - first).days + 1, query["hourly"].split(",")
        self.calls.append((self.now(), max(1, max(1, days / 14) * len(names) / 10)))
        hours = [
            datetime.combine(first, time(), UTC) + hour * HOUR
            for hour in range(24 * days)
        ]
        spell = (
            datetime.timestamp
            if query.get("timeformat") == "unixtime"
            else datetime.isoformat
        )
        hourly: dict[str, object] = {name: [None] * len(hours) for name in names}
        hourly["time"] = [spell(hour) for hour in hours]
        # A model's run has gaps, and ends before the last day does.
        hourly["temperature_2m"] = [
            None
            if hour.timestamp() % 360_000 == 0 or hour > self.now() + 90 * HOUR
            else temperature(hour)
            for hour in hours
        ]
        return web.json_response(
            {"utc_offset_seconds": 0, "timezone": "GMT", "hourly": hourly}
        )
