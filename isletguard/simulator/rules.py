"""The behaviour rules of an insulin pump, and the indicators of attack (Al-Hamadi et al., Tables 2 and 3).

Both tables have a row for each of 15 situations: five levels of glucose by three trends. The paper gives no
amounts. Here an action sets the basal rate to a multiple of the scheduled one.
"""

from dataclasses import dataclass
from enum import Enum, IntEnum

import numpy as np

from isletguard.core.signals import SENSOR_RANGE_MG_DL, STEPS_PER_HOUR, Flags, Floats, Integers

SLOPE_STEPS = STEPS_PER_HOUR
NO_READING = -1
_LEVELS_FROM_MG_DL = (252, 162, 72, 36)  # 14, 9, 4 and 2 mmol/L
_STEADY_MG_DL = 18
_CONSTANT_WITHIN = 0.1  # of the scheduled rate


class Level(IntEnum):
    """The paper's five levels of glucose."""

    VERY_HIGH, HIGH, MEDIUM, LOW, VERY_LOW = range(5)


class Trend(IntEnum):
    """The direction of glucose over the last hour."""

    RISING, FALLING, STEADY = range(3)


class DosingAction(float, Enum):
    """A change to the basal rate, whose value is the multiple of the scheduled rate."""

    INCREASE, CONSTANT, DECREASE, SHUT_OFF = 2.0, 1.0, 0.5, 0.0


@dataclass(frozen=True)
class Rule:
    """What a good pump does in one situation."""

    level: Level
    trend: Trend
    action: DosingAction
    alert: bool = False


@dataclass(frozen=True)
class Indicator:
    """What shows an attack in one situation."""

    level: Level
    trend: Trend
    actions: tuple[DosingAction, ...]  # any one of them
    no_alert: bool = False


_UP, _DOWN, _EITHER = (
    (DosingAction.INCREASE,),
    (DosingAction.DECREASE,),
    (DosingAction.INCREASE, DosingAction.DECREASE),
)

# BR-1 to BR-15
RULES = (
    Rule(Level.VERY_HIGH, Trend.RISING, DosingAction.INCREASE),
    Rule(Level.VERY_HIGH, Trend.FALLING, DosingAction.CONSTANT),
    Rule(Level.VERY_HIGH, Trend.STEADY, DosingAction.INCREASE),
    Rule(Level.HIGH, Trend.RISING, DosingAction.INCREASE),
    Rule(Level.HIGH, Trend.FALLING, DosingAction.CONSTANT),
    Rule(Level.HIGH, Trend.STEADY, DosingAction.CONSTANT),
    Rule(Level.MEDIUM, Trend.RISING, DosingAction.CONSTANT),
    Rule(Level.MEDIUM, Trend.FALLING, DosingAction.DECREASE),
    Rule(Level.MEDIUM, Trend.STEADY, DosingAction.DECREASE),
    Rule(Level.LOW, Trend.RISING, DosingAction.SHUT_OFF),
    Rule(Level.LOW, Trend.FALLING, DosingAction.SHUT_OFF),
    Rule(Level.LOW, Trend.STEADY, DosingAction.SHUT_OFF),
    Rule(Level.VERY_LOW, Trend.RISING, DosingAction.SHUT_OFF, alert=True),
    Rule(Level.VERY_LOW, Trend.FALLING, DosingAction.SHUT_OFF, alert=True),
    Rule(Level.VERY_LOW, Trend.STEADY, DosingAction.SHUT_OFF, alert=True),
)
# ABI-1 to ABI-15
INDICATORS = (
    Indicator(Level.VERY_HIGH, Trend.RISING, _DOWN),
    Indicator(Level.VERY_HIGH, Trend.FALLING, _EITHER),
    Indicator(Level.VERY_HIGH, Trend.STEADY, _DOWN),
    Indicator(Level.HIGH, Trend.RISING, _DOWN),
    Indicator(Level.HIGH, Trend.FALLING, _EITHER),
    Indicator(Level.HIGH, Trend.STEADY, _EITHER),
    Indicator(Level.MEDIUM, Trend.RISING, _EITHER),
    Indicator(Level.MEDIUM, Trend.FALLING, _UP),
    Indicator(Level.MEDIUM, Trend.STEADY, _UP),
    Indicator(Level.LOW, Trend.RISING, _UP),
    Indicator(Level.LOW, Trend.FALLING, _UP),
    Indicator(Level.LOW, Trend.STEADY, _UP),
    Indicator(Level.VERY_LOW, Trend.RISING, _UP, no_alert=True),
    Indicator(Level.VERY_LOW, Trend.FALLING, _UP, no_alert=True),
    Indicator(Level.VERY_LOW, Trend.STEADY, _UP, no_alert=True),
)

# Indexed by situation. The last entry is for NO_READING: the scheduled rate, and nothing to break.
BASAL_MULTIPLE = np.array([*(rule.action.value for rule in RULES), 1.0])
ALERTS = np.array([*(rule.alert for rule in RULES), False])
SILENCED = np.array([*(each.no_alert for each in INDICATORS), False])
EXTREME = np.array([*(each.level in (Level.VERY_HIGH, Level.VERY_LOW) for each in INDICATORS), False])
_MORE_IS_WRONG = np.array([*(DosingAction.INCREASE in each.actions for each in INDICATORS), False])
_LESS_IS_WRONG = np.array([*(DosingAction.DECREASE in each.actions for each in INDICATORS), False])


def situations(glucose_mg_dl: Floats, hour_ago_mg_dl: Floats) -> Integers:
    """Return the row of both tables that applies, from 0, or NO_READING.

    An unknown trend counts as steady. Sensors read nothing under 40 mg/dL, so their lowest reading stands for
    very low.
    """
    level = np.digitize(glucose_mg_dl, _LEVELS_FROM_MG_DL)
    level = np.where(glucose_mg_dl <= SENSOR_RANGE_MG_DL[0], Level.VERY_LOW, level)
    slope = glucose_mg_dl - hour_ago_mg_dl
    trend = np.select(
        [slope > _STEADY_MG_DL, slope < -_STEADY_MG_DL], [Trend.RISING, Trend.FALLING], Trend.STEADY
    )
    return np.where(np.isnan(glucose_mg_dl), NO_READING, level * len(Trend) + trend)


def situations_at(glucose_mg_dl: Floats, step: int) -> Integers:
    """Return each person's situation at a step of (person, step) readings.

    In the first hour, the trend is taken from the first reading.
    """
    return situations(glucose_mg_dl[:, step], glucose_mg_dl[:, max(step - SLOPE_STEPS, 0)])


def attack_multiple(situation: Integers, prefers_more: Flags) -> Floats:
    """Return the multiple of scheduled basal that each situation's indicator names.

    `prefers_more` decides where it names two.
    """
    more = _MORE_IS_WRONG[situation] & (prefers_more | ~_LESS_IS_WRONG[situation])
    return np.where(more, DosingAction.INCREASE.value, DosingAction.DECREASE.value)


def indicated(situation: Integers, basal_multiple: Floats) -> Flags:
    """Return whether each situation's attack indicator holds.

    Traces record no alerts, so the insulin alone decides.
    """
    more, less = basal_multiple > 1 + _CONSTANT_WITHIN, basal_multiple < 1 - _CONSTANT_WITHIN
    return (more & _MORE_IS_WRONG[situation]) | (less & _LESS_IS_WRONG[situation])
