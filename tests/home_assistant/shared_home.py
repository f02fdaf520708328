"""A real home's year in the recorder, from the add-on's first start through the week after it.

The data is Ausgrid's (Ratnam et al. 2017). The car, the water and the weather are generated.
"""

import csv
import math
import random
import shutil
import tarfile
import time
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean
from typing import Any
from zoneinfo import ZoneInfo

from homeassistant.components.energy.data import (
    ENERGY_SOURCE_SCHEMA,
    async_get_manager,
)
from homeassistant.components.weather import Forecast
from homeassistant.core import HomeAssistant

from case import shows
from daemon import record, show
from entities import Weather
from home import until
from supervisor import TOKEN, AddOnCase

DATA = Path(__file__).parents[3] / "shared/data/sydney_home.csv"
ZONE, HOUR = ZoneInfo("Australia/Brisbane"), timedelta(hours=1)
END = datetime(2012, 7, 1, tzinfo=ZONE)
# The week's last forecasts are for the two days after it.
START = END - timedelta(days=9)
LEAK = START + timedelta(days=5)
UNITS = {
    "sensor.grid_import": "kWh",
    "sensor.grid_export": "kWh",
    "sensor.inverter_yield": "Wh",
    "sensor.wallbox_energy": "kWh",
    "sensor.water_meter": "L",
    "sensor.attic_temperature": "°C",
}
type Hours = dict[datetime, float]


def read_home() -> dict[str, Hours]:
    """The kWh of each hour, by its start."""
    home: dict[str, Hours] = {"house": defaultdict(float), "solar": defaultdict(float)}
    with DATA.open() as file:
        for row in csv.DictReader(file):
            start = datetime.fromisoformat(row[""]).replace(minute=0, tzinfo=ZONE)
            home["house"][start] += float(row["GC"]) / 2
            home["solar"][start] += float(row["GG"]) / 2
    return home


def meters(home: dict[str, Hours]) -> dict[str, Hours]:
    dice, solar = random.Random(1), home["solar"]
    car = {t: 7.0 * (t.hour < 5 and dice.random() < 0.2) for t in solar}
    net = {t: home["house"][t] + car[t] - solar[t] for t in solar}
    water = {
        t: dice.expovariate(1 / 20) * (t.hour > 5) + 150 * (t >= LEAK) for t in solar
    }
    return {
        "sensor.grid_import": {t: max(kwh, 0) for t, kwh in net.items()},
        "sensor.grid_export": {t: max(-kwh, 0) for t, kwh in net.items()},
        # The inverter is off at night, when the recorder has nothing of it.
        "sensor.inverter_yield": {
            t: 1000 * kwh for t, kwh in solar.items() if kwh or 4 <= t.hour < 21
        },
        "sensor.wallbox_energy": car,
        "sensor.water_meter": water,
        "sensor.attic_temperature": {t: 18 + 8 * kwh for t, kwh in solar.items()},
    }


class Home(AddOnCase):
    def forecast(self) -> list[Forecast]:
        """It has nothing to do with that week's real weather."""
        hours = [self.now + lead * HOUR for lead in range(1, 73)]
        return [
            {
                "datetime": hour.isoformat(),
                "native_temperature": 13 + 4 * math.sin((hour.hour - 9) / 3.82),
                "cloud_coverage": random.Random(hour.day).randrange(100),
            }
            for hour in hours
        ]

    async def furnish(self, hass: HomeAssistant) -> None:
        """What its integrations do at each start."""
        self.hass = hass
        await Weather(self.forecast).add(hass)
        for name, unit in UNITS.items():
            show(hass, name, unit)
        self.move_to(self.now)

    def move_to(self, now: datetime) -> None:
        self.now = now
        is_awake = now - HOUR in self.meters["sensor.inverter_yield"]
        if self.hass.is_running:
            show(
                self.hass,
                "sensor.inverter_yield",
                "Wh",
                "1000" if is_awake else "unavailable",
            )
        self.set_clock(now + timedelta(minutes=2))

    async def live(self, hours: int) -> None:
        """Lets that many hours pass, each once angd has answered the one before."""
        for _ in range(hours):
            self.move_to(self.now + HOUR)
            await self.caught_up()

    def totals(self, model: str) -> Hours:
        """Tomorrow's total as it was first published after each hour, by that hour's end."""
        own = [message for topic, message in self.heard if f"/{model}/" in topic]
        return {
            datetime.fromisoformat(message["curve"][0]["start"]): message["totals"][
                "tomorrow"
            ]["value"]
            for message in reversed(own)
            if message.get("totals")
        }

    async def caught_up(self) -> None:
        await until(
            f"the forecasts of {self.now}",
            lambda: (
                self.now in self.totals("house") and self.now in self.totals("solar")
            ),
        )

    async def backtest(self, model: str, hours: Hours) -> Hours:
        """As `totals`, from the same year as a table."""
        table, out = self.folder / "table.csv", self.folder / "out.csv"
        rows = (f"{(start + HOUR).isoformat()},{kwh}\n" for start, kwh in hours.items())
        table.write_text(f"time,{model}\n" + "".join(rows))
        options = "--time=time --horizon=48h --curve --holidays=AU --timezone=Australia/Brisbane"
        await self.angd(
            "backtest",
            str(table),
            f"--target={model}",
            f"--out={out}",
            *options.split(),
        )
        totals: Hours = defaultdict(float)
        with out.open() as file:
            for row in csv.DictReader(file):
                end = datetime.fromisoformat(row["time"]).astimezone(ZONE)
                issued = end - int(row["lead"]) * HOUR
                if (end - HOUR).date() == issued.date() + timedelta(days=1):
                    totals[issued] += float(row["predicted"])
        return totals

    async def set_up_dashboard(self, hass: HomeAssistant) -> None:
        for name, hours in self.meters.items():
            await record(hass, name, UNITS[name], hours)
        grid = {
            "type": "grid",
            "flow_from": [
                {
                    "stat_energy_from": "sensor.grid_import",
                    "entity_energy_price": None,
                    "number_energy_price": None,
                }
            ],
            "flow_to": [{"stat_energy_to": "sensor.grid_export"}],
            "cost_adjustment_day": 0,
        }
        solar = {"type": "solar", "stat_energy_from": "sensor.inverter_yield"}
        water = {"type": "water", "stat_energy_from": "sensor.water_meter"}
        manager = await async_get_manager(hass)
        await manager.async_update(
            {
                "energy_sources": ENERGY_SOURCE_SCHEMA([grid, solar, water]),
                "device_consumption": [
                    {"stat_consumption": "sensor.wallbox_energy", "name": None}
                ],
            }
        )

    async def add_a_sensor_from_the_page(self, hass: HomeAssistant) -> None:
        [sensor] = (await self.edit(do="listen", search="attic"))["sensors"]
        version = (await self.edit(do="read"))["version"]
        await self.edit(
            do="apply", version=version, table=sensor["table"] + 'horizon = "12h"\n'
        )
        forecast = await shows(hass, "sensor.angd_attic_temperature_forecast")
        self.assertEqual(forecast.attributes["unit_of_measurement"], "°C")
        self.assertGreater(len(await self.history("attic_temperature")), 8500)

    async def acknowledge_the_leak(self, hass: HomeAssistant) -> None:
        alarm = "binary_sensor.angd_water_alarm"
        self.assertIsNone((await shows(hass, alarm, "on")).attributes["acknowledged"])
        button = {"entity_id": "button.angd_water_acknowledge"}
        await hass.services.async_call("button", "press", button, blocking=True)
        seen: Any = await until(
            "the acknowledgement",
            lambda: (
                (state := hass.states.get(alarm))
                and state.attributes.get("acknowledged")
            ),
        )
        self.assertEqual(seen["by"], "Home Assistant")

    async def assert_every_hour_came_once(self, home: dict[str, Hours]) -> None:
        for model, hours in home.items():
            history = await self.history(model)
            self.assertEqual(max(history), self.now)
            # The first night is the first that the inverter is away.
            for start in list(hours)[48:]:
                if start < self.now:
                    learned = history[start + HOUR][0]
                    assert learned is not None, (model, start)
                    self.assertAlmostEqual(learned, hours[start], 3, (model, start))

    async def test_from_the_first_start_through_a_week(self) -> None:
        home = read_home()
        self.meters, self.now = meters(home), START
        await self.provide_broker("password")
        self.heard = self.listen("angd/+/prediction")
        async with self.home() as hass:
            await self.set_up_dashboard(hass)
            await self.furnish(hass)
            began, angd = time.monotonic(), self.start()
            await until(
                "the first forecasts",
                lambda: self.totals("solar") and self.totals("house"),
                300,
            )
            for model in home:
                total = await shows(hass, f"sensor.angd_{model}_tomorrow")
                self.assertEqual(total.attributes["unit_of_measurement"], "kWh")
            print(f"\nboth totals were entities after {time.monotonic() - began:.0f} s")
            await self.caught_up()
            # The year was learned without a word.
            self.assertTrue(
                all(START - hour < 8 * HOUR for hour in self.totals("house"))
            )
            await self.live(30)

            angd.kill()
            self.move_to(self.now + 5 * HOUR)
            angd = self.start()
            await self.caught_up()
            await self.live(10)
            await self.add_a_sensor_from_the_page(hass)
            backup = await self.back_up(meanwhile=lambda: self.live(30))

        await self.page_says("healthz", "will fill the gap")
        for _ in range(7):
            self.move_to(self.now + HOUR)
            await self.page_says(
                "api/models",
                self.now.astimezone(ZoneInfo("UTC")).strftime('"now":"%FT%H'),
            )
        async with self.home() as hass:
            await self.furnish(hass)
            await self.page_says("healthz", "will fill the gap", is_wanted=False)
            await self.live(1)
            await shows(hass, "binary_sensor.angd_water_alarm", "off")
            await self.live((START + timedelta(days=7) - self.now) // HOUR)
            await self.acknowledge_the_leak(hass)
            await self.assert_every_hour_came_once(home)
            self.assertEqual(await self.page("healthz"), "ok\n")
            await self.stop(angd)

            # The backup is from days ago, and the recorder has the rest.
            shutil.rmtree(self.folder / "state")
            with tarfile.open(backup) as archive:
                archive.extractall(self.folder, filter="data")
            published = {model: self.totals(model) for model in home}
            self.heard.clear()
            angd = self.start()
            await self.page_says("alive", "alive")
            await self.live(1)
            await self.assert_every_hour_came_once(home)
            self.assertEqual(await self.page("healthz"), "ok\n")
            await self.stop(angd)

        self.assertEqual(self.log.read_text().count("trained the model house"), 1)
        for secret in [TOKEN, self.token]:
            for path in [self.log, self.config, backup]:
                self.assertNotIn(secret.encode(), path.read_bytes())
        week = [START + hour * HOUR for hour in range(7 * 24)]
        for model, hours in home.items():
            days: dict[object, float] = defaultdict(float)
            for start, kwh in hours.items():
                days[start.date()] += kwh
            own, peer = (
                fmean(abs(totals[t] - days[t.date() + timedelta(days=1)]) for t in week)
                for totals in [published[model], await self.backtest(model, hours)]
            )
            print(
                f"{model}: tomorrow's total is off by {own:.3f} kWh, {own / peer:.3f} of a backtest's error"
            )
            self.assertLess(own, 1.05 * peer)
