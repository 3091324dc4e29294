"""Compares finger-sticks with the sensor, and says when one should be repeated.

Arrays have time last, and one row or many. A step's result depends on no later step, and on at most
LEAD_STEPS earlier ones.
"""

from typing import NamedTuple

import numpy as np

from isletguard.core.signals import SENSOR_RANGE_MG_DL, STEP_MIN, Flags, Floats
from isletguard.monitor.sensor import steps_since, steps_since_before, value_ago
from isletguard.records.cells import MG_DL_PER_MMOL_L

# Meters show glucose from 20 to 600 mg/dL, or up to 33.3 mmol/L.
LEAST_SHOWN_MG_DL, MOST_SHOWN_MMOL_L = 20, 33.3
# A difference is ln((sensor + 20) / (meter + 20)). The offset allows for both devices' error at low glucose.
_OFFSET_MG_DL = 20
_AGREEING = 0.20  # about twice the spread between a sensor and a meter at the limit of ISO 15197
_CONFIRMED, _SETTLED = 0.24, 0.16  # for the mean of two differences
_GROSS_MG_DL, _GROSS_SHARE = 45, 0.4  # a single finger-stick that is off by both needs no second
# A sensor lags blood by about six minutes, so its reading is carried forward along its trend.
_LAG_STEPS, _TREND_STEPS, _OLDEST_READING_STEPS = 1.2, 3, 3
# A finger-stick repeats one of the last 30 minutes, and can confirm one of the last 75.
_REPEAT_STEPS, _CONFIRM_STEPS = 30 // STEP_MIN, 75 // STEP_MIN
_RECHECK_STEPS, _CONTRADICTED_STEPS, _TRUSTED_STEPS = 40 // STEP_MIN, 60 // STEP_MIN, 90 // STEP_MIN
LEAD_STEPS = _TRUSTED_STEPS + _CONFIRM_STEPS + _OLDEST_READING_STEPS + _TREND_STEPS


class MeterComparison:
    """Holds, for each step, what the finger-sticks so far say of the sensor."""

    def __init__(self, sensor_mg_dl: Floats, meter_mg_dl: Floats) -> None:
        """Compare them. A sensor's Low and High are readings at its limits."""
        age = steps_since(~np.isnan(sensor_mg_dl))
        read_mg_dl = np.where(age > _OLDEST_READING_STEPS, np.nan, value_ago(sensor_mg_dl, age))
        slope = np.nan_to_num(read_mg_dl - value_ago(sensor_mg_dl, age + _TREND_STEPS)) / _TREND_STEPS
        now_mg_dl = np.maximum(read_mg_dl + slope * (age + _LAG_STEPS), SENSOR_RANGE_MG_DL[0])

        def off_from(mg_dl: Floats) -> Floats:
            # Beyond its limit a sensor says only that glucose is beyond it.
            low, high = SENSOR_RANGE_MG_DL
            beyond = ((read_mg_dl == low) & (mg_dl < low)) | ((read_mg_dl == high) & (mg_dl > high))
            return np.where(beyond, 0, np.log((now_mg_dl + _OFFSET_MG_DL) / (mg_dl + _OFFSET_MG_DL)))

        # No meter shows so little, and the number fits the sensor in the other unit.
        self.in_mmol_l: Flags = (meter_mg_dl < LEAST_SHOWN_MG_DL) & (
            np.abs(off_from(MG_DL_PER_MMOL_L * meter_mg_dl)) <= _AGREEING
        )
        difference = np.where(self.in_mmol_l, np.nan, off_from(meter_mg_dl))
        self.compared: Flags = ~np.isnan(difference)
        self.agrees: Flags = np.abs(difference) <= _AGREEING
        differs = self.compared & ~self.agrees

        self.age, self.spacing = steps_since(self.compared), steps_since_before(self.compared)
        before = np.where(self.spacing > _CONFIRM_STEPS, np.nan, value_ago(difference, self.spacing))
        differed, mean = np.abs(before) > _AGREEING, np.abs(difference + before) / 2
        self.repeats: Flags = self.compared & differed & (self.spacing <= _REPEAT_STEPS)
        self.confirms: Flags = differs & differed & (difference * before > 0) & (mean > _CONFIRMED)
        gross = differs & (
            np.abs(meter_mg_dl - now_mg_dl) > np.maximum(_GROSS_MG_DL, _GROSS_SHARE * meter_mg_dl)
        )
        # The finding stands for an hour, unless a later finger-stick agrees with the sensor.
        self.contradiction_age = steps_since(self.confirms | gross)
        self.contradicted: Flags = self.contradiction_age < np.minimum(
            _CONTRADICTED_STEPS, steps_since(self.agrees)
        )

        unsettled = ~self.confirms & (differs | (self.repeats & (mean > _SETTLED)))
        self.needs_repeat: Flags = (differs & ~self.confirms & ~self.repeats) | self.in_mmol_l
        # At the first reading once it is due, since there is nothing to compare it with before.
        first_reading = (age == 0) & (self.age - steps_since_before(age == 0) < _RECHECK_STEPS)
        due = first_reading & (self.age >= _RECHECK_STEPS) & (self.age < _TRUSTED_STEPS)
        self.needs_recheck: Flags = due & (value_ago(1.0 * unsettled, self.age) == 1)


class MeterStatus(NamedTuple):
    """What each person's finger-sticks say at one step."""

    compared: Flags  # this step has one, and a reading to compare it with
    agrees: Flags
    contradicted: Flags  # the sensor has been shown wrong
    unsettled: Flags  # another is needed now
    is_recent: Flags  # the last one is too recent for a new doubt to need another

    @classmethod
    def of(cls, sensor_mg_dl: Floats, meter_mg_dl: Floats) -> "MeterStatus":
        """Return the status at the last step of these arrays (person, step)."""
        status = np.zeros((len(cls._fields), len(meter_mg_dl)), bool)
        if (rows := ~np.isnan(meter_mg_dl[:, -_TRUSTED_STEPS:]).all(axis=-1)).any():
            found = MeterComparison(*(each[rows, -LEAD_STEPS - 1 :] for each in (sensor_mg_dl, meter_mg_dl)))
            unsettled, is_recent = found.needs_repeat | found.needs_recheck, found.age < _TRUSTED_STEPS
            fields = found.compared, found.agrees, found.contradicted, unsettled, is_recent
            status[:, rows] = [each[:, -1] for each in fields]
        return cls(*status)
