"""Holds what Rahmadika et al. publish in Tables VI and VII. None of these figures is ours."""

from dataclasses import dataclass

from isletguard.fl.network import Backbone


@dataclass(frozen=True)
class Published:
    """Holds one classifier's column of Table VII."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    int8_latency_ms: float  # on a Raspberry Pi 3 B+
    int8_bytes: int
    float_latency_ms: float | None = None
    float_bytes: int | None = None


RMSE_BY_WINDOW = {5: 1.3482, 7: 1.9959, 9: 2.6099}
# The middle column's name is missing from the text that we read. We take it to be a CNN.
CLASSIFIERS: dict[Backbone, Published] = {
    "mlp": Published(0.9871, 0.9879, 0.9869, 0.9873, 0.1930, 1553),
    "cnn": Published(0.9917, 0.9907, 0.9924, 0.9916, 0.7127, 1749),
    "bilstm": Published(0.9974, 0.9972, 0.9993, 0.9983, 1.1110, 25_161, 17.2256, 43_677),
}
TARGET_RMSE_MG_DL = RMSE_BY_WINDOW[5]
TARGET_ACCURACY = CLASSIFIERS["bilstm"].accuracy
