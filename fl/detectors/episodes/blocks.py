"""Cuts a span into blocks, each watched after its own calibration on the days just before it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, pairwise

import numpy as np

from isletguard.core.signals import STEPS_PER_DAY, Signals
from isletguard.fl.detectors.episodes.attack_episodes import LabelledHistory
from isletguard.fl.detectors.episodes.injection import inject
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS

BLOCK_STEPS = 10 * STEPS_PER_DAY
LEAD_STEPS = CALIBRATION_DAYS * STEPS_PER_DAY


def glucose_alone(signals: Signals) -> Signals:
    """Return the signals with all but glucose unknown."""
    return replace(
        signals.map(lambda values: np.full_like(values, np.nan)), glucose_mg_dl=signals.glucose_mg_dl
    )


@dataclass(frozen=True)
class MonitorSetting:
    """Describes what a monitor is given: how many days of calibration, and which signals."""

    calibration_days: int = CALIBRATION_DAYS
    sees: Callable[[Signals], Signals] = lambda signals: signals


FULL = MonitorSetting()
# Training also uses short calibrations and missing signals, since a monitor in the field will meet them.
MIXED = (
    FULL,
    FULL,
    MonitorSetting(0),
    FULL,
    FULL,
    MonitorSetting(sees=glucose_alone),
    FULL,
    MonitorSetting(1),
    FULL,
    FULL,
)


@dataclass(frozen=True)
class HistoryBlock:
    """Holds a stretch of history to watch, and the days before it to calibrate on."""

    calibration: Signals
    watched: LabelledHistory
    lead_steps: int  # of the watched history, which only give the rest a past

    def with_injections(
        self, kinds: Sequence[str], per_day: float, rng: np.random.Generator
    ) -> "HistoryBlock":
        """Return the block with about `per_day` injected episodes a day added, of each kind equally."""
        history = self.watched.history
        turns = math.ceil(per_day * (history.steps - self.lead_steps) / STEPS_PER_DAY / len(kinds))
        injected = inject(history, self.lead_steps, list(kinds) * turns, rng)
        return replace(self, watched=LabelledHistory(history, self.watched.attack_episodes + injected))


def blocks(
    span: LabelledHistory, settings: tuple[MonitorSetting, ...] = (FULL,), passes: int = 1
) -> Iterator[HistoryBlock]:
    """Cut a span into blocks of ten days, which take the `settings` in turn.

    Each further pass cuts the same span at other steps, so that it meets other calibrations.
    """
    end, turns = span.history.steps, cycle(settings)
    for shift in range(0, BLOCK_STEPS, math.ceil(BLOCK_STEPS / passes)):
        for start, stop in pairwise(
            [LEAD_STEPS, *range(LEAD_STEPS + BLOCK_STEPS - shift, end, BLOCK_STEPS), end]
        ):
            setting = next(turns)
            lead_steps = min(setting.calibration_days, 1) * STEPS_PER_DAY
            attack_episodes = span.attack_episodes.within(start, stop, origin=start - lead_steps)
            history = setting.sees(span.history[start - lead_steps : stop])
            calibration = setting.sees(span.history[start - setting.calibration_days * STEPS_PER_DAY : start])
            yield HistoryBlock(
                calibration,
                LabelledHistory(
                    history, replace(attack_episodes, signals=setting.sees(attack_episodes.signals))
                ),
                lead_steps,
            )
