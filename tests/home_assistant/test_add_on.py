"""The add-on, from its first start to entities, against a stand-in for the Supervisor."""

import asyncio
import json
import os
import subprocess
import tarfile
import tomllib
import unittest
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from homeassistant.components.energy.data import async_get_manager
from homeassistant.components.mqtt.client import async_publish
from homeassistant.util.yaml import load_yaml_dict

from case import devices, shows
from daemon import record, show
from home import until
from supervisor import AddOnCase

ROOT = Path(__file__).parents[2]
# One message, so that no scan can hear only a part of the home.
PROBES = json.dumps({"room": {"temperature": 14.5}, "freezer": {"temperature": -19}})
FORECAST = "sensor.angd_room_temperature_forecast"
ALARM = "binary_sensor.angd_cellar_alarm"


class Manifest(unittest.TestCase):
    def test_it_agrees_with_the_binary(self) -> None:
        manifest = load_yaml_dict(ROOT / "config.yaml")
        crate = tomllib.loads((ROOT / "Cargo.toml").read_text())
        self.assertEqual(manifest["version"], crate["workspace"]["package"]["version"])
        usage = subprocess.check_output([os.environ["ANGD"], "add-on", "--help"])
        port = manifest["ingress_port"]
        self.assertIn(f"[default: 0.0.0.0:{port}]", usage.decode())
        self.assertEqual(manifest["watchdog"], f"http://[HOST]:[PORT:{port}]/alive")
        self.assertTrue(manifest["homeassistant_api"])
        self.assertEqual(manifest["backup"], "hot")


class AddOn(AddOnCase):
    async def test_from_the_first_start_to_entities_and_through_an_edit(self) -> None:
        angd = self.start("--seconds=1")
        await until("a second try for a broker", lambda: self.asked > 1)
        await self.page_says("", "install and start the Mosquitto broker add-on")
        await self.page_says("alive", "alive")
        broker = await self.provide_broker("p@ss/w#rd%")
        await self.page_says("", "cannot read Home Assistant: it is not running")
        async with self.home() as hass:
            await self.page_says("", "set up the Energy dashboard")
            self.assertFalse(self.config.exists())

            async def report_until(entity: str, state: str) -> None:
                async with asyncio.timeout(90):
                    while not hass.states.is_state(entity, state):
                        await async_publish(hass, "cellar", PROBES)
                        await asyncio.sleep(0.2)

            await report_until(FORECAST, "14.5")
            forecast = await shows(hass, FORECAST)
            self.assertEqual(forecast.attributes["unit_of_measurement"], "°C")
            await report_until(ALARM, "off")
            self.assertEqual(len(devices(hass)), 2)
            await self.stop(angd)

        written = self.config.read_text()
        self.assertNotIn("w#rd", written)
        edited = written + '[model.mine]\ntopic = "mine"\nhorizon = 1\n'
        self.config.write_text(edited)
        await self.stop(broker)
        await self.provide_broker("after a new install")
        self.start("--seconds=1")
        async with self.home() as hass, asyncio.timeout(90):
            while not hass.states.is_state("sensor.angd_mine_forecast", "7.0"):
                await async_publish(hass, "mine", "7")
                await asyncio.sleep(0.2)
        self.assertEqual(self.config.read_text(), edited)

    async def test_the_first_start_reads_a_whole_dashboard(self) -> None:
        now = datetime(2026, 3, 2, 2, tzinfo=UTC)
        self.set_clock(now + timedelta(minutes=2))
        # Each meter's unit, and the days from which and until which it has statistics.
        meters = {
            "sensor.old_tariff": ("kWh", 70, 40),
            "sensor.night_tariff": ("kWh", 5, 0),
            "supplier:day_tariff": ("kWh", 70, 0),
            "sensor.roof": ("Wh", 5, 0),
            "sensor.garage": ("kWh", 5, 0),
            "sensor.battery_out": ("kWh", 5, 0),
            "sensor.battery_in": ("kWh", 5, 0),
            "sensor.plug_7": ("kWh", 5, 0),
            "sensor.wallbox_phase_1": ("kWh", 5, 0),
            "sensor.warmepumpe_energie": ("kWh", 5, 0),
            "sensor.phone_charger": ("kWh", 5, 0),
        }
        preferences: Any = {
            "energy_sources": [
                {
                    "type": "grid",
                    "flow_from": [
                        {"stat_energy_from": name} for name in list(meters)[:3]
                    ],
                    "flow_to": [],
                },
                {
                    "type": "solar",
                    "stat_energy_from": "sensor.roof",
                    "config_entry_solar_forecast": ["an-entry"],
                },
                {"type": "solar", "stat_energy_from": "sensor.garage"},
                {
                    "type": "battery",
                    "stat_energy_from": "sensor.battery_out",
                    "stat_energy_to": "sensor.battery_in",
                },
            ],
            "device_consumption": [
                {"stat_consumption": "sensor.plug_7", "name": "EV charger"},
                {
                    "stat_consumption": "sensor.wallbox_phase_1",
                    "included_in_stat": "sensor.plug_7",
                },
                {"stat_consumption": "sensor.warmepumpe_energie"},
                {"stat_consumption": "sensor.phone_charger"},
            ],
        }
        await self.provide_broker("password")
        async with self.home() as hass:
            for name, (unit, first, last) in meters.items():
                hours = range(24 * first, 24 * last, -1)
                await record(
                    hass, name, unit, {now - timedelta(hours=hour): 1 for hour in hours}
                )
                # The garage's inverter is found only after the first start.
                if ":" not in name and name != "sensor.garage":
                    show(hass, name, unit)
            show(hass, "sensor.outdoor_temperature", "°C", "4")
            await (await async_get_manager(hass)).async_update(preferences)
            self.start("--seconds=1")
            await shows(hass, "sensor.angd_house_tomorrow")
            await self.page_says("healthz", "Home Assistant has no sensor.garage")
            await shows(hass, "binary_sensor.angd_heat_pump_alarm")
            await self.page_says(
                "healthz", "Forecasts go on without the weather forecast"
            )
            [load, _] = list((await self.history("house")).values())[-1]
        self.assertAlmostEqual(load or 0, 2.001, 4)
        config = tomllib.loads(self.config.read_text())
        self.assertEqual(config["control"], {"page": True, "mqtt": True})
        self.assertNotIn("weather", config)
        models = config["model"]
        self.assertEqual(list(models), ["house", "roof", "garage", "heat_pump"])
        self.assertEqual(models["house"]["entity"], "supplier:day_tariff")
        self.assertEqual(
            {
                term["entity"].removeprefix("sensor."): term.get("scale", 1)
                for term in models["house"]["add"]
            },
            {
                "night_tariff": 1,
                "battery_out": 1,
                "roof": 1,
                "garage": 1,
                "battery_in": -1,
                "plug_7": -1,
            },
        )
        self.assertEqual(
            ["other_forecast" in models[name] for name in ["roof", "garage"]],
            [True, False],
        )
        given = models["heat_pump"]["watch"][0]["given"]
        self.assertEqual(given, [{"entity": "sensor.outdoor_temperature"}])

    async def test_no_file_goes_during_a_backup(self) -> None:
        self.config.write_text(
            'mqtt.url_env = "ANGD_MQTT_URL"\n'
            + f'http.listen = "127.0.0.1:{self.page_port}"\n'
            + '[model.mine]\ntopic = "mine"\nhorizon = 1\n'
        )
        await self.provide_broker("password")
        # While angd waits, a backup has nothing to hold, and must not fail.
        await self.back_up(meanwhile=lambda: asyncio.sleep(0))
        angd = self.start()
        await self.page_says("healthz", "ok")
        login = ["-u", "home", "-P", "assistant"]
        self.spawn(
            "mosquitto_pub", "-p", str(self.port), *login, "-t", "mine", "-m", "7"
        )
        await self.page_says("api/models", '"messages_received":1')
        await self.stop(angd)
        self.start()
        await self.page_says("healthz", "ok")
        checkpoints = list(self.folder.glob("state/models/mine/*/i-*"))
        self.assertTrue(checkpoints)

        async def reset() -> None:
            self.launch("reset", "mine")
            await self.page_says("api/models", '"readings":0')
            await asyncio.sleep(2)

        with tarfile.open(await self.back_up(meanwhile=reset)) as backup:
            self.assertIn(
                str(checkpoints[0].relative_to(self.folder)), backup.getnames()
            )
        await until(
            "the reset to delete them", lambda: not all(map(Path.exists, checkpoints))
        )

    async def test_it_stops_cleanly_while_it_waits_for_a_broker(self) -> None:
        angd = self.start("--seconds=1")
        await until("a try for a broker", lambda: self.asked)
        await self.stop(angd)
        self.assertFalse(self.config.exists())

    async def test_a_wrong_config_is_refused_and_kept(self) -> None:
        self.config.write_text("horizn = 1\n")
        self.assertEqual(await asyncio.to_thread(self.start("--seconds=1").wait, 90), 1)
        self.assertEqual(self.config.read_text(), "horizn = 1\n")
