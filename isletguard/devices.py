"""Sets up a run's devices, and opens one from its folder."""

from collections.abc import Callable, Sequence
from pathlib import Path

from clients import population
from clients.device import Device
from clients.home import Home
from clients.population import Resident
from fl.paper.design import PaperDesign
from isletguard.settings import Settings
from ledger.registry import Registry


def furnish_devices(
    settings: Settings, folder: Path, advance: Callable[[], None], records: Sequence[Resident] = ()
) -> list[Home]:
    """Put each device's history into its folder, simulated unless there are records, and give it a wallet."""
    simulate = population.for_paper if isinstance(settings.detector, PaperDesign) else population.for_episodes
    homes: list[Home] = []
    for resident in records or simulate(
        settings.clients, settings.history_scale, settings.conditions, settings.seed
    ):
        home = Home(folder / f"device-{len(homes) + 1:04}")
        home.furnish(resident.profile, resident.signals)
        if resident.drills:
            home.keep_drills(resident.drills)
        homes.append(home)
        advance()
    return homes


def open_device(settings: Settings, home: Home, registry: Registry) -> Device:
    study = home.study(settings.detector, settings.seed)
    return Device(home.folder.name, settings.detector, study, home.wallet(), registry, settings.seed)
