"""Sets up a run's devices and the provider's stand-in for one, and opens them from their folders."""

from collections.abc import Callable, Sequence

from isletguard.clients import population
from isletguard.clients.byzantine import HostileDevice
from isletguard.clients.device import Device
from isletguard.clients.population import Resident
from isletguard.clients.storage import Home
from isletguard.core.values import InputError
from isletguard.fl.detectors.paper.spec import PaperDesign
from isletguard.ledger.registry import Registry
from isletguard.run.folder import RunFolder
from isletguard.run.homes import homes_of, hostile_names
from isletguard.run.plan import Plan
from isletguard.run.settings import MAX_CLIENTS, Settings

# A varied adult whom no run and no evaluation meets. For the default detector, a short history will do.
_STAND_IN, _STAND_IN_SCALE = 3 * MAX_CLIENTS, 0.25


def furnish(plan: Plan, folder: RunFolder, records: Sequence[Resident], advance: Callable[[], None]) -> None:
    """Give each folder that lacks one its history, which for a device is simulated or one of `records`."""
    settings = plan.settings
    empty = {place: home for place, home in enumerate(homes_of(settings, folder)) if not home.is_furnished}
    if plan.data == "records" and empty:
        if not records:
            raise InputError("this run stopped before it had copied its records; name them with --records")
        for place, home in empty.items():
            home.furnish(records[place])
            advance()
        empty = {}
    scales = dict.fromkeys(empty, settings.history_scale)
    is_paper = isinstance(settings.detector, PaperDesign)
    if not (stand_in := Home(folder.reference)).is_furnished:
        empty[_STAND_IN], scales[_STAND_IN] = (
            stand_in,
            settings.history_scale if is_paper else _STAND_IN_SCALE,
        )
    simulate = population.for_paper if is_paper else population.for_episodes
    for home, resident in zip(
        empty.values(), simulate(scales, settings.conditions, settings.seed), strict=True
    ):
        home.furnish(resident)
        advance()


def open_device(settings: Settings, home: Home, registry: Registry) -> Device:
    name, study = home.folder.name, home.study(settings.detector, settings.seed)
    parts = name, settings.detector, study, home.wallet(), registry, settings.seed
    if name in hostile_names(settings):
        return HostileDevice(*parts, poison=settings.poison, from_round=settings.poisoned_from_round)
    return Device(*parts)
