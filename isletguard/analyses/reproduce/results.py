"""What a reproduction measured, as it is stored. Devices' errors and counts are pooled."""

from typing import Literal

from isletguard.analyses.reproduce.config import ReproductionConfig, Variation
from isletguard.analyses.reproduce.game import Solution
from isletguard.core.values import Value
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Backbone


class Footprint(Value):
    size_bytes: int
    latency_ms: float  # the median for one window


class Classification(Value):
    """On the test spans. In `scores`, "exported" is int8 and "threshold" is six plain limits."""

    scores: Scores
    int8: Footprint
    float32: Footprint


class ForecastErrors(Value):
    """RMSE on the test spans."""

    int8_mg_dl: float
    float32_mg_dl: float


class LearningCurves(Value):
    """After each round, on the validation spans of all devices, whether they trained or not."""

    rmse_mg_dl: tuple[float, ...]
    accuracy: tuple[float, ...]


class Trial(Value):
    seed: int
    by_window: dict[int, ForecastErrors]
    by_devices: dict[int, LearningCurves]
    by_body: dict[Backbone, Classification]


class Sensitivity(Value):
    variation: Variation
    scores: Scores


class Experiments(Value):
    plan: ReproductionConfig
    trials: tuple[Trial, ...]
    sensitivity: tuple[Sensitivity, ...]

    @property
    def scores(self) -> list[Scores]:
        """Of the detector proper, for each seed."""
        return [trial.by_body[self.plan.bodies[-1]].scores for trial in self.trials]


class Reproduction(Value):
    format: Literal["isletguard-reproduction/1"] = "isletguard-reproduction/1"
    experiments: Experiments | None
    game: Solution
    seconds: dict[str, float]
