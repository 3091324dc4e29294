"""Configures the drift experiment: whose stream it simulates, for how long, and what changes in it."""

import math
from typing import Self

from isletguard.core.errors import InputError
from isletguard.core.signals import STEPS_PER_DAY
from isletguard.core.values import Value
from isletguard.simulator.attacks import KINDS
from isletguard.simulator.patients import cohort

# The classifiers are trained on these: three that show at once, and two that creep in.
KNOWN_ATTACKS = ("bias_up", "drift_up", "dropped", "overdose", "stop_concealed")
PHASES = ("steady", "new_attack", "new_physiology")


class DriftConfig(Value):
    """Describes a stream of three equal phases: steady, with the new attack, and with both changes."""

    seed: int = 0
    patient: str = "adult#007"
    phase_days: int = 15
    attacks_per_day: int = 2
    new_attack: str | None = "spikes"
    sensitivity: float = 0.5  # insulin sensitivity in the last phase, as a multiple of the usual

    @classmethod
    def parse(cls, **settings: object) -> Self:
        """Check a user's settings, and return them in their usual spelling.

        The patient must exist. `new_attack` must be none of KNOWN_ATTACKS, and may be "none".
        """
        if isinstance(sensitivity := settings.get("sensitivity"), float) and math.isnan(sensitivity):
            raise InputError("`sensitivity=` must be a number")
        config = cls.model_validate(settings)
        cohort([config.patient])  # refuses an unknown name
        kind = str(config.new_attack).lower().replace("-", "_")
        new = [each for each in (*KINDS, "none") if each not in KNOWN_ATTACKS]
        if kind not in new:
            raise InputError(
                f"{config.new_attack!r} is no attack that the classifiers have yet to meet; "
                f"use {', '.join(new)}"
            )
        return config.model_copy(
            update={"patient": config.patient.lower(), "new_attack": None if kind == "none" else kind}
        )

    @property
    def days(self) -> int:
        return len(PHASES) * self.phase_days

    @property
    def rows(self) -> int:
        return self.days * STEPS_PER_DAY

    @property
    def attack_row(self) -> int:
        return self.phase_days * STEPS_PER_DAY

    @property
    def physiology_row(self) -> int:
        return 2 * self.attack_row

    @property
    def changes(self) -> dict[str, range]:
        """Return, for each change that does happen, the rows of the phase that it opens."""
        happens = (self.new_attack is not None, self.sensitivity != 1)
        starts = (self.attack_row, self.physiology_row)
        return {
            phase: range(start, start + self.attack_row)
            for phase, start, happened in zip(PHASES[1:], starts, happens, strict=True)
            if happened
        }

    def without_attacks(self) -> "DriftConfig":
        """Return the same stream with no attacks, in which only the physiology changes."""
        return self.model_copy(update={"attacks_per_day": 0, "new_attack": None})
