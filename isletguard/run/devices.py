"""Sets up the folders of a run's devices and of the provider's validation patient, and opens devices."""

from collections.abc import Callable, Sequence
from typing import cast

from isletguard.clients import population
from isletguard.clients.byzantine import ByzantineDevice, Poison
from isletguard.clients.device import Device
from isletguard.clients.free_riding import SeenModels
from isletguard.clients.own_poison import OwnPoisonDevice
from isletguard.clients.population import PatientData
from isletguard.clients.private.member import Member
from isletguard.clients.storage import DeviceFolder
from isletguard.core.errors import InputError
from isletguard.core.plugins import Plugin
from isletguard.core.sharing import shared
from isletguard.ledger.registry import Registry
from isletguard.ledger.rewards.pay_book import PayBook
from isletguard.run.folder import RunFolder
from isletguard.run.patients import assignments
from isletguard.run.plan import RunPlan
from isletguard.run.settings import MAX_CLIENTS, Settings

# The index of the provider's validation patient: a varied adult whom no run and no evaluation meets.
_REFERENCE_PATIENT = 3 * MAX_CLIENTS


def device_name(index: int) -> str:
    """Return the name of the device with this index, counted from zero."""
    return f"device-{index + 1:04}"


def device_folders(settings: Settings, folder: RunFolder) -> list[DeviceFolder]:
    """Return the folders of all of a run's devices, whether or not they exist yet."""
    return [DeviceFolder(folder.devices / device_name(index)) for index in range(settings.clients)]


def device_weights(settings: Settings) -> dict[str, int]:
    """Return each device's weight by its name, which is 1 if the settings give none."""
    weights = settings.weights or (1,) * settings.clients
    return {device_name(index): weight for index, weight in enumerate(weights)}


def byzantine_names(settings: Settings) -> set[str]:
    """Return the names of the poisoned devices: the first ones, since the very first holds most data."""
    return set(map(device_name, range(settings.poisoned)))


def initialize_devices(
    plan: RunPlan, folder: RunFolder, records: Sequence[Sequence[PatientData]], advance: Callable[[], None]
) -> None:
    """Give each folder that lacks one its history: a simulated one, or those of its patients in `records`."""
    settings = plan.settings
    empty = {
        index: device_folder
        for index, device_folder in enumerate(device_folders(settings, folder))
        if not device_folder.is_initialized
    }
    if plan.data == "records" and empty:
        if not records:
            raise InputError(
                "this run stopped before it had copied its records; name them with `records=` or `sites=`"
            )
        for index, device_folder in empty.items():
            device_folder.initialize_site(records[index])
            advance()
        empty = {}
    scales = dict.fromkeys(empty, settings.history_scale)
    requirements = settings.detector.requirements
    reference = DeviceFolder(folder.reference)
    if not (settings.private or reference.is_initialized):
        empty[_REFERENCE_PATIENT] = reference
        scales[_REFERENCE_PATIENT] = requirements.reference_scale or settings.history_scale
    simulate = population.SIMULATIONS[requirements.attacks]
    for device_folder, patient_data in zip(
        empty.values(),
        shared(simulate, scales, settings.conditions, settings.seed, assignments(settings)),
        strict=True,
    ):
        device_folder.initialize(patient_data)
        advance()


def open_device(settings: Settings, device_folder: DeviceFolder, registry: Registry) -> Device | Member:
    """Load a device from its folder. One that has pinned a helper is a member of private training."""
    device, member_folder = _load_device(settings, device_folder, registry), device_folder.member()
    return Member(device, member_folder, helper) if (helper := member_folder.helper()) else device


def _load_device(settings: Settings, device_folder: DeviceFolder, registry: Registry) -> Device:
    """Load a device, as a Byzantine one if the settings poison it."""
    name, dataset = device_folder.folder.name, device_folder.dataset(settings.detector, settings.seed)
    wallet, pay_book = device_folder.wallet(), PayBook(device_folder.folder / "wallet.json")
    parts = name, settings.detector, dataset, wallet, registry, settings.seed, pay_book
    if name not in byzantine_names(settings):
        return Device(*parts)
    if isinstance(settings.poison, Plugin):
        return OwnPoisonDevice(*parts, poison=settings.poison, from_round=settings.poisoned_from_round)
    poison, seen = cast(Poison, settings.poison), SeenModels(device_folder.folder / "seen")
    return ByzantineDevice(*parts, poison=poison, from_round=settings.poisoned_from_round, seen=seen)
