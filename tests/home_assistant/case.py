"""What the tests share: a folder, a port, processes, and an ear for Home Assistant's complaints."""

import asyncio
import logging
import socket
import subprocess
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory

from homeassistant.core import HomeAssistant, State
from homeassistant.helpers import device_registry

from home import until


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


async def shows(hass: HomeAssistant, entity: str, text: str | None = None) -> State:
    """Waits until the entity has this state, or without `text` any value."""

    def probe() -> State | None:
        state = hass.states.get(entity)
        if state is None or text is not None:
            return state if state and state.state == text else None
        return None if state.state in ("unknown", "unavailable") else state

    return await until(f"{entity} to be {text or 'known'}", probe)


def devices(hass: HomeAssistant) -> set[str | None]:
    return {device.name for device in device_registry.async_get(hass).devices.values()}


class Case(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self) -> None:
        asyncio.get_running_loop().set_debug(False)
        self.folder = Path(self.enterContext(TemporaryDirectory()))
        self.port = free_port()
        # A config that fails a schema, and a state that fails a template, are only logged.
        self.complaints: list[str] = []
        handler = logging.Handler(logging.WARNING)
        handler.addFilter(self.note)
        log = logging.getLogger("homeassistant")
        log.addHandler(handler)
        self.addCleanup(log.removeHandler, handler)

    def note(self, record: logging.LogRecord) -> bool:
        # These tell of lost connections, and of Home Assistant's own order of setup.
        unrelated = record.name.endswith(("mqtt.client", "helpers.frame"))
        # angd clears a device again, in case Home Assistant was away the first time.
        repeated = record.getMessage().startswith("No device components to cleanup")
        if not (unrelated or repeated) or record.exc_info:
            self.complaints.append(logging.Formatter().format(record))
        return False

    def tearDown(self) -> None:
        self.assertFalse(self.complaints, "\n".join(self.complaints))

    def spawn(self, *command: str) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process
