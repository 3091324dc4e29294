"""Sets up a run's simulated devices, and opens one from its folder."""

import math
from collections.abc import Callable
from pathlib import Path

from clients.device import Device
from clients.home import Home, Profile
from clients.loop import start_loop
from clients.patients import patient_name
from fl.paper.study import WARM_UP_STEPS, PaperStudy
from fl.seeds import stream
from fl.signals import STEPS_PER_DAY
from isletguard.settings import Settings
from ledger.registry import Registry

# Table V of Rahmadika et al.: each device's training blocks, and a fifth of the held-out ones.
TRAINING_BLOCKS = (3532, 3140, 2748, 2356, 1963)
TEST_BLOCKS = 3926
VALIDATION_BLOCKS = 4 * STEPS_PER_DAY
_SIMULATED_TOGETHER = 100


def device_name(index: int) -> str:
    return f"device-{index + 1:04}"


def furnish_devices(settings: Settings, folder: Path, advance: Callable[[], None]) -> list[Home]:
    """Simulate each device's history into its folder, and give it a wallet."""
    homes = []
    *training, validation, test = (
        WARM_UP_STEPS + round(settings.data_scale * blocks)
        for blocks in (*TRAINING_BLOCKS, VALIDATION_BLOCKS, TEST_BLOCKS)
    )
    for first in range(0, settings.clients, _SIMULATED_TOGETHER):
        indices = range(first, min(first + _SIMULATED_TOGETHER, settings.clients))
        steps = max(training) + validation + test
        patients = [patient_name(index) for index in indices]
        loop = start_loop(
            patients, settings.conditions, math.ceil(steps / STEPS_PER_DAY), settings.seed, "device"
        )
        loop.advance(steps)
        for row, index in enumerate(indices):
            validation_from = training[index % len(training)]
            test_from = validation_from + validation
            profile = Profile(
                patient=patients[row],
                basal_u=loop.therapy.basal_u[row],
                carbs_g_per_u=loop.therapy.carbs_g_per_u[row],
                validation_from_step=validation_from,
                test_from_step=test_from,
            )
            homes.append(Home(folder / device_name(index)))
            homes[-1].furnish(profile, loop.seen[row, : test_from + test])
            advance()
    return homes


def open_device(settings: Settings, home: Home, registry: Registry) -> Device:
    name, profile = home.folder.name, home.profile()
    seed = int(stream(settings.seed, "study", name).integers(2**63))
    study = PaperStudy(settings.detector, profile.cut(home.signals()), profile.therapy, seed)
    return Device(name, settings.detector, study, home.wallet(), registry, settings.seed)
