"""Home Assistant's entities as sources, and the weather."""

import asyncio
import json
import random
import ssl
from datetime import UTC, datetime, timedelta
from signal import SIGHUP
from statistics import fmean
from typing import Any

from homeassistant.components.calendar import CalendarEvent
from homeassistant.components.energy.data import async_get_manager
from homeassistant.components.mqtt.client import async_publish
from homeassistant.components.recorder.db_schema import StatisticsShortTerm
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry

from case import listens, shows
from daemon import PAGE_TOKEN, DaemonCase, record, show
from entities import Trips, Weather
from home import DEADLINE, until
from open_meteo import OpenMeteo, temperature

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
START = datetime(2026, 3, 2, 2, tzinfo=UTC)
PAST = [START + hour * HOUR for hour in range(-90 * 24, 30 * 24)]
CURVE = 'horizon = "48h"\ncurve = true\n'
HEATING = f'[model.heating]\nentity = "sensor.heating"\n{CURVE}inputs = [{{ weather = "temperature" }}]\n'


def heating(end: datetime) -> float:
    return 2.5 - temperature(end) / 10


class ReadingCase(DaemonCase):
    async def asyncSetUp(self) -> None:
        await super().asyncSetUp()
        broker = self.folder / "mosquitto.conf"
        broker.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous true\n")
        self.spawn("mosquitto", "-c", str(broker))
        await until("Mosquitto", lambda: listens(self.port))
        self.heard = self.listen("angd/+/prediction")

    def configure(self, tables: str, token: str | None = None) -> None:
        (self.folder / "token").write_text(token or self.token)
        self.config.write_text(
            f'mqtt.url = "mqtt://127.0.0.1:{self.port}"\n'
            f'http = {{ listen = "127.0.0.1:{self.page_port}", token = "{PAGE_TOKEN}" }}\n'
            "control.page = true\n"
            f'[home_assistant]\nurl = "http://127.0.0.1:{self.api_port}"\ntoken_file = "token"\n{tables}'
        )

    def move_to(self, now: datetime) -> None:
        self.now = now
        self.set_clock(now + timedelta(minutes=2))

    async def curve(self, model: str, is_wanted: Any = bool) -> dict[datetime, float]:
        """The next that is published for the present hour, and is wanted."""

        def latest() -> dict[datetime, float] | None:
            for topic, message in reversed(self.heard):
                if topic == f"angd/{model}/prediction":
                    curve = {
                        datetime.fromisoformat(slot["time"]): slot["value"]
                        for slot in message["curve"]
                    }
                    return (
                        curve
                        if min(curve) == self.now + HOUR and is_wanted(curve)
                        else None
                    )
            return None

        return await until(f"a curve of {model} at {self.now}", latest)

    async def status(self, model: str) -> Any:
        return json.loads(await self.page(f"api/models?model={model}"))["models"][0]


class Entities(ReadingCase):
    async def test_each_problem_has_its_status_and_stops_no_other_model(self) -> None:
        async with self.home() as hass:
            registry = entity_registry.async_get(hass)
            cellar = registry.async_get_or_create(
                "sensor", "test", "1", suggested_object_id="cellar"
            )
            for name in ["sensor.hall", cellar.entity_id]:
                show(hass, name, "°C", "21.5")
            models = ["hall", "hal", "cellar"]
            tables = "".join(
                f'[model.{name}]\nentity = "sensor.{name}"\nhorizon = 1\n'
                for name in models
            )
            tables += '[model.colour]\nentity = "sensor.hall"\ntarget = "colour"\nhorizon = 1\n'
            self.configure(
                tables + '[model.plain]\ntopic = "plain"\nhorizon = 1\n',
                token="an-old-token",
            )
            self.environment["ANGD_LOG"] = "trace"
            angd = self.launch("run")
            await self.page_says("healthz", "it refuses the token")
            await async_publish(hass, "plain", "7")
            await shows(hass, "sensor.angd_plain_forecast", "7.0")

            (self.folder / "token").write_text(self.token + "\n")
            angd.send_signal(SIGHUP)
            forecast = await shows(hass, "sensor.angd_hall_forecast", "21.5")
            self.assertEqual(forecast.attributes["unit_of_measurement"], "°C")
            await self.page_says(
                "healthz", "has no sensor.hal; did you mean sensor.hall?"
            )
            await self.page_says(
                "healthz", 'no attribute "colour"; it has unit_of_measurement'
            )
            registry.async_update_entity(
                cellar.entity_id, new_entity_id="sensor.basement"
            )
            hass.states.async_remove(cellar.entity_id)
            await self.page_says(
                "healthz", "sensor.cellar has been renamed to sensor.basement"
            )
            self.assertEqual(
                (await self.status("hall"))["timezone"], "Australia/Brisbane"
            )
            shown = await self.page("api/models") + await self.page("metrics")
            await self.stop(angd)

        self.complaints[:] = [
            text for text in self.complaints if "invalid authentication" not in text
        ]
        report = await self.angd("check", f"--config={self.config}")
        files = [path for path in (self.folder / "state").rglob("*") if path.is_file()]
        for text in [
            (shown + report).encode(),
            *(path.read_bytes() for path in [self.log, *files]),
        ]:
            self.assertNotIn(self.token.encode(), text)
            self.assertNotIn(b"an-old-token", text)

    async def test_statistics_give_a_meters_rate_in_one_unit_and_a_gap_stays_a_gap(
        self,
    ) -> None:
        self.move_to(START)
        gap = START - 10 * DAY
        async with self.home() as hass:
            await record(
                hass,
                "sensor.grid",
                "kWh",
                {t: 2 for t in PAST if not gap <= t < gap + 3 * HOUR},
            )
            await record(
                hass,
                "supplier:battery",
                "Wh",
                {t: 500 for t in PAST if t >= START - 5 * DAY},
            )
            show(hass, "sensor.grid", "kWh")
            self.configure(
                f'[model.house]\nentity = "sensor.grid"\nadd = [{{ entity = "supplier:battery", scale = -1 }}]\n{CURVE}'
            )
            self.launch("run")
            await self.curve("house")
            history = await self.history("house")
            self.assertEqual(min(history), PAST[2])
            # It is not shown the future, which this recorder has.
            self.assertEqual(max(history), START)
            self.assertEqual([history[gap], history[START]], [[2], [1.5]])
            for hour in [1, 2, 3, 4]:
                self.assertEqual(history.get(gap + hour * HOUR, [None]), [None])
            self.assertEqual((await self.status("house"))["unit"], "kW")
            self.assertIn(
                "holidays of AU", await self.angd("check", f"--config={self.config}")
            )

            # After a reset it does not learn the past again.
            await self.angd("reset", f"--config={self.config}", "house")
            self.move_to(START + HOUR)
            await self.curve("house")
            self.assertEqual(await self.history("house"), {self.now: [1.5]})

    async def test_a_car_that_is_away_and_a_new_meter_do_not_stop_the_house(
        self,
    ) -> None:
        self.move_to(START)
        async with self.home() as hass:
            await record(hass, "sensor.grid", "kWh", dict.fromkeys(PAST, 3))
            await record(
                hass, "sensor.car", "kWh", {t: 1 for t in PAST if t < START - 4 * DAY}
            )
            await record(
                hass, "sensor.new", "kWh", {t: 1 for t in PAST if t >= START + HOUR}
            )
            show(hass, "sensor.grid", "kWh")
            show(hass, "sensor.car", "kWh", "unavailable")
            show(hass, "sensor.new", "kWh")
            terms = '[{ entity = "sensor.car", scale = -1 }, "sensor.new"]'
            self.configure(
                f'[model.house]\nentity = "sensor.grid"\nadd = {terms}\n{CURVE}'
            )
            self.launch("run")
            await until("the training", lambda: "trained" in self.log.read_text())
            for hour in [1, 2, 3]:
                self.move_to(START + hour * HOUR)
                await self.curve("house")
            history = await self.history("house")
        self.assertEqual(
            [load for [load] in history.values()][-101:], [2] * 2 + [3] * 98 + [4]
        )

    async def test_statistics_that_come_a_day_late_give_no_total_for_the_wrong_day(
        self,
    ) -> None:
        self.move_to(START)
        async with self.home() as hass:
            await record(
                hass,
                "supplier:use",
                "kWh",
                {t: 1 for t in PAST if t < START - 30 * HOUR},
            )
            self.configure(f'[model.house]\nentity = "supplier:use"\n{CURVE}')
            self.launch("run")
            [(_, forecast)] = await until("a forecast", lambda: self.heard)
            self.assertEqual(
                datetime.fromisoformat(forecast["issued"]), START - 30 * HOUR
            )
            self.assertFalse(forecast.get("totals"))
            self.move_to(START + HOUR)
            await self.page_says("healthz", "which end at 2026-02-28T20:00:00Z")

    async def test_another_unit_is_learned_afresh_and_another_zone_is_away(
        self,
    ) -> None:
        self.move_to(START)
        table = f'[model.house]\nentity = "sensor.grid"\n{CURVE}away = {{ entity = "person.alex" }}\n'
        async with self.home() as hass:
            await record(hass, "sensor.grid", "kWh", dict.fromkeys(PAST, 1))
            show(hass, "sensor.grid", "kWh")
            hass.states.async_set("person.alex", "Work")
            self.configure(table)
            angd = self.launch("run")
            total = await shows(hass, "sensor.angd_house_tomorrow", "24.0")
            self.assertEqual(total.attributes["unit_of_measurement"], "kWh")
            self.configure(table + 'unit = "W"\n')
            angd.send_signal(SIGHUP)
            await shows(hass, "sensor.angd_house_tomorrow", "24000.0")
            self.move_to(START + HOUR)
            await self.curve("house")
            history = await self.history("house")
        self.assertEqual([history[START - DAY][0], *history[self.now]], [1000, 1000, 1])

    async def test_each_change_of_an_entity_is_a_line_of_a_text_model(self) -> None:
        async with self.home() as hass:
            hass.states.async_set("sensor.log", "pump started")
            self.configure('[model.log]\nentity = "sensor.log"\ntext = ""\n')
            angd = self.launch("run")
            await self.page_says("api/models", '"readings":1')
            hass.states.async_set("sensor.log", "pump stopped")
            await self.page_says("api/models", '"readings":2')
            await self.stop(angd)

    async def test_a_short_step_has_five_minute_statistics_after_the_hourly_ones(
        self,
    ) -> None:
        self.move_to(START)
        fine = [START - 2 * DAY + (7 + step) * HOUR / 12 for step in range(60 * 12)]
        async with self.home() as hass:
            # Each hour uses 1 kWh in its first half, and 2 kWh in its second.
            await record(hass, "sensor.grid", "kWh", dict.fromkeys(PAST, 3), total=0)
            uses = {t: (1 + t.minute // 30) / 6 for t in fine}
            await record(
                hass,
                "sensor.grid",
                "kWh",
                uses,
                StatisticsShortTerm,
                3 * 88 * 24 + 1 + 2 / 6,
            )
            show(hass, "sensor.grid", "kWh")
            self.configure(
                '[model.halves]\nentity = "sensor.grid"\nhorizon = "3h"\n'
                '[model.watch]\nentity = "sensor.grid"\nwatch = true\n'
            )
            self.launch("run")
            await until("a forecast", lambda: self.heard)
            await shows(hass, "binary_sensor.angd_watch_alarm", "off")
            halves, watch = await self.history("halves"), await self.history("watch")
        rates = [round(rate or 0, 3) for [rate] in halves.values()]
        self.assertEqual(rates[-95:], [3] + [2, 4] * 47)
        self.assertEqual(set(rates[:-95]), {3})
        self.assertGreater(len(rates), 85 * 24)
        self.assertEqual([min(watch), max(watch)], [fine[2], START])

    async def test_an_entity_without_statistics_is_read_from_its_states_also_over_an_outage(
        self,
    ) -> None:
        async def hold(
            hass: HomeAssistant, state: str, kilowatts: float, seconds: float
        ) -> None:
            hass.states.async_set("climate.hall", state, {"power": kilowatts})
            await asyncio.sleep(seconds)

        async with self.home() as hass:
            self.configure(
                '[model.hall]\nentity = "climate.hall"\ntarget = "power"\nhorizon = "6s"\n'
            )
            await hold(hass, "heat", 1, 3)
            angd = self.launch("run")
            await until("a forecast", lambda: self.heard)
            await hold(hass, "heat", 2, 3)
            await self.stop(angd)
            await hold(hass, "heat", 3, 3)
            await hold(hass, "unavailable", 0, 3)
            await hold(hass, "heat", 4, 0)
            self.launch("run")
            await until("a forecast from 4", lambda: self.heard[-1][1]["observed"] == 4)
            history = await self.history("hall")
        values = [value for [value] in history.values()]
        self.assertLessEqual({1, 2, 3, 4}, set(values))
        known = [value for value in values if value is not None]
        self.assertEqual(known, sorted(known))
        seconds = (max(history) - min(history)).seconds + 1
        self.assertIn(seconds - len(known), [2, 3, 4])

    async def test_an_entity_is_an_input_of_devices_on_mqtt(self) -> None:
        async with self.home() as hass:
            hass.states.async_set("sensor.boiler", "1", {"unit_of_measurement": "kW"})
            self.configure(
                '[model.flow]\ntopic = "pipe/+"\ninputs = [{ entity = "sensor.boiler" }]\n'
            )
            self.launch("run")
            await until("the unit", lambda: "reloaded" in self.log.read_text())
            for state, unit, kilowatts in [
                ("2", "kW", 2.0),
                ("2500", "W", 2.5),
                ("3", "kW", 3.0),
            ]:
                hass.states.async_set(
                    "sensor.boiler", state, {"unit_of_measurement": unit}
                )
                async with asyncio.timeout(DEADLINE):
                    while True:
                        await async_publish(hass, "pipe/a", str(random.random()))
                        await self.page_says("api/models", '"a"')
                        if (
                            await self.angd(
                                "export", f"--config={self.config}", "flow", "a"
                            )
                        ).endswith(f",{kilowatts}\n"):
                            break

    async def test_a_watch_raises_silent_for_an_entity_and_not_for_a_restart(
        self,
    ) -> None:
        self.move_to(START)
        alarm, dice = "binary_sensor.angd_freezer_alarm", random.Random(0)
        async with self.home() as hass:
            await record(
                hass,
                "sensor.freezer",
                "°C",
                {t: dice.gauss(-19, 0.3) for t in PAST if t < START + DAY},
            )
            self.configure(
                '[model.freezer]\nentity = "sensor.freezer"\nstep = "1h"\nwatch = true\n'
            )
            show(hass, "sensor.freezer", "°C", "-19")
            self.launch("run")
            await shows(hass, alarm, "off")
        await self.page_says("healthz", "will fill the gap")
        self.move_to(START + DAY)
        await self.page_says("api/models", self.now.strftime('"now":"%FT%H'))
        async with self.home() as hass:
            show(hass, "sensor.freezer", "°C", "-19")
            await self.page_says("api/models", f'"readings":{len(PAST) - 29 * 24}')
            self.assertEqual((await self.status("freezer"))["watch"]["raised"], 0)
            # An entity that has a value is sure to get its statistic.
            self.move_to(START + 2 * DAY)
            await self.page_says(
                "healthz", "it waits for the statistics of sensor.freezer"
            )
            show(hass, "sensor.freezer", "°C", "unavailable")
            self.move_to(START + 2 * DAY + HOUR)
            self.assertEqual(
                (await shows(hass, alarm, "on")).attributes["reason"], "silent"
            )


class Forecasts(ReadingCase):
    async def test_a_calendar_tells_of_past_trips_and_of_the_next(self) -> None:
        self.move_to(START)
        days = [(START + day * DAY).date() for day in [-70, -51, -33, -17, -8, 1]]
        trips = Trips([CalendarEvent(day, day + 3 * DAY, "Trip") for day in days])
        async with self.home() as hass:
            await trips.add(hass)

            def use(start: datetime) -> float:
                is_away = any(
                    trip.start_datetime_local <= start < trip.end_datetime_local
                    for trip in trips.events
                )
                return (0.2 if is_away else 1) + random.Random(
                    start.timestamp()
                ).random() / 10

            await record(hass, "sensor.house", "kWh", {t: use(t) for t in PAST})
            show(hass, "sensor.house", "kWh")
            self.configure(
                f'[model.house]\nentity = "sensor.house"\n{CURVE}away = {{ entity = "calendar.trips" }}\n'
            )
            self.launch("run")
            curve = await self.curve("house")
            self.assertLess(
                fmean(abs(value - use(end - HOUR)) for end, value in curve.items()),
                0.15,
            )
            trips.events.pop()
            self.move_to(START + HOUR)
            await self.curve("house", lambda curve: min(curve.values()) > 0.8)

    async def test_forecasts_in_attributes_and_on_the_dashboard_are_built_on(
        self,
    ) -> None:
        self.move_to(START)
        halves = [START + half * HOUR / 2 for half in range(-2, 120)]

        async def solar_forecast(_hass: HomeAssistant, _entry: str) -> object:
            return {"wh_hours": {half.isoformat(): 1500 for half in halves}}

        async with self.home() as hass:
            [entry] = hass.config_entries.async_entries("mqtt")
            hass.data["energy_platforms"] = {"mqtt": solar_forecast}
            source: Any = {
                "type": "solar",
                "stat_energy_from": "sensor.pv",
                "config_entry_solar_forecast": [entry.entry_id],
            }
            await (await async_get_manager(hass)).async_update(
                {"energy_sources": [source], "device_consumption": []}
            )
            await record(hass, "sensor.pv", "Wh", dict.fromkeys(PAST, 2000))
            show(hass, "sensor.pv", "Wh")
            points = [{"period_start": half, "pv_estimate": 4} for half in halves]
            hass.states.async_set("sensor.solcast", "9", {"detailedForecast": points})
            self.configure(
                f'[model.dashboard]\nentity = "sensor.pv"\n{CURVE}'
                'other_forecast = { entity = "sensor.pv", field = "solar_forecast" }\n'
                f'[model.solcast]\nentity = "sensor.pv"\nunit = "kW"\n{CURVE}'
                'other_forecast = { entity = "sensor.solcast", field = "detailedForecast.pv_estimate", time = "detailedForecast.period_start" }\n'
            )
            self.launch("run")
            for model, value in [("dashboard", 3000), ("solcast", 4)]:
                self.assertAlmostEqual(
                    (await self.curve(model))[START + DAY] / value, 1, 1
                )
            self.assertEqual(await self.page("healthz"), "ok\n")


class Tls(ReadingCase):
    async def test_both_services_are_read_only_with_a_trusted_certificate(self) -> None:
        self.certificate = certificate = self.folder / "certificate.pem"
        names = "-subj /CN=home -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        files = f"-nodes -newkey rsa:2048 -keyout {certificate} -out {certificate}"
        making = self.spawn("openssl", "req", "-x509", *names.split(), *files.split())
        self.assertEqual(await asyncio.to_thread(making.wait), 0)
        service, context = (
            OpenMeteo(datetime.now),
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        )
        context.load_cert_chain(certificate)
        weather = f'[weather]\nurl = "https://127.0.0.1:{await self.serve(service.app, context)}"\nlatitude = 1\nlongitude = 2\n'
        async with self.home() as hass:
            show(hass, "sensor.hall", "°C", "21.5")
            self.configure(
                f'{weather}[model.hall]\nentity = "sensor.hall"\nhorizon = 1\n'
                + HEATING.replace("entity", "topic")
            )
            self.config.write_text(
                self.config.read_text().replace("http://", "https://")
            )
            angd = self.launch("run")
            await self.page_says(
                "healthz", "gives no forecast: io: invalid peer certificate"
            )
            await self.page_says("healthz", "/: invalid peer certificate")
            await self.stop(angd)
            self.environment["SSL_CERT_FILE"] = str(certificate)
            self.launch("run")
            await shows(hass, "sensor.angd_hall_forecast", "21.5")
            await until("a request", lambda: service.requests)


class TheWeather(ReadingCase):
    async def asyncSetUp(self) -> None:
        await super().asyncSetUp()
        self.move_to(START)
        self.service = OpenMeteo(lambda: self.now)
        port = await self.serve(self.service.app)
        self.table = f'[weather]\nurl = "http://127.0.0.1:{port}"\n'
        self.hass = await self.enterAsyncContext(self.home())
        await record(
            self.hass, "sensor.heating", "kWh", {t: heating(t + HOUR) for t in PAST}
        )
        show(self.hass, "sensor.heating", "kWh")

    @staticmethod
    def error(curve: dict[datetime, float]) -> float:
        return fmean(abs(value - heating(end)) for end, value in curve.items())

    async def test_home_assistants_weather_serves_until_open_meteo_brings_the_past(
        self,
    ) -> None:
        hours = [START + lead * HOUR for lead in range(1, 60)]
        await Weather(
            lambda: [
                {"datetime": t.isoformat(), "native_temperature": temperature(t)}
                for t in hours
            ]
        ).add(self.hass)
        self.configure(HEATING)
        angd = self.launch("run")
        await self.curve("heating")
        self.move_to(START + HOUR)
        blind = self.error(await self.curve("heating"))
        self.assertAlmostEqual(
            (await self.history("heating"))[self.now][1] or 0, temperature(self.now), 1
        )
        await self.page_says("api/models", '"weather":"home_assistant"')
        self.assertEqual(self.service.requests, [])

        self.configure(HEATING + self.table)
        angd.send_signal(SIGHUP)
        await self.curve(
            "heating", lambda curve: self.error(curve) < min(0.1, blind / 3)
        )
        await self.page_says("api/models", '"weather":"open_meteo"')
        places = {
            (query["latitude"], query["longitude"]) for query in self.service.requests
        }
        self.assertEqual(places, {("-33.9", "151.2")})

        # Neither a reload nor a restart trains it again, and a day takes a call an hour.
        await self.stop(angd)
        angd = self.launch("run")
        for hour in range(24):
            self.move_to(self.now + HOUR)
            await self.curve("heating")
            if hour == 5:
                angd.send_signal(SIGHUP)
        self.assertEqual(self.log.read_text().count("with the past weather"), 1)
        self.assertLess(sum(weight for _, weight in self.service.calls), 35)
        self.assertEqual(await self.page("healthz"), "ok\n")

    async def test_a_watch_beside_the_forecast_starts_knowing_the_weathers_effect(
        self,
    ) -> None:
        fault, dice = START + 2 * DAY, random.Random(0)
        hours = {
            t: heating(t + HOUR) * dice.gauss(1.3 if t >= fault else 1, 0.05)
            for t in PAST
        }
        await record(self.hass, "sensor.pump", "kWh", hours)
        show(self.hass, "sensor.pump", "kWh")
        self.configure(
            self.table
            + HEATING.replace("sensor.heating", "sensor.pump")
            + "watch = true\n"
        )
        alarms = self.listen("angd/heating/alarm")
        self.launch("run")
        await self.page_says("api/models", '"armed":true')
        await self.curve("heating")
        self.move_to(fault + 3 * DAY)
        alarm = await shows(self.hass, "binary_sensor.angd_heating_alarm", "on")
        self.assertIn("given temperature", alarm.attributes["text"])
        self.assertGreater(
            min(datetime.fromisoformat(one["time"]) for _, one in alarms), fault
        )

    async def test_forecasts_go_on_through_its_errors_and_its_limit(self) -> None:
        self.service.key, self.service.has_past = "the-right-key", False
        self.configure(HEATING + self.table + 'key = "a-wrong-key"\n')
        self.environment["ANGD_LOG"] = "trace"
        angd = self.launch("run")
        await self.curve("heating")
        await self.page_says(
            "healthz", "Open-Meteo gives no forecast: The supplied API key is invalid"
        )

        self.configure(HEATING + self.table + 'key = "the-right-key"\n')
        angd.send_signal(SIGHUP)
        await self.page_says(
            "healthz",
            "no past weather: This API endpoint requires the API Professional",
        )
        self.service.is_overloaded = True
        self.move_to(START + 2 * HOUR)
        await self.page_says("healthz", "The service is overloaded")
        await self.curve("heating")

        self.service.is_overloaded, self.service.has_past = False, True
        self.service.calls.append((START, 10_000))
        self.move_to(START + 3 * HOUR)
        await self.page_says("healthz", "Daily API request limit exceeded")
        asked = len(self.service.requests)
        for hour in range(4, 22, 6):
            self.move_to(START + hour * HOUR)
            await self.curve("heating")
        self.assertEqual(len(self.service.requests), asked)

        self.move_to(START + 26 * HOUR)
        await self.curve("heating", lambda curve: self.error(curve) < 0.1)
        await self.page_says("healthz", "Open-Meteo", is_wanted=False)
        self.assertNotIn("-key", self.log.read_text())

    async def test_a_model_on_mqtt_gets_the_weather_without_home_assistant(
        self,
    ) -> None:
        self.config.write_text(
            f'mqtt.url = "mqtt://127.0.0.1:{self.port}"\nhttp.listen = "127.0.0.1:{self.page_port}"\n'
            f'[model.heating]\ntopic = "heat/+"\n{CURVE}inputs = [{{ weather = "temperature" }}]\n'
            f"{self.table}latitude = 48.137\nlongitude = 11.575\n"
        )
        self.launch("run")
        await until("a request", lambda: self.service.requests)
        self.assertEqual(self.service.requests[0]["latitude"], "48.1")
        await self.page_says("healthz", "ok")
        async with asyncio.timeout(DEADLINE):
            while '"a"' not in await self.page("api/models"):
                await async_publish(self.hass, "heat/a", "1")
                await asyncio.sleep(0.2)
        table = await self.angd("export", f"--config={self.config}", "heating", "a")
        self.assertTrue(table.strip().endswith(f",1.0,{temperature(START)}"), table)
