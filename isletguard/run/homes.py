"""The names and folders of a run's devices."""

from isletguard.clients.storage import Home
from isletguard.run.folder import RunFolder
from isletguard.run.settings import Settings


def device_name(place: int) -> str:
    return f"device-{place + 1:04}"


def homes_of(settings: Settings, folder: RunFolder) -> list[Home]:
    return [Home(folder.devices / device_name(place)) for place in range(settings.clients)]


def hostile_names(settings: Settings) -> set[str]:
    """The first devices, since the very first holds the most data."""
    return set(map(device_name, range(settings.poisoned)))
