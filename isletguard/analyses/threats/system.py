"""Defines the system under attack, the attacker's capability and the attacker's goal."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from isletguard.analyses.threats.decisions import Model
from isletguard.analyses.threats.hulls import Hulls
from isletguard.analyses.threats.polygons import Outline
from isletguard.core.signals import Flags, Floats


@dataclass(frozen=True)
class System:
    """Holds a fitted decision model, and the anomaly model that checks each of its decisions."""

    model: Model
    hulls: Sequence[Hulls]  # by label
    _outlines: dict[tuple[int, int], Outline] = field(default_factory=dict)

    def passes_as(self, label: int, values: Floats) -> Flags:
        """Tell by row whether the real models give it this label and raise no alarm.

        No formula is involved.
        """
        passes = self.model.predict(values) == label
        passes[passes] = self.hulls[label].accepts(values[passes])
        return passes

    def outline(self, label: int, pair: int) -> Outline:
        """Return the outline of a label's region for one pair of sensors, computing it once."""
        if (label, pair) not in self._outlines:
            self._outlines[label, pair] = Outline.of(self.hulls[label].regions[pair])
        return self._outlines[label, pair]


@dataclass(frozen=True)
class AttackerCapability:
    """Holds what the attacker can do (eq. 17 to 19, with eq. 17 the right way round)."""

    reachable: frozenset[int]
    sensors: int  # the most that are altered at once
    change: float  # the most for each, as a share of its true value

    def without(self, sensor: int) -> "AttackerCapability":
        """Return the capability with this sensor out of reach."""
        return replace(self, reachable=self.reachable - {sensor})

    def allow(self, forgery: "ForgedReading") -> bool:
        """Tell whether the forgery keeps within these limits."""
        altered = forgery.sensors
        return (
            set(altered) <= self.reachable and len(altered) <= self.sensors and forgery.change <= self.change
        )


@dataclass(frozen=True)
class ForgedReading:
    """Holds the true and the forged value of every sensor."""

    true: Floats
    forged: Floats

    @property
    def sensors(self) -> list[int]:
        """Return the indices of the altered sensors."""
        return np.flatnonzero(self.true != self.forged).tolist()

    @property
    def change(self) -> float:
        """Return the largest change, as a share of its true value. Any change of a zero is infinite."""
        altered = self.sensors
        with np.errstate(divide="ignore"):
            return float(np.abs((self.forged - self.true)[altered] / self.true[altered]).max(initial=0))


@dataclass(frozen=True)
class AttackGoal:
    """Names the label that a true reading is to pass as.

    Without `true`, any reading that passes as the source may be attacked.
    """

    source: int
    target: int
    true: Floats | None = None

    def reached(self, system: System, forgery: ForgedReading) -> bool:
        """Replay the forgery through the real models, and tell whether it reaches the goal."""
        begins_well = self.true is not None or system.passes_as(self.source, forgery.true[None])[0]
        return bool(begins_well and system.passes_as(self.target, forgery.forged[None])[0])
