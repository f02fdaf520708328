"""A daemon that reads Home Assistant, with a clock that the test sets."""

import asyncio
import csv
import io
import json
import os
import subprocess
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from ssl import SSLContext
from typing import Any

import aiohttp
from aiohttp import web
from homeassistant.components.recorder.db_schema import Statistics, StatisticsShortTerm
from homeassistant.components.recorder.models import (
    StatisticData,
    StatisticMeanType,
    StatisticMetaData,
)
from homeassistant.core import HomeAssistant
from homeassistant.helpers.recorder import get_instance
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from case import Case, free_port
from home import DEADLINE, access_token, home_assistant

UNIT_CLASSES = {"kWh": "energy", "Wh": "energy", "L": "volume", "°C": "temperature"}
PAGE_TOKEN = "sesame"


async def record(
    hass: HomeAssistant,
    name: str,
    unit: str,
    periods: Mapping[datetime, float],
    table: type[Statistics | StatisticsShortTerm] = Statistics,
    total: float = 1000.0,
) -> None:
    """Gives the recorder each period's mean temperature, or a meter's use after `total`, by the period's start."""
    is_meter, is_external = unit != "°C", ":" in name
    rows: list[StatisticData] = []
    for start, value in periods.items():
        total += value
        rows.append(
            {"start": start, "sum": total, "state": total}
            if is_meter
            else {"start": start, "mean": value, "min": value, "max": value}
        )
    metadata: StatisticMetaData = {
        "has_sum": is_meter,
        "mean_type": StatisticMeanType(0 if is_meter else 1),
        "name": None,
        "source": name.split(":")[0] if is_external else "recorder",
        "statistic_id": name,
        "unit_class": UNIT_CLASSES[unit],
        "unit_of_measurement": unit,
    }
    get_instance(hass).async_import_statistics(metadata, rows, table)
    # `async_block_till_done` would not wait for an import that has already begun.
    await asyncio.to_thread(get_instance(hass).block_till_done)


def show(hass: HomeAssistant, name: str, unit: str, state: str = "1000") -> None:
    """Gives such a sensor a state."""
    attributes = {
        "unit_of_measurement": unit,
        "state_class": "measurement" if unit == "°C" else "total_increasing",
        "device_class": "water" if unit == "L" else UNIT_CLASSES[unit],
    }
    hass.states.async_set(name, state, attributes)


class DaemonCase(Case):
    login: tuple[str, str] | None = None
    # The file with Home Assistant's certificate and key, for TLS.
    certificate: Path | None = None

    async def asyncSetUp(self) -> None:
        await super().asyncSetUp()
        self.api_port, self.page_port, self.token = free_port(), free_port(), ""
        self.config, self.log = self.folder / "angd.toml", self.folder / "log"
        self.environment = {**os.environ, "STATE_DIRECTORY": str(self.folder / "state")}
        headers = {"Authorization": f"Bearer {PAGE_TOKEN}"}
        session = aiohttp.ClientSession(
            f"http://127.0.0.1:{self.page_port}/", headers=headers
        )
        self.session = await self.enterAsyncContext(session)

    def tearDown(self) -> None:
        # With --buffer it is shown only for a failure.
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        print(*(line for line in lines if "clock was set ahead" not in line), sep="\n")
        super().tearDown()

    @asynccontextmanager
    async def home(self) -> AsyncIterator[HomeAssistant]:
        """A second one is a restart."""
        folder = self.folder / "home"
        async with home_assistant(
            folder, self.port, self.login, self.api_port, self.certificate
        ) as hass:
            self.token = self.token or await access_token(hass)
            yield hass

    async def serve(self, app: web.Application, tls: SSLContext | None = None) -> int:
        """Returns its port."""
        runner = web.AppRunner(app)
        await runner.setup()
        self.addAsyncCleanup(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        return int(runner.addresses[0][1])

    def set_clock(self, now: datetime) -> None:
        """For angd alone. Home Assistant's recorder answers for whatever times it is asked."""
        clock, unfinished = self.folder / "clock", self.folder / "clock.new"
        unfinished.write_text(f"{now.timestamp() - time.time():+.0f}")
        unfinished.replace(clock)
        self.environment |= {
            "LD_PRELOAD": str(
                next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
            ),
            "FAKETIME_TIMESTAMP_FILE": str(clock),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    def launch(self, *arguments: str) -> subprocess.Popen[bytes]:
        command = [os.environ["ANGD"], *arguments, f"--config={self.config}"]
        with self.log.open("ab") as log:
            process = subprocess.Popen(command, stderr=log, env=self.environment)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    async def stop(self, process: subprocess.Popen[bytes]) -> None:
        process.terminate()
        self.assertEqual(await asyncio.to_thread(process.wait, DEADLINE), 0)

    async def angd(self, *arguments: str) -> str:
        """Runs a command to its end, and returns what it prints."""
        command = [os.environ["ANGD"], *arguments]
        output = await asyncio.to_thread(
            subprocess.check_output, command, env=self.environment
        )
        return output.decode()

    async def history(self, model: str) -> dict[datetime, list[float | None]]:
        """What a model has learned from. No time may come twice."""
        text = await self.angd("export", f"--config={self.config}", model)
        _, *rows = csv.reader(io.StringIO(text))
        history = {
            datetime.fromisoformat(time): [
                float(cell) if cell else None for cell in cells
            ]
            for time, *cells in rows
        }
        self.assertEqual(len(history), len(rows))
        return history

    async def page(self, path: str) -> str:
        try:
            async with self.session.get(path) as answer:
                return await answer.text()
        except aiohttp.ClientError as error:
            return str(error)

    async def page_says(self, path: str, text: str, is_wanted: bool = True) -> None:
        for _ in range(DEADLINE * 10):
            page = await self.page(path)
            if (text in page) == is_wanted:
                return
            await asyncio.sleep(0.1)
        self.fail(f"{text!r} in {page[:2000]}\n{self.log.read_text()[-3000:]}")

    async def edit(self, **request: object) -> Any:
        """As the page does."""
        async with self.session.post("api/config", json=request) as answer:
            self.assertEqual(answer.status, 200, await answer.text())
            return await answer.json()

    def listen(self, topic: str) -> list[tuple[str, Any]]:
        """The messages that come from now on."""
        heard: list[tuple[str, Any]] = []

        def note(_client: Client, _data: None, message: MQTTMessage) -> None:
            heard.append((message.topic, json.loads(message.payload or "null")))

        client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = note
        client.username_pw_set(*self.login or (None, None))
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, qos=1)
        client.loop_start()
        self.addCleanup(client.loop_stop)
        self.addCleanup(client.disconnect)
        return heard
