"""Defines all the ways in which an attacker can change the loop's readings, commands and doses."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Protocol

import numpy as np

from isletguard.core.signals import Floats

if TYPE_CHECKING:
    from isletguard.simulator.loop import Loop


@dataclass(frozen=True)
class Perturbation:
    """The changes that an attack makes to the sensor, the commands and the pump.

    Each field is one number for the whole attack, or one for each of its steps. The defaults do nothing.

    The sensor adds its own noise after gain and offset, so a forged signal is as rough as a true one.
    """

    sensor_gain: Floats | float = 1.0
    sensor_offset_mg_dl: Floats | float = 0.0
    dropped: Floats | float = 0.0  # 1 where the reading never arrives
    delay_min: Floats | float = 0.0  # readings arrive this late
    min_basal_multiple: Floats | float = 0.0  # of the scheduled rate, whatever is commanded
    max_basal_multiple: Floats | float = np.inf
    delivered_share: Floats | float = 1.0  # of basal and bolus alike
    false_bolus_u: Floats | float = 0.0
    false_carbs_g: Floats | float = 0.0
    concealed: Floats | float = 0.0  # 1 where the pump reports what was commanded, not what it did
    # Not 0 where the pump does what an attack indicator names. If it names two, 1 gives more and −1 less.
    breaks_rules: Floats | float = 0.0
    extremes_only: Floats | float = 0.0  # 1 where it breaks them only at very high or very low glucose

    def then(self, later: "Perturbation") -> "Perturbation":
        """Return the changes of two attacks together, of which `later` acts on what this one leaves."""
        limits, breaks = (
            (later.min_basal_multiple, later.max_basal_multiple),
            np.not_equal(later.breaks_rules, 0),
        )
        return Perturbation(
            sensor_gain=self.sensor_gain * later.sensor_gain,
            sensor_offset_mg_dl=self.sensor_offset_mg_dl * later.sensor_gain + later.sensor_offset_mg_dl,
            dropped=np.maximum(self.dropped, later.dropped),
            delay_min=self.delay_min + later.delay_min,
            min_basal_multiple=np.clip(self.min_basal_multiple, *limits),
            max_basal_multiple=np.clip(self.max_basal_multiple, *limits),
            delivered_share=self.delivered_share * later.delivered_share,
            false_bolus_u=self.false_bolus_u + later.false_bolus_u,
            false_carbs_g=self.false_carbs_g + later.false_carbs_g,
            concealed=np.maximum(self.concealed, later.concealed),
            breaks_rules=np.where(breaks, later.breaks_rules, self.breaks_rules),
            extremes_only=np.where(breaks, later.extremes_only, self.extremes_only),
        )


class Attacker(Protocol):
    """Decides at each step, once the sensor has been read, what to do to one person of a loop."""

    def act(self, loop: "Loop", row: int) -> bool:
        """Forge the reading or perturb the present step, and return whether anything was changed."""
        ...


@dataclass(frozen=True)
class Reaction:
    """An attack that is decided step by step. Each start gives a new attacker, so it can be played again."""

    start: Callable[[], Attacker]


# What an attack does: changes that are fixed at its onset, a reaction, or several of these together.
Effect = Perturbation | Reaction | tuple["Effect", ...]

PERTURBATION_FIELDS = tuple(field.name for field in fields(Perturbation))
