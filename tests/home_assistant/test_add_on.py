"""The add-on, from its first start to entities, against a stand-in for the Supervisor."""

import asyncio
import json
import os
import subprocess
import tomllib
import unittest
from pathlib import Path
from unittest.mock import patch

from aiohttp import web
from homeassistant.components.mqtt.client import async_publish
from homeassistant.util.yaml import load_yaml_dict

from case import Case, devices, listens, shows
from home import home_assistant, until

ROOT = Path(__file__).parents[2]
TOKEN = "the-add-ons-token"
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
        self.assertEqual(manifest["watchdog"], f"http://[HOST]:[PORT:{port}]/healthz")


class AddOn(Case):
    async def asyncSetUp(self) -> None:
        await super().asyncSetUp()
        self.config = self.folder / "angd.toml"
        self.password = ""
        self.asked = 0
        app = web.Application()
        app.router.add_get("/services/mqtt", self.service)
        runner = web.AppRunner(app)
        await runner.setup()
        self.addAsyncCleanup(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.supervisor = f"127.0.0.1:{runner.addresses[0][1]}"
        state = str(self.folder / "state")
        self.enterContext(
            patch.dict(os.environ, SUPERVISOR_TOKEN=TOKEN, STATE_DIRECTORY=state)
        )

    async def service(self, request: web.Request) -> web.Response:
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise web.HTTPUnauthorized
        self.asked += 1
        if not self.password:
            refusal = {"result": "error", "message": "Service not enabled"}
            return web.json_response(refusal, status=400)
        data = {
            "host": "127.0.0.1",
            "port": self.port,
            "ssl": False,
            "protocol": "3.1.1",
            "username": "addons",
            "password": self.password,
            "addon": "core_mosquitto",
        }
        return web.json_response({"result": "ok", "data": data})

    async def provide_broker(self, password: str) -> subprocess.Popen[bytes]:
        """Starts a Mosquitto that lets no one in without a login."""
        users, config = self.folder / "users", self.folder / "mosquitto.conf"
        users.write_text(f"addons:{password}\nhome:assistant\n")
        hashing = self.spawn("mosquitto_passwd", "-U", str(users))
        self.assertEqual(await asyncio.to_thread(hashing.wait), 0)
        # Started by root, Mosquitto would become a user who cannot read that file.
        config.write_text(
            f"listener {self.port} 127.0.0.1\npassword_file {users}\nuser root\n"
        )
        broker = self.spawn("mosquitto", "-c", str(config))
        await until("Mosquitto", lambda: listens(self.port))
        self.password = password
        return broker

    def start(self) -> subprocess.Popen[bytes]:
        return self.spawn(
            os.environ["ANGD"],
            "add-on",
            f"--config={self.config}",
            f"--supervisor={self.supervisor}",
            "--listen=127.0.0.1:0",
            "--seconds=1",
        )

    async def stop(self, process: subprocess.Popen[bytes]) -> None:
        process.terminate()
        self.assertEqual(await asyncio.to_thread(process.wait, 90), 0)

    async def test_from_the_first_start_to_entities_and_through_an_edit(self) -> None:
        angd = self.start()
        await until("a second try for a broker", lambda: self.asked > 1)
        broker = await self.provide_broker("p@ss/w#rd%")
        home = (self.folder / "home", self.port, ("home", "assistant"))
        async with home_assistant(*home) as hass:
            asked = self.asked
            await until("a scan of the silent home", lambda: self.asked > asked + 1)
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
        self.start()
        async with home_assistant(*home) as hass, asyncio.timeout(90):
            while not hass.states.is_state("sensor.angd_mine_forecast", "7.0"):
                await async_publish(hass, "mine", "7")
                await asyncio.sleep(0.2)
        self.assertEqual(self.config.read_text(), edited)

    async def test_it_stops_cleanly_while_it_waits_for_a_broker(self) -> None:
        angd = self.start()
        await until("a try for a broker", lambda: self.asked)
        await self.stop(angd)
        self.assertFalse(self.config.exists())

    async def test_a_wrong_config_is_refused_and_kept(self) -> None:
        self.config.write_text("horizn = 1\n")
        self.assertEqual(await asyncio.to_thread(self.start().wait, 90), 1)
        self.assertEqual(self.config.read_text(), "horizn = 1\n")
