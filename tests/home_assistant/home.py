"""Home Assistant's real core with its MQTT integration, and if asked its API and its recorder."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path
from types import MappingProxyType

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.auth.models import TOKEN_TYPE_LONG_LIVED_ACCESS_TOKEN
from homeassistant.helpers import recorder
from homeassistant.setup import async_setup_component
from homeassistant.util.async_ import _SHUTDOWN_RUN_CALLBACK_THREADSAFE

DEADLINE = 90


@asynccontextmanager
async def home_assistant(
    folder: Path,
    port: int,
    login: tuple[str, str] | None = None,
    api_port: int | None = None,
    certificate: Path | None = None,
) -> AsyncIterator[core.HomeAssistant]:
    """Runs it against the broker on `port`. A second run in `folder` is a restart."""
    folder.mkdir(exist_ok=True)
    (folder / "configuration.yaml").touch()
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    # The MQTT integration needs these only for its setup dialog.
    hass.config.components.update(["file_upload"] + ([] if api_port else ["http"]))
    try:
        if api_port:
            await set_up_api(hass, api_port, certificate)
        if entries := hass.config_entries.async_entries("mqtt"):
            await hass.config_entries.async_setup(entries[0].entry_id)
        else:
            await hass.config_entries.async_add(broker_entry(port, login))
        await hass.async_start()
        yield hass
    finally:
        await hass.async_stop(force=True)
        # It marks the loop as ending, but the next start uses the same one.
        vars(hass.loop).pop(_SHUTDOWN_RUN_CALLBACK_THREADSAFE, None)


async def set_up_api(
    hass: core.HomeAssistant, port: int, certificate: Path | None
) -> None:
    """A home in Sydney's place, in a zone that has no summer time, as the data there has none."""
    await hass.config.async_set_time_zone("Australia/Brisbane")
    hass.config.country = "AU"
    hass.config.internal_url = f"http://127.0.0.1:{port}"
    hass.config.latitude, hass.config.longitude = -33.8688, 151.2093
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    recorder.async_initialize_recorder(hass)
    tls = {
        key: str(certificate) for key in ["ssl_certificate", "ssl_key"] if certificate
    }
    config = {
        "http": {"server_host": "127.0.0.1", "server_port": port, **tls},
        "recorder": {"commit_interval": 0},
    }
    for name in ["http", "recorder", "energy", "config", "weather", "calendar"]:
        assert await async_setup_component(hass, name, config), name


async def access_token(hass: core.HomeAssistant) -> str:
    """A long-lived one, as a user makes it in their profile."""
    user = await hass.auth.async_create_user("angd", group_ids=["system-admin"])
    token = await hass.auth.async_create_refresh_token(
        user,
        client_name="angd",
        token_type=TOKEN_TYPE_LONG_LIVED_ACCESS_TOKEN,
        access_token_expiration=timedelta(days=3650),
    )
    return hass.auth.async_create_access_token(token)


def broker_entry(
    port: int, login: tuple[str, str] | None
) -> config_entries.ConfigEntry:
    credentials = {"username": login[0], "password": login[1]} if login else {}
    return config_entries.ConfigEntry(
        domain="mqtt",
        title="MQTT",
        data={"broker": "127.0.0.1", "port": port, **credentials},
        options={},
        source="user",
        version=1,
        minor_version=2,
        unique_id=None,
        discovery_keys=MappingProxyType({}),
        subentries_data=None,
    )


async def until[T](
    what: str, probe: Callable[[], T | None], deadline: int = DEADLINE
) -> T:
    """Waits until `probe` gives something true."""
    for _ in range(deadline * 20):
        if found := probe():
            return found
        await asyncio.sleep(0.05)
    raise AssertionError(f"timed out waiting for {what}")
