"""Cuts a span into blocks, each watched after its own calibration on the days just before it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fl.episodes.drills import Drilled
from fl.episodes.habits import CALIBRATION_DAYS
from fl.signals import STEPS_PER_DAY, Signals

BLOCK_STEPS = 10 * STEPS_PER_DAY
LEAD_STEPS = CALIBRATION_DAYS * STEPS_PER_DAY


def glucose_alone(signals: Signals) -> Signals:
    return replace(
        signals.map(lambda values: np.full_like(values, np.nan)), glucose_mg_dl=signals.glucose_mg_dl
    )


@dataclass(frozen=True)
class Setting:
    """How much a monitor has to go on."""

    calibration_days: int = CALIBRATION_DAYS
    sees: Callable[[Signals], Signals] = lambda signals: signals


FULL = Setting()
# Training meets the poorer settings too, since a monitor in the field will.
MIXED = (FULL, FULL, Setting(0), FULL, FULL, Setting(sees=glucose_alone), FULL, Setting(1), FULL, FULL)


@dataclass(frozen=True)
class Block:
    calibration: Signals
    watched: Drilled
    lead_steps: int  # of the watched history, which only give the rest a past


def blocks(span: Drilled, settings: tuple[Setting, ...] = (FULL,)) -> Iterator[Block]:
    for number, start in enumerate(range(LEAD_STEPS, span.history.steps, BLOCK_STEPS)):
        setting, stop = settings[number % len(settings)], start + BLOCK_STEPS
        lead_steps = min(setting.calibration_days, 1) * STEPS_PER_DAY
        drills = span.drills.within(start, stop, origin=start - lead_steps)
        watched = Drilled(
            setting.sees(span.history[start - lead_steps : stop]),
            replace(drills, signals=setting.sees(drills.signals)),
        )
        yield Block(
            setting.sees(span.history[start - setting.calibration_days * STEPS_PER_DAY : start]),
            watched,
            lead_steps,
        )
