"""A stand-in for the Supervisor: the broker's login, the way to Home Assistant's API, and backups."""

import asyncio
import contextlib
import shlex
import subprocess
import tarfile
from collections.abc import Awaitable, Callable
from pathlib import Path, PurePath

import aiohttp
from aiohttp import web
from homeassistant.util.yaml import load_yaml_dict

from case import listens
from daemon import DaemonCase
from home import until

TOKEN = "the-add-ons-token"
MANIFEST = load_yaml_dict(Path(__file__).parents[2] / "config.yaml")
type Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


async def pass_on(source: Socket, sink: Socket) -> None:
    with contextlib.suppress(ConnectionError):
        async for message in source:
            await sink.send_str(message.data)
    await sink.close()


class AddOnCase(DaemonCase):
    login = ("home", "assistant")

    async def asyncSetUp(self) -> None:
        await super().asyncSetUp()
        self.password = ""
        self.asked = 0
        app = web.Application()
        app.router.add_get("/services/mqtt", self.service)
        app.router.add_get("/core/api/websocket", self.proxy)
        self.supervisor = f"127.0.0.1:{await self.serve(app)}"
        self.environment["SUPERVISOR_TOKEN"] = TOKEN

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

    async def proxy(self, request: web.Request) -> web.WebSocketResponse:
        """It checks the add-on's token itself, and logs in to Home Assistant with its own."""
        if not self.token or not listens(self.api_port):
            raise web.HTTPBadGateway
        add_on = web.WebSocketResponse(heartbeat=30)
        await add_on.prepare(request)
        await add_on.send_json({"type": "auth_required"})
        if (await add_on.receive_json())["access_token"] != TOKEN:
            await add_on.send_json({"type": "auth_invalid"})
            return add_on
        await add_on.send_json({"type": "auth_ok"})
        url = f"http://127.0.0.1:{self.api_port}/api/websocket"
        with contextlib.suppress(aiohttp.ClientError):
            async with (
                aiohttp.ClientSession() as session,
                session.ws_connect(url) as core,
            ):
                await core.receive_json()
                await core.send_json({"type": "auth", "access_token": self.token})
                await core.receive_json()
                await asyncio.gather(pass_on(add_on, core), pass_on(core, add_on))
        return add_on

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

    def start(self, *options: str) -> subprocess.Popen[bytes]:
        places = [
            f"--supervisor={self.supervisor}",
            f"--listen=127.0.0.1:{self.page_port}",
        ]
        return self.launch("add-on", *places, *options)

    async def back_up(self, meanwhile: Callable[[], Awaitable[None]]) -> Path:
        """As the manifest asks for it. `meanwhile` runs after the files are listed, and before they are read."""

        async def run(command: str) -> None:
            _, *arguments = shlex.split(MANIFEST[command])
            await self.angd(*arguments, f"--config={self.config}")

        await run("backup_pre")
        files = [
            path.relative_to(self.folder)
            for path in (self.folder / "state").rglob("*")
            if not any(map(PurePath(path).match, MANIFEST["backup_exclude"]))
        ]
        await meanwhile()
        with tarfile.open(self.folder / "backup.tar", "w") as backup:
            for path in [*files, Path(self.config.name)]:
                backup.add(self.folder / path, str(path), recursive=False)
        await run("backup_post")
        return self.folder / "backup.tar"
