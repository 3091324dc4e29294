"""Defines the stored results of a reproduction. Devices' errors and counts are pooled."""

from typing import Literal

from isletguard.analyses.reproduce.config import ReproductionConfig, Variation
from isletguard.analyses.reproduce.game import Solution
from isletguard.core.values import Value
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Backbone


class Footprint(Value):
    """Holds an exported model's size and latency."""

    size_bytes: int
    latency_ms: float  # the median for one window


class Classification(Value):
    """Holds a classifier's scores on the test spans, and its footprints.

    In `scores`, "exported" is int8 and "threshold" is six plain limits.
    """

    scores: Scores
    int8: Footprint
    float32: Footprint


class ForecastErrors(Value):
    """Holds an estimator's RMSE on the test spans."""

    int8_mg_dl: float
    float32_mg_dl: float


class LearningCurves(Value):
    """Holds each round's figures on the validation spans of all devices, whether they trained or not."""

    rmse_mg_dl: tuple[float, ...]
    accuracy: tuple[float, ...]


class Trial(Value):
    """Holds one seed's results: by window, by number of devices and by backbone."""

    seed: int
    by_window: dict[int, ForecastErrors]
    by_devices: dict[int, LearningCurves]
    by_body: dict[Backbone, Classification]


class Sensitivity(Value):
    """Holds the detector's scores under one variation of sensor and jitter."""

    variation: Variation
    scores: Scores


class Experiments(Value):
    """Holds the experiments' settings, and all that they measured."""

    plan: ReproductionConfig
    trials: tuple[Trial, ...]
    sensitivity: tuple[Sensitivity, ...]

    @property
    def scores(self) -> list[Scores]:
        """Return the scores of the paper's detector, for each seed."""
        return [trial.by_body[self.plan.bodies[-1]].scores for trial in self.trials]


class Reproduction(Value):
    """Holds the experiments, if they were run, and the solution of the game."""

    format: Literal["isletguard-reproduction/1"] = "isletguard-reproduction/1"
    experiments: Experiments | None
    game: Solution
    seconds: dict[str, float]
