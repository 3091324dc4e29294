"""Defines all that a simulated person can do in one step, besides eating their meals."""

from dataclasses import dataclass

import numpy as np

from isletguard.core.signals import Flags, Floats


@dataclass(frozen=True)
class PersonActions:
    """What the people of a loop do in a step. Each field is one value for all, or one for each person.

    The defaults are those of a person who trusts the pump and the sensor.
    """

    # Takes the scheduled basal and the meal boluses by pen, where neither controller nor attacker acts.
    # The doses are logged as if the pump had given them.
    off_pump: Flags | bool = False
    correction_u: Floats | float = 0.0  # by pen, and only while off the pump
    carbs_g: Floats | float = 0.0  # eaten without being announced
    treats_low_readings: Flags | bool = True  # eats when the sensor reads low
    meter_mg_dl: Floats | float = np.nan  # a finger-stick's result, which is logged with the signals


NO_ACTIONS = PersonActions()
