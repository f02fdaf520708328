"""Home Assistant's real core with its MQTT integration, and none of its servers."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from types import MappingProxyType

from homeassistant import bootstrap, config_entries, core, loader

DEADLINE = 90


@asynccontextmanager
async def home_assistant(
    folder: Path, port: int, login: tuple[str, str] | None = None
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
    hass.config.components.update(["http", "file_upload"])
    try:
        if entries := hass.config_entries.async_entries("mqtt"):
            await hass.config_entries.async_setup(entries[0].entry_id)
        else:
            await hass.config_entries.async_add(broker_entry(port, login))
        await hass.async_start()
        yield hass
    finally:
        await hass.async_stop(force=True)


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


async def until[T](what: str, probe: Callable[[], T | None]) -> T:
    """Waits until `probe` gives something true."""
    for _ in range(DEADLINE * 20):
        if found := probe():
            return found
        await asyncio.sleep(0.05)
    raise AssertionError(f"timed out waiting for {what}")
