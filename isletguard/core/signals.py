"""What a controller can observe of its loop, on a five-minute grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Integers = NDArray[np.integer[Any]]

STEP_MIN = 5
STEPS_PER_HOUR = 60 // STEP_MIN
STEPS_PER_DAY = 24 * STEPS_PER_HOUR
SENSOR_RANGE_MG_DL = (40.0, 400.0)
# The simulator's normal CGM error: a second-order autoregressive drift, with white noise on top.
WANDER = (1.0, -1.3, 0.42)
WANDER_MG_DL, NOISE_MG_DL = 3.0, 1.5
_NOT_GIVEN = np.empty(0)


@dataclass(frozen=True)
class Signals:
    """The CGM, pump and network signals of a loop: arrays of one shape, time last, NaN where unknown.

    Glucose is read at a step's start. Insulin and carbohydrate are the amounts during the step, as the
    pump and the person report them, and the reservoir is read after that insulin has left it.

    Where the sensor said Low or High, glucose is NaN and `out_of_range` is -1 or 1. That channel and the
    finger-sticks may be left out, and are then unknown.
    """

    glucose_mg_dl: Floats
    basal_u: Floats
    bolus_u: Floats
    carbs_g: Floats
    commanded_u: Floats
    reservoir_u: Floats
    refilled: Floats
    sensor_delay_ms: Floats
    command_delay_ms: Floats
    status_delay_ms: Floats
    out_of_range: Floats = field(default_factory=lambda: _NOT_GIVEN)
    meter_mg_dl: Floats = field(default_factory=lambda: _NOT_GIVEN)

    def __post_init__(self) -> None:
        for name in OPTIONAL_CHANNELS:
            if getattr(self, name) is _NOT_GIVEN:
                object.__setattr__(self, name, np.full_like(self.glucose_mg_dl, np.nan))

    @classmethod
    def unknown(cls, *shape: int) -> Self:
        """Return signals of this shape that are all NaN."""
        return cls(*(np.full(shape, np.nan) for _ in CHANNELS))

    @classmethod
    def joined(cls, parts: Sequence[Self], axis: int = -1) -> Self:
        """Concatenate signals, by default in time."""
        return cls(*(np.concatenate([getattr(part, name) for part in parts], axis) for name in CHANNELS))

    def map(self, change: Callable[[Floats], Floats]) -> Self:
        """Apply a function to each signal's array."""
        return type(self)(*(change(getattr(self, name)) for name in CHANNELS))

    def __getitem__(self, index: Any) -> Self:
        return self.map(lambda values: values[index])

    @property
    def steps(self) -> int:
        return self.glucose_mg_dl.shape[-1]

    @property
    def dose_u(self) -> Floats:
        return self.basal_u + self.bolus_u

    @property
    def delays_ms(self) -> tuple[Floats, Floats, Floats]:
        return self.sensor_delay_ms, self.command_delay_ms, self.status_delay_ms

    def usual_delays_ms(self) -> tuple[float, ...]:
        """Return the median of each link's known delays, or NaN where none is known."""
        known = (delays[delays > 0] for delays in self.delays_ms)
        return tuple(float(np.median(delays)) if delays.size else np.nan for delays in known)


CHANNELS = tuple(each.name for each in fields(Signals))
OPTIONAL_CHANNELS = ("out_of_range", "meter_mg_dl")
# The plausible range of each signal. A value outside it cannot be real in that unit.
LIMITS = {
    "glucose_mg_dl": (20, 1000),
    "basal_u": (0, 5),
    "bolus_u": (0, 100),
    "carbs_g": (0, 1000),
    "commanded_u": (0, 105),
    "reservoir_u": (0, 1000),
    "refilled": (0, 1),
    "sensor_delay_ms": (0, 10**8),
    "command_delay_ms": (0, 10**8),
    "status_delay_ms": (0, 10**8),
    "out_of_range": (-1, 1),
    "meter_mg_dl": (10, 1000),
}
