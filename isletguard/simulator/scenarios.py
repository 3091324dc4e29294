"""Describes attacks as data: kind, onset, length and size."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

from pydantic import Field, model_validator

from isletguard.core.errors import InputError
from isletguard.core.signals import STEP_MIN
from isletguard.core.values import Value
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS
from isletguard.simulator.attacks import attack_named

_DAY_MIN = 24 * 60
_NOON_MIN = 12 * 60
# These strike only at extreme glucose, so they are given a whole day.
_LYING_IN_WAIT = ("insidious", "nocturnal")


class Scenario(Value):
    """One attack of the catalogue, at a set time of a simulation."""

    kind: str
    onset_min: int = Field(ge=STEP_MIN, multiple_of=STEP_MIN)  # from the first midnight
    length_min: int = Field(default=EPISODE_STEPS * STEP_MIN, gt=0, multiple_of=STEP_MIN)
    size: float | None = None  # in the kind's own unit; by default the standard evaluation's

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        minimum, maximum = attack_named(self.kind).sizes
        if self.size is not None and not minimum <= self.size <= maximum:
            raise ValueError(
                f"the size of {self.kind} must be from {minimum:g} to {maximum:g}, not {self.size:g}"
            )
        return self

    @property
    def steps(self) -> range:
        return range(self.onset_min // STEP_MIN, (self.onset_min + self.length_min) // STEP_MIN)


def last_day_scenario(kind: str, days: int) -> Scenario:
    """Return an attack of four hours from noon of the last day, or of all that day if it lies in wait."""
    attack_named(kind)  # refuses an unknown name in one line, where pydantic would wrap the error
    midnight_min = _DAY_MIN * (days - 1)
    if kind in _LYING_IN_WAIT:
        onset_min = max(midnight_min, STEP_MIN)
        return Scenario(kind=kind, onset_min=onset_min, length_min=_DAY_MIN * days - onset_min)
    return Scenario(kind=kind, onset_min=midnight_min + _NOON_MIN)


def in_order(scenarios: Sequence[Scenario], steps: int) -> list[Scenario]:
    """Return the scenarios by onset, refusing any that overlap or end after `steps`."""
    ordered = sorted(scenarios, key=lambda scenario: scenario.onset_min)
    for first, second in pairwise(ordered):
        if first.steps.stop > second.steps.start:
            raise InputError(
                f"{second.kind} at minute {second.onset_min} begins before {first.kind} has ended"
            )
    if ordered and ordered[-1].steps.stop > steps:
        last = ordered[-1]
        raise InputError(f"{last.kind} at minute {last.onset_min} ends after the last day; raise `days=`")
    return ordered
