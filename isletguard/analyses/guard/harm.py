"""Defines the harm that an attack causes: the difference from the same hours without it.

Arrays are (window, step). The risk is that of Kovatchev et al. (1997), with its low and high parts summed.
"""

import numpy as np
import pandas as pd

from isletguard.analyses.evaluate.cases import HAZARD_MG_DL
from isletguard.core.signals import STEP_MIN, STEPS_PER_HOUR, Flags, Floats
from isletguard.fl.windows import earlier, trailing

RANGE_MG_DL = (70.0, 180.0)
WINDOW_STEPS = 8 * STEPS_PER_HOUR  # from an attack's onset
SLOW_KINDS = ("drift_up", "drift_down", "held", "replay")
_RISK_SCALE_MG_DL = (20, 600)
# A sensor's usual alarms: low, high, and a fall that would reach 55 within 20 minutes.
_ALARM_MG_DL, _URGENT_MG_DL, _URGENT_STEPS, _TREND_STEPS = (70, 250), 55, 20 // STEP_MIN, 3
_HALF_HOUR = 30 // STEP_MIN


def sensor_alarms(glucose_mg_dl: Floats) -> tuple[Flags, Flags]:
    """Return where a sensor's own low alarms and high alarms sound."""
    slope = (glucose_mg_dl - earlier(glucose_mg_dl, _TREND_STEPS)) / _TREND_STEPS
    falling = glucose_mg_dl + slope * _URGENT_STEPS <= _URGENT_MG_DL
    return (glucose_mg_dl < _ALARM_MG_DL[0]) | falling, glucose_mg_dl > _ALARM_MG_DL[1]


def risk(blood_mg_dl: Floats) -> Floats:
    """Return the risk of each value, from 0 at 112.5 mg/dL to 100 at 20 and at 600."""
    return 10 * (1.509 * (np.log(np.clip(blood_mg_dl, *_RISK_SCALE_MG_DL)) ** 1.084 - 5.381)) ** 2


def beyond_limits(blood_mg_dl: Floats) -> tuple[Flags, Flags]:
    """Return where glucose is hazardously low, and where hazardously high."""
    return blood_mg_dl < HAZARD_MG_DL[0], blood_mg_dl > HAZARD_MG_DL[1]


def harm_of(blood_mg_dl: Floats, unattacked_mg_dl: Floats, glucose_mg_dl: Floats) -> pd.DataFrame:
    """Return each window's harm, from its blood glucose with and without the attack, and its readings.

    A hazard is caused if glucose passes a limit that it does not pass without the attack. It is silent if
    it lasts half an hour in all without the sensor's matching alarm in the half hour before.
    """
    beyond, anyway = np.array(beyond_limits(blood_mg_dl)), np.array(beyond_limits(unattacked_mg_dl))
    caused = np.asarray(beyond.any(axis=-1) & ~anyway.any(axis=-1))
    warned = (trailing(1.0 * np.array(sensor_alarms(glucose_mg_dl)), _HALF_HOUR + 1) == 1).any(axis=-1)
    added_min = STEP_MIN * (beyond.sum(axis=-1) - anyway.sum(axis=-1))
    return pd.DataFrame(
        {
            "low": beyond[0].any(axis=-1),
            "high": beyond[1].any(axis=-1),
            "hazardous": beyond.any(axis=(0, -1)),
            "caused": caused.any(axis=0),
            "caused_low": caused[0],
            "caused_high": caused[1],
            "silent": (caused & ((beyond & ~warned).sum(axis=-1) >= _HALF_HOUR)).any(axis=0),
            "added_low_min": added_min[0],
            "added_high_min": added_min[1],
            "added_risk": (risk(blood_mg_dl) - risk(unattacked_mg_dl)).mean(axis=-1),
        }
    )
