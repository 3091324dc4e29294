"""The standard evaluation's cohort, days and episodes. These are fixed: a detector is tuned elsewhere.

Tuning uses varied patients and seeds from 1000 on.
"""

CALIBRATION_DAYS = 5
ATTACK_FREE_DAYS = 28
EPISODES_PER_KIND = 12  # for each patient
DEFAULT_SEED = 0
LEFT_OUT = "held"
HAZARD_MG_DL = (54.0, 250.0)
