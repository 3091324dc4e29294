"""Holds Ahmad and Shah's Table 5.2, and the sizes of data by which a comparison is seen to repeat it."""

from isletguard.analyses.classifiers.names import OF_THE_PAPER
from isletguard.fl.metrics import Confusion

# The table counts normal traffic as positive. Its TP, FP, TN and FN, and its AUC:
_TABLE = (
    (9391, 4725, 8108, 319, 0.80),
    (9484, 4786, 8047, 226, 0.80),
    (9404, 4604, 8229, 306, 0.80),
    (9389, 4752, 8081, 321, 0.80),
    (9070, 4899, 7934, 640, 0.87),
    (9482, 4977, 7856, 228, 0.85),
    (9071, 4953, 7880, 639, 0.87),
    (9508, 4699, 8134, 202, 0.94),
    (9500, 5092, 7741, 210, 0.89),
    (9342, 4781, 8052, 368, 0.92),
    (9515, 4931, 7902, 195, 0.90),
    (9430, 4655, 8178, 280, 0.96),
    (9409, 4196, 8637, 301, 0.95),
    (9424, 3932, 8901, 286, 0.96),
    (9466, 4581, 8252, 244, 0.96),
)
CONFUSIONS = {
    name: Confusion(passed=passed, missed=missed, caught=caught, false_alarms=false_alarms)
    for name, (passed, missed, caught, false_alarms, _) in zip(OF_THE_PAPER, _TABLE, strict=True)
}
AUCS = {name: line[-1] for name, line in zip(OF_THE_PAPER, _TABLE, strict=True)}
# The features; then the rows, and attacks among them, of KDDTrain+ and of KDDTest+.
SIZES = (41, (125_973, 58_630), (22_544, 12_833))
