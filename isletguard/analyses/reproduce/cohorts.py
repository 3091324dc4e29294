"""Simulates the devices of Table V for several seeds and conditions at once.

The loop takes as long for a hundred people as for five. Each cohort is the one that a run would simulate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isletguard.analyses.reproduce.config import SpanSizes
from isletguard.core.dosing import Therapy
from isletguard.core.seeds import stream
from isletguard.core.signals import STEPS_PER_DAY, Signals
from isletguard.fl.detectors.dataset import Spans
from isletguard.fl.detectors.paper.dataset import WARM_UP_STEPS, PaperDataset
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.simulator.conditions import Conditions
from isletguard.simulator.disturbances import draw_disturbances, stack_disturbances
from isletguard.simulator.loop import Loop
from isletguard.simulator.patients import cohort, patient_name


@dataclass(frozen=True)
class DeviceGroup:
    """Holds the data of one seed's devices under one set of conditions."""

    seed: int
    histories: Sequence[Spans[Signals]]
    therapies: Sequence[Therapy]

    def datasets(self, design: PaperSpec) -> list[PaperDataset]:
        """Return each device's local dataset."""
        return [
            PaperDataset(design, spans, therapy, int(stream(self.seed, "study", position).integers(2**63)))
            for position, (spans, therapy) in enumerate(zip(self.histories, self.therapies, strict=True))
        ]


def simulate(
    settings: Sequence[tuple[int, Conditions]], blocks: SpanSizes, scale: float
) -> list[DeviceGroup]:
    """Simulate a group of devices for each pair of seed and conditions."""
    *training, validation, test = (
        WARM_UP_STEPS + round(scale * count) for count in (*blocks.training, blocks.validation, blocks.test)
    )
    devices, steps = len(training), max(training) + validation + test
    days = math.ceil(steps / STEPS_PER_DAY)
    names = [patient_name(index) for index in range(devices)]
    patients = cohort(names)
    disturbances = [
        draw_disturbances(conditions, appetite, days, stream(seed, "device", name.lower()))
        for seed, conditions in settings
        for name, appetite in zip(names, patients.appetite, strict=True)
    ]
    loop = Loop(cohort(names * len(settings)), stack_disturbances(disturbances))
    loop.advance(steps)

    def spans(row: int) -> Spans[Signals]:
        first, history = training[row % devices], loop.seen[row]
        return Spans(history[:first], history[first:][:validation], history[first + validation :][:test])

    therapies = [
        Therapy(np.array(u), np.array(g)) for u, g in zip(patients.basal_u, patients.cr, strict=True)
    ]
    return [
        DeviceGroup(seed, [spans(position * devices + index) for index in range(devices)], therapies)
        for position, (seed, _) in enumerate(settings)
    ]
