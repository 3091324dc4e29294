"""Defines all the ways in which an attacker can change the loop's readings, commands and doses."""

from dataclasses import dataclass, fields

import numpy as np

from isletguard.core.signals import Floats


@dataclass(frozen=True)
class Perturbation:
    """The changes that an attack makes to the sensor, the commands and the pump.

    Each field is one number for the whole attack, or one for each of its steps. The defaults do nothing.

    The sensor adds its own noise after gain and offset, so a forged signal is as rough as a true one.
    """

    sensor_gain: Floats | float = 1.0
    sensor_offset_mg_dl: Floats | float = 0.0
    dropped: Floats | float = 0.0  # 1 where the reading never arrives
    delay_min: Floats | float = 0.0  # readings arrive this late
    min_basal_multiple: Floats | float = 0.0  # of the scheduled rate, whatever is commanded
    max_basal_multiple: Floats | float = np.inf
    delivered_share: Floats | float = 1.0  # of basal and bolus alike
    false_bolus_u: Floats | float = 0.0
    false_carbs_g: Floats | float = 0.0
    concealed: Floats | float = 0.0  # 1 where the pump reports what was commanded, not what it did
    # Not 0 where the pump does what an attack indicator names. If it names two, 1 gives more and −1 less.
    breaks_rules: Floats | float = 0.0
    extremes_only: Floats | float = 0.0  # 1 where it breaks them only at very high or very low glucose


PERTURBATION_FIELDS = tuple(field.name for field in fields(Perturbation))
