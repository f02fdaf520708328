"""The EMHASS recipe, as the manual prints it, between a real angd and the real optimiser."""

import json
import logging
import math
import os
import queue
import re
import socket
import subprocess
import time
import unittest
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import emhass
import paho.mqtt.client as mqtt
import yaml
from emhass import command_line, utils
from jinja2.sandbox import SandboxedEnvironment

MANUAL = (Path(__file__).parents[2] / "docs/schedulers.md").read_text()
STEP, STEPS = 1800, 10 * 48


def block(language, word):
    blocks = re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)
    return next(text for text in blocks if word in text)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Recipe(unittest.IsolatedAsyncioTestCase):
    def curves(self):
        """Runs the manual's models on ten days of readings, up to the present step."""
        port, config = free_port(), self.folder / "angd.toml"
        models = block("toml", "[model.house]").replace("counter = true", 'time = "t"')
        config.write_text(
            f'state_dir = "state"\nhttp.listen = "127.0.0.1:0"\n'
            f'broker.listen = "127.0.0.1:{port}"\n{models}'
        )
        command = [os.environ["ANGD"], "run", "--config", config]
        angd = self.enterContext(subprocess.Popen(command, stderr=subprocess.PIPE))
        self.addCleanup(angd.kill)
        next(line for line in angd.stderr if b"connected and subscribed" in line)

        client, got = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2), queue.Queue()
        client.on_message = lambda _client, _data, message: got.put(message)
        client.connect("127.0.0.1", port)
        client.subscribe("angd/+/prediction")
        client.loop_start()
        self.addCleanup(client.loop_stop)
        self.addCleanup(client.disconnect)
        now = int(time.time()) // STEP * STEP
        for at in range(now - (STEPS - 1) * STEP, now + 1, STEP):
            sun = -math.cos(at / 86400 * math.tau)
            for topic, kw in (("meter", 1 + 0.5 * sun), ("inverter", max(4 * sun, 0))):
                reading = json.dumps({"t": at, "energy": round(kw, 3)})
                client.publish(f"home/{topic}", reading, qos=1)
        curves = {}
        while len(curves) < 2:
            message = got.get(timeout=60)
            # An empty message clears a retained forecast that is out of date.
            prediction = json.loads(message.payload or "{}")
            if prediction.get("reading") == STEPS:
                name = message.topic.split("/")[1]
                curves[f"sensor.angd_{name}_forecast"] = prediction["curve"]
        return curves

    async def plan(self, action, payload):
        """With both forecasts given and no token, EMHASS asks nothing of any server."""
        root, log = Path(emhass.__file__).parent, logging.getLogger("emhass")
        paths = {
            "root_path": root,
            "data_path": self.folder,
            "config_path": self.folder / "config.json",
            "defaults_path": root / "data/config_defaults.json",
            "associations_path": root / "data/associations.csv",
        }
        settings = await utils.build_config(paths, log, paths["defaults_path"])
        settings["method_ts_round"] = "first"
        site = {"hass_url": "empty", "long_lived_token": "empty"}
        site |= {"time_zone": "Europe/Berlin", "Latitude": 52, "Longitude": 13}
        params = await utils.build_params(paths, site | {"Altitude": 30}, settings, log)
        inputs = await command_line.set_input_data_dict(
            paths, "profit", json.dumps(params), payload, action, log
        )
        self.addAsyncCleanup(inputs["rh"].close)
        if action == "dayahead-optim":
            return await command_line.dayahead_forecast_optim(inputs, log, debug=True)
        return await command_line.naive_mpc_optim(inputs, log, debug=True)

    async def test_emhass_plans_with_each_slot_of_both_curves(self):
        self.folder = Path(self.enterContext(TemporaryDirectory()))
        curves = self.curves()
        command = yaml.safe_load(block("yaml", "rest_command"))["rest_command"]
        template = SandboxedEnvironment().from_string(command["emhass"]["payload"])
        for action, data in (
            ("dayahead-optim", {}),
            ("naive-mpc-optim", {"horizon": 40, "soc": 0.5}),
        ):
            payload = template.render(state_attr=lambda name, _: curves[name], **data)
            plan = await self.plan(action, payload)
            self.assertEqual(set(plan.optim_status), {"Optimal"})
            self.assertGreaterEqual(len(plan), 40)
            self.assertGreater(plan.P_PV.max(), 3000)
            for column, name in (("P_Load", "house"), ("P_PV", "pv")):
                watts = {
                    datetime.fromisoformat(slot["start"]).timestamp(): slot["value"]
                    for slot in curves[f"sensor.angd_{name}_forecast"]
                }
                for start, planned in plan[column].items():
                    expected = 1000 * watts[start.timestamp()]
                    self.assertAlmostEqual(planned, expected, delta=1)
