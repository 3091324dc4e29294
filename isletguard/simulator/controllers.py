"""The controllers that decide a simulated pump's doses, and the protocol that any controller follows."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from isletguard.core import dosing
from isletguard.core.dosing import Therapy
from isletguard.core.signals import Flags, Floats, Integers, Signals
from isletguard.simulator import rules


class DoseCommand(NamedTuple):
    """The insulin that a controller asks for in one step, with one value for each person."""

    basal_u: Floats  # for the five minutes of the step, not for an hour
    bolus_u: Floats
    low_alert: Flags | bool = False  # whether it also warns the person of very low glucose


class Controller(Protocol):
    """Decides the doses of all the people in a loop. The loop asks once for each step, in order."""

    def command(self, seen: Signals, step: int, therapy: Therapy) -> DoseCommand:
        """Return the doses for `step`.

        `seen` is (person, step), and must not be changed. It is valid before `step`, and at `step` for the
        reading, its delay and the announced carbohydrate. In a branch, the rest holds the parent's future.
        """
        ...

    def branch(self, rows: Integers, starts: Integers, before: int) -> "Controller":
        """Return a controller whose person `i` has the state that person `rows[i]` had at step `starts[i]`.

        The branch numbers that step `before`. Using the result must leave this controller unchanged, so only
        a controller without state may return itself.
        """
        ...


class ProportionalController:
    """Doses by the control law of `core.dosing`, and gives a bolus for each announced meal."""

    def command(self, seen: Signals, step: int, therapy: Therapy) -> DoseCommand:
        recent_u = np.full((len(seen.basal_u), dosing.MEMORY_STEPS), np.nan)
        known = min(step, dosing.MEMORY_STEPS)
        recent_u[:, dosing.MEMORY_STEPS - known :] = seen.basal_u[:, step - known : step]
        basal_u = dosing.basal_u(therapy, seen.glucose_mg_dl[:, step], recent_u)
        return DoseCommand(basal_u, dosing.bolus_u(therapy, seen.carbs_g[:, step]))

    def branch(self, rows: Integers, starts: Integers, before: int) -> Self:
        return self


class RuleController:
    """Sets the basal rate and alerts by the behaviour rules, and gives a bolus for each announced meal."""

    def command(self, seen: Signals, step: int, therapy: Therapy) -> DoseCommand:
        situation = rules.situations_at(seen.glucose_mg_dl, step)
        basal_u = therapy.basal_u * rules.BASAL_MULTIPLE[situation]
        return DoseCommand(basal_u, dosing.bolus_u(therapy, seen.carbs_g[:, step]), rules.ALERTS[situation])

    def branch(self, rows: Integers, starts: Integers, before: int) -> Self:
        return self
