"""The add-on, from its first start to entities, against a stand-in for the Supervisor."""

import asyncio
import json
import os
import subprocess
import tomllib
import unittest
from pathlib import Path

from homeassistant.components.mqtt.client import async_publish
from homeassistant.util.yaml import load_yaml_dict

from case import devices, shows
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

    async def test_it_stops_cleanly_while_it_waits_for_a_broker(self) -> None:
        angd = self.start("--seconds=1")
        await until("a try for a broker", lambda: self.asked)
        await self.stop(angd)
        self.assertFalse(self.config.exists())

    async def test_a_wrong_config_is_refused_and_kept(self) -> None:
        self.config.write_text("horizn = 1\n")
        self.assertEqual(await asyncio.to_thread(self.start("--seconds=1").wait, 90), 1)
        self.assertEqual(self.config.read_text(), "horizn = 1\n")
