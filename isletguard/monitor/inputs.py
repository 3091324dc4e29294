"""Checks the arguments of a monitor's step, and places their time on its five-minute grid."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd

from isletguard.core.errors import InputError
from isletguard.core.signals import CHANNELS, LIMITS, Floats
from isletguard.core.values import Value
from isletguard.records.traces import METER, STEP_S

_SIDES = {"low": -1.0, "high": 1.0, "": math.nan}
_AMOUNTS = [CHANNELS.index(name) for name in ("basal_u", "bolus_u", "carbs_g", "commanded_u")]
_EVENTS = [CHANNELS.index(name) for name in ("refilled", METER)]


def checked_values(readings: Mapping[str, object]) -> Floats:
    """Return one step's values in the order of CHANNELS, refusing wrong types and impossible values."""
    values = {name: checked_number(name, readings[name], LIMITS[name]) for name in CHANNELS}
    if abs(side := values["out_of_range"]) < 1:
        if side:
            raise InputError(f'out_of_range {side:g} is neither "low" nor "high"')
        values["out_of_range"] = math.nan
    if not math.isnan(values["out_of_range"] + values["glucose_mg_dl"]):
        raise InputError("out_of_range stands beside a value; leave glucose_mg_dl out there")
    return np.array(list(values.values()))


def checked_number(name: str, value: object, limits: tuple[float, float]) -> float:
    """Return a signal's value, or NaN if it is unknown."""
    if type(value) is float and not (value < limits[0] or value > limits[1]):
        return value
    if value is None or value is pd.NA:
        return math.nan
    if name == "out_of_range" and isinstance(value, str):
        if value.lower() not in _SIDES:
            raise InputError(f'out_of_range {value[:40]!r} is neither "low" nor "high"')
        return _SIDES[value.lower()]
    if name == "refilled" and isinstance(value, bool | np.bool_):
        return float(value)
    if isinstance(value, bool) or not isinstance(value, float | Real | Decimal):
        raise InputError(f"{name} is a {type(value).__name__}, and must be a number or None")
    try:
        number = float(value)
    except (OverflowError, ValueError):
        number = math.inf
    if number < limits[0] or number > limits[1]:
        unit = "; multiply mmol/L by 18" if name.endswith("mg_dl") and 0 < number < limits[0] else ""
        raise InputError(f"{name} {number:g} is not between {limits[0]:g} and {limits[1]:g}{unit}")
    return number


def carried_over(carried: Floats, values: Floats) -> Floats:
    """Return `values` with the amounts and events of `carried` added to them."""
    joined = values.copy()
    both = carried[_AMOUNTS] + values[_AMOUNTS]
    joined[_AMOUNTS] = np.where(np.isnan(both), np.fmax(carried, values)[_AMOUNTS], both)
    joined[_EVENTS] = np.fmax(carried, values)[_EVENTS]
    return joined


class Moment(Value):
    """A time in seconds since 1970: in UTC if `zoned`, and otherwise as the local clock shows it."""

    seconds: float
    zoned: bool

    @classmethod
    def of(cls, time: object) -> Self:
        """Read a datetime or ISO 8601 text."""
        if isinstance(time, np.datetime64):
            time = pd.Timestamp(time)
        if isinstance(time, str):
            with suppress(ValueError):
                time = datetime.fromisoformat(time.strip())
        if isinstance(time, str) or time is pd.NaT:
            raise InputError(f"`time=` {str(time)[:40]!r} is not a time such as 2026-01-02T12:00:00+01:00")
        if not isinstance(time, datetime):
            raise InputError(f"`time=` is a {type(time).__name__}, and must be a datetime or ISO 8601 text")
        zoned = time.utcoffset() is not None
        return cls(seconds=(time if zoned else time.replace(tzinfo=UTC)).timestamp(), zoned=zoned)

    def step_from(self, origin: Self) -> int:
        """Return the nearest step of the grid that starts at `origin`, as for the rows of a trace."""
        if self.zoned != origin.zoned:
            raise InputError("`time=` must have a UTC offset in every step, or in none")
        return math.floor((self.seconds - origin.seconds) / STEP_S + 0.5)
