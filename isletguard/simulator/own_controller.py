"""Makes a `Controller` of a user's own, which is written for one person or for a whole loop."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from isletguard.core import dosing
from isletguard.core.dosing import Therapy
from isletguard.core.errors import InputError
from isletguard.core.plugins import Plugin
from isletguard.core.signals import LIMITS, STEP_MIN, STEPS_PER_HOUR, Integers, Signals
from isletguard.simulator.controllers import Controller, DoseCommand
from isletguard.simulator.interface import DeviceObservation, Dose, fault_at, new_instance, observed

_CHECKPOINT_STEPS = 4 * STEPS_PER_HOUR


def own_controller(plugin: Plugin) -> Controller:
    """Return a new controller that doses by the user's part, and reports its faults."""
    part = new_instance(plugin)
    if hasattr(part, "command") and hasattr(part, "branch"):
        return _CheckedController(plugin, part)
    if not callable(part):
        raise plugin.fault("must be a function of one observation, or a class with such a __call__")
    return _PerPersonController(plugin)


class _PerPersonController:
    """Gives each person an instance of the user's part.

    A branch takes a copy from the last checkpoint, and shows it the steps since then again. If it then doses
    differently, its state lies where no copy reaches, and branches would be wrong.
    """

    def __init__(
        self, plugin: Plugin, parts: list[Any] | None = None, steps_before: Integers | None = None
    ) -> None:
        self._plugin, self._parts = plugin, parts or []
        self._steps_before = [] if steps_before is None else steps_before.tolist()  # since the first midnight
        self._checkpoints: dict[int, list[Any]] = {}

    def command(self, seen: Signals, step: int, therapy: Therapy) -> DoseCommand:
        if not self._parts:
            self._parts = [new_instance(self._plugin) for _ in therapy.basal_u]
            self._steps_before = [0] * len(self._parts)
        if not self._checkpoints:
            self._seen, self._therapy, self._first_step = seen, therapy, step
            self._doses_u = np.full((*seen.basal_u.shape, 2), np.nan)
        if (step - self._first_step) % _CHECKPOINT_STEPS == 0:
            self._checkpoints[step] = self._copy(self._parts)
        self._doses_u[:, step] = [self._ask(part, row, step) for row, part in enumerate(self._parts)]
        return DoseCommand(*self._doses_u[:, step].T)

    def branch(self, rows: Integers, starts: Integers, before: int) -> "_PerPersonController":
        parts = [self._as_at(row, start) for row, start in zip(rows.tolist(), starts.tolist(), strict=True)]
        return _PerPersonController(self._plugin, parts, np.array(self._steps_before)[rows] + starts - before)

    def _as_at(self, row: int, start: int) -> Any:
        first = min(start - (start - self._first_step) % _CHECKPOINT_STEPS, next(reversed(self._checkpoints)))
        part = self._copy(self._checkpoints[first][row])
        for step in range(first, start):
            if not np.allclose(self._ask(part, row, step), self._doses_u[row, step], 0, 1e-6):
                raise fault_at(
                    self._plugin,
                    part,
                    self._steps_before[row] + step,
                    "dosed differently when shown the same steps again; keep its state and any random "
                    "generator in the attributes of a class, not in a global or a closure",
                )
        return part

    def _copy(self, parts: Any) -> Any:
        with self._plugin.guard():
            return copy.deepcopy(parts)

    def _ask(self, part: Any, row: int, step: int) -> tuple[float, float]:
        """Return the basal and the bolus of one person's step, in units."""
        since_midnight, carbs_g = self._steps_before[row] + step, self._seen.carbs_g[row, step]
        now = DeviceObservation(
            since_midnight * STEP_MIN, *observed(self._seen, self._therapy, row, step, carbs_g)
        )
        with self._plugin.guard():
            answer = part(now)
        try:
            dose = answer if isinstance(answer, Dose) else Dose(answer)
        except InputError as error:
            wrong = f"returned no usable rate: {error}"
            raise fault_at(self._plugin, part, since_midnight, wrong) from None
        meal_u = dosing.bolus_u(
            Therapy(self._therapy.basal_u[row], self._therapy.carbs_g_per_u[row]), carbs_g
        )
        return dose.basal_u_per_h / STEPS_PER_HOUR, float(meal_u if dose.bolus_u is None else dose.bolus_u)


@dataclass(frozen=True)
class _CheckedController:
    """Checks the doses of a user's part that follows the `Controller` protocol itself."""

    plugin: Plugin
    part: Controller

    def command(self, seen: Signals, step: int, therapy: Therapy) -> DoseCommand:
        with self.plugin.guard():
            command = self.part.command(seen, step, therapy)
        if not isinstance(command, DoseCommand):
            raise fault_at(self.plugin, self.part.command, step, "returned no DoseCommand")
        for name in ("basal_u", "bolus_u"):
            doses_u, maximum = np.asarray(getattr(command, name)), LIMITS[name][1]
            is_numbers = doses_u.dtype.kind in "fiu" and doses_u.shape == therapy.basal_u.shape
            if not is_numbers or not np.all((doses_u >= 0) & (doses_u <= maximum)):
                wrong = f"did not return {name} from 0 to {maximum} for each person"
                raise fault_at(self.plugin, self.part.command, step, wrong)
        return command

    def branch(self, rows: Integers, starts: Integers, before: int) -> "_CheckedController":
        with self.plugin.guard():
            return _CheckedController(self.plugin, self.part.branch(rows, starts, before))
