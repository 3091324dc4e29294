"""The countermeasures that can be switched on by name. They exist only in the simulator."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from isletguard.analyses.guard.fallback import Fallback
from isletguard.analyses.guard.guarded_loop import Countermeasure, GuardedLoop
from isletguard.analyses.guard.harm import sensor_alarms
from isletguard.core.signals import STEP_MIN, STEPS_PER_DAY, STEPS_PER_HOUR, Flags, Floats
from isletguard.simulator.controllers import Controller
from isletguard.simulator.envelope import EnvelopedController, EnvelopeLimits
from isletguard.simulator.loop import RESCUE_BELOW_MG_DL

_BEDTIME_STEP = 22 * STEPS_PER_HOUR


@dataclass(frozen=True)
class FingerSticks(Countermeasure):
    """Asks for a finger-stick where the detector doubts the sensor, as a monitor does."""

    def wants_stick(self, guarded: GuardedLoop) -> Flags:
        return guarded.doubts[:, guarded.step] > 0


@dataclass(frozen=True)
class Envelope(Countermeasure):
    """Limits basal insulin, and asks for the finger-stick that lifts the limit when readings stay high."""

    limits: EnvelopeLimits = field(default_factory=EnvelopeLimits)
    ask_above_mg_dl: float = 135
    ask_after_min: int = 450

    def controller(self, inner: Controller) -> Controller:
        return EnvelopedController(inner, self.limits)

    def wants_stick(self, guarded: GuardedLoop) -> Flags:
        seen = guarded.loop.seen
        high = _stays(guarded, lambda mg_dl: mg_dl - self.ask_above_mg_dl, self.ask_after_min)
        high[high] = ~self.limits.is_lifted(seen[high], guarded.step + 1)
        return high


@dataclass(frozen=True)
class HighCheck(Countermeasure):
    """Asks for a finger-stick in place of an alert, where the reading is high and the score only just flags.

    The detector has not trained under the envelope, and mistakes the highs that it leaves for attacks.
    """

    above_mg_dl: float = 140
    margin: float = 2.0  # logits above the threshold

    def withholds(self, guarded: GuardedLoop) -> Flags:
        score, reading = guarded.scores[:, guarded.step], guarded.loop.seen.glucose_mg_dl[:, guarded.step]
        return (score > 0) & (score < self.margin) & (reading > self.above_mg_dl)

    def wants_stick(self, guarded: GuardedLoop) -> Flags:
        return self.withholds(guarded)


@dataclass(frozen=True)
class LowAlert(Countermeasure):
    """Alerts at a score just under the threshold, if the readings' trend leads to a low in half an hour."""

    below_mg_dl: float = 80
    margin: float = 0.75  # logits under the threshold

    def flags(self, guarded: GuardedLoop) -> Flags:
        first, last = guarded.recent(guarded.loop.seen.glucose_mg_dl, 15 // STEP_MIN + 1)[:, [0, -1]].T
        falling: Flags = last + 2 * (last - first) < self.below_mg_dl
        return falling & (guarded.scores[:, guarded.step] > -self.margin)


@dataclass(frozen=True)
class LowCheck(Countermeasure):
    """Asks for a finger-stick when readings stay low although they have been treated."""

    after_min: int = 60

    def wants_stick(self, guarded: GuardedLoop) -> Flags:
        return _stays(guarded, lambda mg_dl: RESCUE_BELOW_MG_DL - mg_dl, self.after_min)


@dataclass(frozen=True)
class HighAlert(Countermeasure):
    """Alerts when readings stay very high although insulin is being given, as when the pump fails."""

    above_mg_dl: float = 300
    after_min: int = 90

    def flags(self, guarded: GuardedLoop) -> Flags:
        return _stays(guarded, lambda mg_dl: mg_dl - self.above_mg_dl, self.after_min)


@dataclass(frozen=True)
class DeliveryCount(Countermeasure):
    """Alerts when an independent flow sensor, which pumps lack, disagrees with the pump's report."""

    error: float = 0.05  # one standard deviation, as a share of each step's dose
    tolerance: float = 0.2  # likewise a share
    least_basal_min: float = 2.5  # of scheduled basal: what must be unexplained within a quarter of an hour

    def flags(self, guarded: GuardedLoop) -> Flags:
        loop = guarded.loop
        delivered_u, basal_u, bolus_u, draws = (
            guarded.recent(each, 15 // STEP_MIN)
            for each in (loop.delivered_u, loop.seen.basal_u, loop.seen.bolus_u, guarded.draws("flow", 1))
        )
        counted_u, reported_u = delivered_u * (1 + self.error * ndtri(draws)), basal_u + bolus_u
        unexplained_u = np.maximum(np.abs(counted_u - reported_u) - self.tolerance * reported_u, 0).sum(
            axis=1
        )
        flagged: Flags = unexplained_u > self.least_basal_min / STEP_MIN * loop.therapy.basal_u
        return flagged


@dataclass(frozen=True)
class MealNotice(Countermeasure):
    """Has the pump announce every meal bolus, so that one which the person did not enter is an alert."""

    def flags(self, guarded: GuardedLoop) -> Flags:
        loop, step = guarded.loop, guarded.step
        return loop.seen.carbs_g[:, step] > loop.disturbances.announced_g[:, step]


@dataclass(frozen=True)
class RandomSticks(Countermeasure):
    """Asks for finger-sticks at random times."""

    per_day: float = 0.3

    def wants_stick(self, guarded: GuardedLoop) -> Flags:
        return guarded.draws("random sticks", 1)[:, guarded.step] < self.per_day / STEPS_PER_DAY


@dataclass(frozen=True)
class BedtimeSticks(Countermeasure):
    """Asks for a finger-stick at 22:00 on every few days."""

    every_days: int = 3

    def wants_stick(self, guarded: GuardedLoop) -> Flags:
        due: Flags = guarded.clock[:, guarded.step] % (self.every_days * STEPS_PER_DAY) == _BEDTIME_STEP
        return due


@dataclass(frozen=True)
class SensorAlarms(Countermeasure):
    """Takes the sensor's own low and high alarms for alerts."""

    def flags(self, guarded: GuardedLoop) -> Flags:
        low, high = sensor_alarms(guarded.recent(guarded.loop.seen.glucose_mg_dl, 30 // STEP_MIN))
        return low[:, -1] | high[:, -1]


@dataclass(frozen=True)
class AlertAtOnset(Countermeasure):
    """Alerts at an attack's first step and at no other, which no detector can."""

    def flags(self, guarded: GuardedLoop) -> bool:
        return guarded.step == guarded.onset


def _stays(guarded: GuardedLoop, excess: Callable[[Floats], Floats], minutes: int) -> Flags:
    """Return whose readings, of which half must be there, have all had a positive excess for this long."""
    steps = minutes // STEP_MIN
    beyond = excess(guarded.recent(guarded.loop.seen.glucose_mg_dl, steps))
    staying = beyond[:, -1] > 0
    beyond = beyond[staying]
    staying[staying] = ~(beyond <= 0).any(axis=1) & (np.count_nonzero(beyond > 0, axis=1) > steps / 2)
    return staying


COUNTERMEASURES: dict[str, Countermeasure] = {
    "fallback": Fallback(),
    "finger-sticks": FingerSticks(),
    "envelope": Envelope(),
    "low-check": LowCheck(),
    "high-check": HighCheck(),
    "low-alert": LowAlert(),
    "high-alert": HighAlert(),
    "delivery-count": DeliveryCount(),
    "meal-notice": MealNotice(),
    "random-sticks": RandomSticks(),
    "bedtime-sticks": BedtimeSticks(),
    "sensor-alarms": SensorAlarms(),
}
# These need nothing of a detector but its flags.
FOR_ANY_DETECTOR = ("fallback", "envelope", "low-check")
DEFAULT = (*FOR_ANY_DETECTOR, "finger-sticks", "high-check", "low-alert")
