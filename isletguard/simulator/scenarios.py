"""Describes attacks as data: kind, onset, length and size."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from isletguard.core.errors import InputError
from isletguard.core.plugins import Plugin
from isletguard.core.signals import STEP_MIN
from isletguard.core.values import Value
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS
from isletguard.simulator.attack_choice import TOGETHER, attack_parts, kind_of
from isletguard.simulator.attacks import AttackKind, attack_named

_DAY_MIN = 24 * 60
_NOON_MIN = 12 * 60
# These strike only at extreme glucose, so they are given a whole day.
_LYING_IN_WAIT = ("insidious", "nocturnal")


def _name_or_part(given: object) -> str | Plugin:
    """Keep a name as it is, so that reading the settings of a stored run imports nothing."""
    return given if isinstance(given, str) else Plugin.load(given, "attack", "attack")


class Scenario(Value):
    """One attack, of the catalogue or a user's own, at a set time of a simulation."""

    kind: Annotated[str | Plugin, PlainValidator(_name_or_part), PlainSerializer(str)]
    onset_min: int = Field(ge=STEP_MIN, multiple_of=STEP_MIN)  # from the first midnight
    length_min: int = Field(default=EPISODE_STEPS * STEP_MIN, gt=0, multiple_of=STEP_MIN)
    size: float | None = None  # in the kind's own unit; by default the standard evaluation's

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if isinstance(self.kind, Plugin) or ":" in self.kind:
            if self.size is not None or TOGETHER in str(self.kind):
                raise ValueError(f"{self.kind} takes no size and no plus; give each attack its own scenario")
            return self
        minimum, maximum = attack_named(self.kind).sizes
        if self.size is not None and not minimum <= self.size <= maximum:
            raise ValueError(
                f"the size of {self.kind} must be from {minimum:g} to {maximum:g}, not {self.size:g}"
            )
        return self

    def attack_kind(self) -> AttackKind:
        """Return the kind, which imports a user's own."""
        return kind_of(attack_parts(self.kind)[0])

    @property
    def steps(self) -> range:
        return range(self.onset_min // STEP_MIN, (self.onset_min + self.length_min) // STEP_MIN)


def last_day_scenarios(attacks: Sequence[object], days: int) -> list[Scenario]:
    """Return attacks of four hours from noon of the last day, or of all that day if they lie in wait."""
    return [_on_last_day(part, days) for attack in attacks for part in attack_parts(attack)]


def _on_last_day(kind: str | Plugin, days: int) -> Scenario:
    midnight_min = _DAY_MIN * (days - 1)
    if kind in _LYING_IN_WAIT:
        onset_min = max(midnight_min, STEP_MIN)
        return Scenario(kind=kind, onset_min=onset_min, length_min=_DAY_MIN * days - onset_min)
    return Scenario(kind=kind, onset_min=midnight_min + _NOON_MIN)


def in_order(scenarios: Sequence[Scenario], steps: int) -> list[Scenario]:
    """Return the scenarios by onset, refusing any that end after `steps`."""
    for each in scenarios:
        if each.steps.stop > steps:
            raise InputError(f"{each.kind} at minute {each.onset_min} ends after the last day; raise `days=`")
    return sorted(scenarios, key=lambda scenario: scenario.onset_min)
