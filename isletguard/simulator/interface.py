"""Defines what a user's own controller or attack is shown at each step, and what it may answer."""

import copy
import inspect
import math
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from isletguard.core.dosing import MEMORY_STEPS, Therapy
from isletguard.core.errors import InputError, PluginError
from isletguard.core.plugins import Plugin
from isletguard.core.signals import LIMITS, STEP_MIN, STEPS_PER_HOUR, Floats, Signals

MAX_BASAL_U_PER_H = LIMITS["basal_u"][1] * STEPS_PER_HOUR
MAX_BOLUS_U = LIMITS["bolus_u"][1]
MAX_MEAL_G = 300


@dataclass(frozen=True, slots=True)
class DeviceObservation:
    """What one person's devices know at the start of a five-minute step.

    The `past_` arrays hold the three hours before this step, oldest first, with NaN where unknown.
    """

    minute: int  # since the simulation's first midnight
    glucose_mg_dl: float  # the sensor's reading, or NaN if it was lost
    carbs_g: float  # announced in this step
    scheduled_u_per_h: float
    carbs_g_per_u: float
    past_glucose_mg_dl: Floats
    past_basal_u_per_h: Floats  # as the pump reported it
    past_bolus_u: Floats

    @property
    def hour(self) -> float:
        """The time of day, from 0 up to 24."""
        return self.minute / 60 % 24


@dataclass(frozen=True, slots=True)
class AttackObservation(DeviceObservation):
    """What an attacker on the devices' links knows, with the attack's own clock and random generator."""

    elapsed_min: int  # since the attack's onset
    rng: np.random.Generator


@dataclass(frozen=True)
class Dose:
    """The insulin that a user's controller asks for in one step."""

    basal_u_per_h: float
    bolus_u: float | None = None  # by default the announced meal's, by the carbohydrate ratio

    def __post_init__(self) -> None:
        check_amount("basal_u_per_h", self.basal_u_per_h, MAX_BASAL_U_PER_H)
        if self.bolus_u is not None:
            check_amount("bolus_u", self.bolus_u, MAX_BOLUS_U)


@dataclass(frozen=True, kw_only=True)
class Tampering:
    """What a user's attack changes in one step. The defaults change nothing."""

    glucose_mg_dl: float | None = None  # the reading that the controller gets, within the sensor's range
    dropped: bool = False  # the controller gets no reading
    carbs_g: float | None = None  # the meal that the controller is told of
    basal_u_per_h: float | None = None  # the rate that the pump runs, whatever is commanded
    extra_bolus_u: float = 0.0
    delivered_share: float = 1.0  # of basal and bolus alike
    concealed: bool = False  # the pump reports what was commanded, not what it did

    def __post_init__(self) -> None:
        # Arithmetic on a lost reading gives NaN, so the loop judges that value, knowing the reading.
        if self.glucose_mg_dl is not None and not _is_nan(self.glucose_mg_dl):
            check_amount("glucose_mg_dl", self.glucose_mg_dl, 10_000, -10_000)
        if self.carbs_g is not None:
            check_amount("carbs_g", self.carbs_g, MAX_MEAL_G)
        if self.basal_u_per_h is not None:
            check_amount("basal_u_per_h", self.basal_u_per_h, MAX_BASAL_U_PER_H)
        check_amount("extra_bolus_u", self.extra_bolus_u, MAX_BOLUS_U)
        check_amount("delivered_share", self.delivered_share, 10)
        for name in ("dropped", "concealed"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} must be True or False, not {value!r:.60}")


def check_amount(name: str, value: Any, maximum: float, minimum: float = 0) -> None:
    """Refuse anything but a number within these limits."""
    if isinstance(value, bool) or not isinstance(value, Real) or not minimum <= float(value) <= maximum:
        shown = f"{value:g}" if isinstance(value, float) else f"{value!r:.60}"
        hint = " (a lost reading is NaN)" if _is_nan(value) else ""
        raise InputError(f"{name} must be a number from {minimum:g} to {maximum:g}, not {shown}{hint}")


def check_count(name: str, value: Any, maximum: int, minimum: int = 1) -> None:
    """Refuse anything but a whole number within these limits."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise InputError(f"{name} must be a whole number from {minimum} to {maximum:,}, not {value!r:.60}")


def _is_nan(value: object) -> bool:
    return isinstance(value, float | np.floating) and math.isnan(value)


def observed(seen: Signals, therapy: Therapy, row: int, step: int, carbs_g: float) -> tuple[Any, ...]:
    """Return the fields of one person's `DeviceObservation` that follow `minute`."""
    past, start = np.full((3, MEMORY_STEPS), np.nan), max(step - MEMORY_STEPS, 0)
    for values, signal in zip(past, (seen.glucose_mg_dl, seen.basal_u, seen.bolus_u), strict=True):
        values[MEMORY_STEPS - (step - start) :] = signal[row, start:step]
    past[1] *= STEPS_PER_HOUR
    now = seen.glucose_mg_dl[row, step], carbs_g, therapy.basal_u[row] * STEPS_PER_HOUR
    return *map(float, now), float(therapy.carbs_g_per_u[row]), *past


def new_instance(plugin: Plugin) -> Any:
    """Return the part for one person: a new instance of a class, or a copy of any other callable."""
    target = plugin.target
    is_class = inspect.isclass(target.func if isinstance(target, partial) else target)
    with plugin.guard():
        return target() if is_class else copy.deepcopy(target)


def fault_at(plugin: Plugin, function: Any, step: int, predicate: str) -> PluginError:
    """Return the error for a wrong answer, with its time and the place of the function's definition."""
    while isinstance(function, partial):
        function = function.func
    code = getattr(function if inspect.isroutine(function) else type(function).__call__, "__code__", None)
    place = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
    return plugin.fault(f"at minute {step * STEP_MIN} {predicate}{place}")
