"""What is attacked: a fitted decision model, and the anomaly model that checks each of its decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from isletguard.analyses.threats.decisions import Model
from isletguard.analyses.threats.hulls import Hulls
from isletguard.analyses.threats.polygons import Outline
from isletguard.core.signals import Flags, Floats


@dataclass(frozen=True)
class System:
    model: Model
    hulls: Sequence[Hulls]  # by label
    _outlines: dict[tuple[int, int], Outline] = field(default_factory=dict)

    def passes_as(self, label: int, values: Floats) -> Flags:
        """By row: whether the real models give it this label and raise no alarm. No formula is involved."""
        passes = self.model.predict(values) == label
        passes[passes] = self.hulls[label].accepts(values[passes])
        return passes

    def outline(self, label: int, pair: int) -> Outline:
        if (label, pair) not in self._outlines:
            self._outlines[label, pair] = Outline.of(self.hulls[label].regions[pair])
        return self._outlines[label, pair]


@dataclass(frozen=True)
class AttackerCapability:
    """What the attacker can do (eq. 17 to 19, with eq. 17 the right way round)."""

    reachable: frozenset[int]
    sensors: int  # the most that are altered at once
    change: float  # the most for each, as a share of its true value

    def without(self, sensor: int) -> "AttackerCapability":
        return replace(self, reachable=self.reachable - {sensor})

    def allow(self, forgery: "ForgedReading") -> bool:
        altered = forgery.sensors
        return (
            set(altered) <= self.reachable and len(altered) <= self.sensors and forgery.change <= self.change
        )


@dataclass(frozen=True)
class ForgedReading:
    true: Floats
    forged: Floats

    @property
    def sensors(self) -> list[int]:
        return np.flatnonzero(self.true != self.forged).tolist()

    @property
    def change(self) -> float:
        """The largest, as a share of the true value. Any change of a zero is infinite."""
        altered = self.sensors
        with np.errstate(divide="ignore"):
            return float(np.abs((self.forged - self.true)[altered] / self.true[altered]).max(initial=0))


@dataclass(frozen=True)
class AttackGoal:
    """To make one true reading pass as the target, or, without one, any reading that passes as the source."""

    source: int
    target: int
    true: Floats | None = None

    def reached(self, system: System, forgery: ForgedReading) -> bool:
        """The replay through the real models."""
        begins_well = self.true is not None or system.passes_as(self.source, forgery.true[None])[0]
        return bool(begins_well and system.passes_as(self.target, forgery.forged[None])[0])
