"""The names and folders of a run's devices."""

from isletguard.clients.storage import DeviceFolder
from isletguard.run.folder import RunFolder
from isletguard.run.settings import Settings


def device_name(index: int) -> str:
    return f"device-{index + 1:04}"


def device_folders(settings: Settings, folder: RunFolder) -> list[DeviceFolder]:
    return [DeviceFolder(folder.devices / device_name(index)) for index in range(settings.clients)]


def byzantine_names(settings: Settings) -> set[str]:
    """The first devices, since the very first holds the most data."""
    return set(map(device_name, range(settings.poisoned)))
