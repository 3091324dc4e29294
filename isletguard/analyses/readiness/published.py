"""Holds what Al-Hamadi et al. publish. None of these figures is ours."""

# Table 4, by cycle: λ, p_fn and p_fp of the random forest, with no noise and a threshold of 0.75.
TABLE_4 = {
    1: (0.004, 0.1772, 0.1549),
    3: (0.003, 0.06, 0.1497),
    5: (0.0024, 0.0477, 0.1474),
    7: (0.0017, 0.0227, 0.1465),
    9: (0.0014, 0.0111, 0.1455),
}
# Section 7.2, both in misclassifications for each event.
TARGET = 0.015
LEAST_GAIN = 0.001
