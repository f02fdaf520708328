"""angd's discovery, as Home Assistant's own schemas, templates and entities take it."""

import asyncio
import json
import math
import os
import signal
import subprocess
import time

from homeassistant.components.mqtt.client import async_publish
from homeassistant.core import HomeAssistant

from case import Case, devices, listens, shows
from home import home_assistant, until

ROOM = """
[model.room]
topic = "room/+"
horizon = 1
unit = "°C"
stale = "1h"
"""
OTHERS = """
[model.solar]
topic = "solar"
target = "kw"
time = "at"
horizon = "48h"
step = "1h"
curve = true
unit = "kW"
threshold = { above = 1.5 }

[model.door]
topic = "door"
target = "state"
inputs = ["gap"]
classes = ["shut", "{{ open }}"]

[model.level]
topic = "door"
target = "level"
inputs = ["gap"]

[model.log]
topic = "log"
text = ""
themes = 2

[model.brief]
topic = "brief"
horizon = 1
stale = "3s"
"""
ANGLES = """
[model.wind]
topic = "wind"
horizon = 1
angle = true
unit = "°"

[model.vane]
topic = "wind"
horizon = 1
angle = true
"""
HALL = "sensor.angd_room_hall_forecast"


def state_classes(hass: HomeAssistant, model: str) -> dict[str, str | None]:
    """Of each sensor of a model, by the end of its id."""
    start = f"sensor.angd_{model}_"
    return {
        state.entity_id.removeprefix(start): state.attributes.get("state_class")
        for state in hass.states.async_all("sensor")
        if state.entity_id.startswith(start)
    }


class Discovery(Case):
    async def asyncSetUp(self) -> None:
        await super().asyncSetUp()
        self.broker = f'broker.listen = "127.0.0.1:{self.port}"'

    async def use_mosquitto(self) -> None:
        self.broker = f'mqtt.url = "mqtt://127.0.0.1:{self.port}"'
        config = self.folder / "mosquitto.conf"
        config.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous true\n")
        self.spawn("mosquitto", "-c", str(config))
        await until("Mosquitto", lambda: listens(self.port))

    async def start_angd(self, models: str) -> subprocess.Popen[bytes]:
        config = self.folder / "angd.toml"
        config.write_text(
            f'home_assistant = true\nstate_dir = "state"\nhttp.listen = "127.0.0.1:0"\n'
            f"{self.broker}\n{models}"
        )
        angd = self.spawn(os.environ["ANGD"], "run", "--config", str(config))
        await until("the broker", lambda: listens(self.port))
        return angd

    async def first_reading(self, hass: HomeAssistant) -> None:
        """Repeats it until both angd and Home Assistant are ready."""
        async with asyncio.timeout(90):
            while hass.states.get(HALL) is None:
                await async_publish(hass, "room/hall", "20.5")
                await asyncio.sleep(0.5)
        await shows(hass, HALL, "20.5")

    async def test_every_kind_of_model_becomes_a_device(self) -> None:
        await self.use_mosquitto()
        await self.start_angd(ROOM + OTHERS)
        async with home_assistant(self.folder / "home", self.port) as hass:
            await self.first_reading(hass)
            hall = await shows(hass, HALL)
            self.assertEqual(hall.attributes["unit_of_measurement"], "°C")
            await async_publish(hass, "room/Küche {{ 1 }}", "7")
            await shows(hass, "sensor.angd_room_kuche_1_forecast", "7.0")
            await shows(hass, "sensor.angd_room_kuche_1_lower", "unknown")
            await shows(hass, "binary_sensor.angd_room_kuche_1_anomaly", "unknown")

            hour = int(time.time()) // 3600
            for n in range(300):
                gap = (n + 1) % 2
                door = {
                    "gap": gap,
                    "level": 3 * gap,
                    "state": ["shut", "{{ open }}"][gap],
                }
                solar = {"at": 3600 * (hour - 299 + n), "kw": 2 + math.sin(n)}
                await async_publish(hass, "door", json.dumps(door))
                await async_publish(hass, "solar", json.dumps(solar))
                await async_publish(hass, "log", "pump started")
                await async_publish(hass, "room/attic", str(20 + math.sin(n * n)))
            await async_publish(hass, "door", '{"gap": 1}')
            door_state = await shows(hass, "sensor.angd_door_class", "{{ open }}")
            self.assertGreater(
                door_state.attributes["probabilities"]["{{ open }}"], 0.5
            )
            level = await shows(hass, "sensor.angd_level_estimate")
            self.assertAlmostEqual(float(level.state), 3, delta=0.3)
            self.assertIn("pump", (await shows(hass, "sensor.angd_log_theme")).state)

            def has_caught_up() -> bool:
                state = hass.states.get("sensor.angd_solar_forecast")
                issued = state and state.attributes.get("issued")
                latest = time.strftime("%Y-%m-%dT%H", time.gmtime(3600 * hour))
                return bool(issued and issued >= latest)

            await until("the forecast from the last reading", has_caught_up)
            solar_state = await shows(hass, "sensor.angd_solar_forecast")
            curve = solar_state.attributes["curve"]
            self.assertEqual(
                (len(curve), curve[47]["value"]), (48, float(solar_state.state))
            )
            for day in ("today", "tomorrow"):
                total = await shows(hass, f"sensor.angd_solar_{day}")
                about = total.attributes
                self.assertEqual(about["unit_of_measurement"], "kWh")
                self.assertTrue(about["lower"] < float(total.state) < about["upper"])
                self.assertAlmostEqual(sum(about["why"].values()), float(total.state))
            self.assertIn("usual", solar_state.attributes["why"])
            self.assertAlmostEqual(float(total.state), 48, delta=12)
            await shows(hass, "sensor.angd_solar_crossing_chance", "100.0")
            crossing = await shows(hass, "sensor.angd_solar_crossing_time")
            self.assertEqual(crossing.attributes["device_class"], "timestamp")
            attic = [
                float((await shows(hass, f"sensor.angd_room_attic_{name}")).state)
                for name in ("lower", "forecast", "upper")
            ]
            self.assertTrue(17 < attic[0] < attic[1] < attic[2] < 23, attic)

            await shows(hass, "binary_sensor.angd_room_attic_anomaly", "off")
            await async_publish(hass, "room/attic", "90")
            await shows(hass, "binary_sensor.angd_room_attic_anomaly", "on")

            async with asyncio.timeout(90):
                while not hass.states.is_state("sensor.angd_brief_forecast", "1.0"):
                    await async_publish(hass, "brief", "1")
                    await asyncio.sleep(0.2)
            await shows(hass, "sensor.angd_brief_forecast", "unavailable")
            self.assertEqual(len(devices(hass)), 8)

            means = dict.fromkeys(("lower", "upper", "anomaly_score"), "measurement")
            self.assertEqual(
                state_classes(hass, "level"), means | {"estimate": "measurement"}
            )
            # As a `total`, each revision of a day's forecast would count as use.
            curve_means = ("forecast", "today", "tomorrow", "crossing_chance")
            self.assertEqual(
                state_classes(hass, "solar"),
                means
                | dict.fromkeys(curve_means, "measurement")
                | {"crossing_time": None},
            )
            for model, words in (("door", "class"), ("log", "theme")):
                self.assertEqual(
                    state_classes(hass, model),
                    {words: None, "anomaly_score": "measurement"},
                )

    async def test_an_angle_has_statistics_only_in_degrees(self) -> None:
        await self.use_mosquitto()
        await self.start_angd(ROOM + ANGLES)
        async with home_assistant(self.folder / "home", self.port) as hass:
            await self.first_reading(hass)
            await async_publish(hass, "wind", "350")
            for model, expected in (("wind", "measurement_angle"), ("vane", None)):
                await shows(hass, f"sensor.angd_{model}_forecast", "350.0")
                await shows(hass, f"sensor.angd_{model}_anomaly_score", "unknown")
                self.assertEqual(
                    state_classes(hass, model),
                    dict.fromkeys(("forecast", "lower", "upper"), expected)
                    | {"anomaly_score": "measurement"},
                )

    async def test_a_watch_is_a_problem_sensor_of_its_models_device(self) -> None:
        await self.use_mosquitto()
        await self.start_angd(ROOM + "watch = true\n")
        async with home_assistant(self.folder / "home", self.port) as hass:
            await self.first_reading(hass)
            entity = "binary_sensor.angd_room_hall_alarm"
            await shows(hass, entity, "off")
            for n in range(400):
                await async_publish(hass, "room/hall", str(20 + math.sin(n)))
            await async_publish(hass, "room/hall", "85")
            about = (await shows(hass, entity, "on")).attributes
            self.assertEqual(
                (about["device_class"], about["reason"]), ("problem", "high")
            )
            self.assertIn("was 85 °C", about["text"])
            self.assertEqual(devices(hass), {"angd room hall"})

    async def test_a_button_acknowledges_an_alarm(self) -> None:
        await self.use_mosquitto()
        await self.start_angd(ROOM + "watch = true\n[control]\nmqtt = true\n")
        async with home_assistant(self.folder / "home", self.port) as hass:
            await self.first_reading(hass)
            for n in range(400):
                await async_publish(hass, "room/hall", str(20 + math.sin(n)))
            await async_publish(hass, "room/hall", "85")
            entity = "binary_sensor.angd_room_hall_alarm"
            await shows(hass, entity, "on")
            button = {"entity_id": "button.angd_room_hall_acknowledge"}
            await hass.services.async_call("button", "press", button, blocking=True)

            def seen() -> bool:
                state = hass.states.get(entity)
                return bool(state and state.attributes.get("acknowledged"))

            await until("the acknowledgement", seen)

    async def outlasts_restarts(self) -> None:
        angd = await self.start_angd(ROOM + OTHERS)
        async with home_assistant(self.folder / "home", self.port) as hass:
            await self.first_reading(hass)
            await until("every device", lambda: len(devices(hass)) == 6)

        async with home_assistant(self.folder / "home", self.port) as hass:
            await shows(hass, HALL, "20.5")
            angd.kill()
            angd.wait()
            await shows(hass, HALL, "unavailable")
            angd = await self.start_angd(ROOM)
            await shows(hass, HALL, "20.5")
            await until("one device", lambda: devices(hass) == {"angd room hall"})

            config = self.folder / "angd.toml"
            config.write_text(config.read_text().replace("= true", "= false"))
            angd.send_signal(signal.SIGHUP)
            await until("no device", lambda: not devices(hass))

    async def test_restarts_with_mosquitto(self) -> None:
        await self.use_mosquitto()
        await self.outlasts_restarts()

    async def test_restarts_with_the_embedded_broker(self) -> None:
        await self.outlasts_restarts()
