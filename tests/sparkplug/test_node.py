"""An edge node's life, as angd and its scan see it."""

import gzip
import json
import os
import queue
import socket
import subprocess
import time
import tomllib
import unittest
import urllib.request
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import paho.mqtt.client as mqtt
import pysparkplug as psp
from pysparkplug._protobuf import Payload

TYPES = {
    "INT8": -5,
    "INT16": -300,
    "INT32": -70000,
    "INT64": -5_000_000_000,
    "UINT8": 250,
    "UINT16": 65000,
    "UINT32": 4_000_000_000,
    "UINT64": 5_000_000_000,
    "FLOAT": 21.3,
    "DOUBLE": -0.1,
    "BOOLEAN": True,
    "STRING": "4.5",
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def metrics(named=True):
    return tuple(
        psp.Metric(
            timestamp=psp.get_current_timestamp(),
            name=f"Oven/{kind}" if named else None,
            alias=alias,
            datatype=psp.DataType[kind],
            value=value,
        )
        for alias, (kind, value) in enumerate(TYPES.items(), 1)
    )


def compressed(payload, algorithm):
    body = (gzip if algorithm == "GZIP" else zlib).compress(payload)
    outer = Payload(uuid="SPBV1.0_COMPRESSED", body=body)
    outer.metrics.add(name="algorithm", datatype=12, string_value=algorithm)
    return outer.SerializeToString()


def template(seq, is_birth):
    """The same metrics as members of the instance Oven. Only the schema has templates."""
    now = psp.get_current_timestamp()
    payload = Payload(timestamp=now, seq=seq)
    oven = payload.metrics.add(alias=99)
    if is_birth:
        oven.name, oven.datatype = "Oven", 19
    oven.template_value.template_ref = "Model"
    for kind, value in TYPES.items():
        member = psp.Metric(now, kind, psp.DataType[kind], value=value)
        oven.template_value.metrics.append(member.to_pb(include_dtype=is_birth))
    return payload.SerializeToString()


class Node(unittest.TestCase):
    def setUp(self):
        folder = Path(self.enterContext(TemporaryDirectory()))
        self.port, self.http, config = free_port(), free_port(), folder / "angd.toml"
        config.write_text(
            f'state_dir = "state"\nhttp.listen = "127.0.0.1:{self.http}"\n'
            f'broker.listen = "127.0.0.1:{self.port}"\n'
            + "".join(
                f'[model.{kind}]\ntopic = "spBv1.0/g/DDATA/n/+"\n'
                f'target = "Oven/{kind}"\nhorizon = 1\nrebirth = true\n'
                for kind in TYPES
            )
        )
        command = [os.environ["ANGD"], "run", "--config", config]
        angd = self.enterContext(subprocess.Popen(command, stderr=subprocess.PIPE))
        self.addCleanup(angd.kill)
        next(line for line in angd.stderr if b"connected and subscribed" in line)
        self.client, self.got = mqtt.Client(), queue.Queue()
        self.client.on_message = lambda _client, _data, message: self.got.put(message)
        self.client.connect("127.0.0.1", self.port)
        self.client.subscribe([("angd/+/+/prediction", 0), ("spBv1.0/g/NCMD/n", 0)])
        self.client.loop_start()
        self.addCleanup(self.client.disconnect)
        self.client.publish("ready", qos=1).wait_for_publish()

    def connect(self):
        node = psp.EdgeNode("g", "n", [])
        node.register(psp.Device("oven", metrics()))
        node.connect("127.0.0.1", port=self.port)
        return node

    def send_by_alias(self, seq=2):
        time.sleep(0.01)
        data = psp.DData(psp.get_current_timestamp(), seq, metrics(named=False))
        self.client.publish("spBv1.0/g/DDATA/n/oven", data.encode(include_dtypes=False))

    def expect_values(self):
        messages = [self.got.get(timeout=30) for _ in TYPES]
        seen = {
            m.topic.split("/")[1]: json.loads(m.payload)["observed"] for m in messages
        }
        self.assertEqual(seen, {kind: float(value) for kind, value in TYPES.items()})

    def expect_rebirth(self):
        message = self.got.get(timeout=30)
        self.assertEqual(message.topic, "spBv1.0/g/NCMD/n")
        (metric,) = psp.NCmd.decode(message.payload).metrics
        self.assertEqual((metric.name, metric.value), ("Node Control/Rebirth", True))

    def overview(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(opener.open(f"http://127.0.0.1:{self.http}/api/models"))

    def test_every_type_is_read_by_name_and_by_alias_until_the_node_dies(self):
        node = self.connect()
        self.expect_values()
        self.send_by_alias()
        self.expect_values()
        node.disconnect()
        deadline = time.time() + 30
        while not all(model["stale"] for model in self.overview()["models"]):
            self.assertLess(time.time(), deadline)
            time.sleep(0.05)

    def test_unknown_aliases_are_a_problem_and_the_node_is_asked_once(self):
        self.send_by_alias(2)
        self.send_by_alias(3)
        self.expect_rebirth()
        self.assertIn("next birth", self.overview()["problems"][0])
        self.addCleanup(self.connect().disconnect)
        self.expect_values()
        self.assertEqual(self.overview()["problems"], [])

    def test_the_nodes_own_seq_has_no_gap_until_a_message_is_lost(self):
        node = psp.EdgeNode("g", "n", metrics())
        node.register(psp.Device("oven", metrics()))
        node.connect("127.0.0.1", port=self.port)
        self.addCleanup(node.disconnect)
        self.expect_values()
        for _ in range(300):
            node.update(metrics())
        time.sleep(0.01)
        node.update_device("oven", metrics())
        self.expect_values()
        self.send_by_alias((2 + 300 + 1) % 256)
        self.expect_values()
        self.send_by_alias(100)
        self.expect_rebirth()
        self.assertIn("may have been missed", self.overview()["problems"][0])

    def test_compressed_templates_are_read(self):
        for seq, (verb, algorithm) in enumerate(
            [("BIRTH", "GZIP"), ("DATA", "DEFLATE")]
        ):
            time.sleep(0.01)
            payload = compressed(template(seq + 1, verb == "BIRTH"), algorithm)
            self.client.publish(f"spBv1.0/g/D{verb}/n/oven", payload)
            self.expect_values()

    def test_a_scan_proposes_metrics_by_their_names(self):
        url = f"mqtt://127.0.0.1:{self.port}"
        command = [os.environ["ANGD"], "scan", "--url", url, "--seconds", "3"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **pipes) as scan:
            self.assertIn("Listening", scan.stderr.readline())
            self.addCleanup(self.connect().disconnect)
            models = tomllib.loads(scan.stdout.read())["model"].values()
        sources = [(model["topic"], model["target"]) for model in models]
        self.assertIn(("spBv1.0/g/DDATA/n/oven", "Oven/FLOAT"), sources)
