"""Defines the results of `isletguard readiness`.

Times are in the history's own unit, and a figure that does not exist is null.
"""

from typing import Literal

from pydantic import Field

from isletguard.core.values import Value
from isletguard.fl.metrics import Confusion

OpenInterval = tuple[float, float | None]  # 95%; null where the data set no upper limit
ReleaseVerdict = Literal["ready", "go on", "halt"]
VerdictReason = Literal[
    "target_met",
    "target_within_budget",
    "target_beyond_budget",
    "target_unconfirmed",
    "still_learning",
    "levelled_off",
    "stalled",
    "no_improvement",
]
BetaEstimator = Literal["beta", "one-parameter", "paper"]
NoiseLevel = Literal["none", "low", "medium", "high"]


class Observed(Value):
    """Holds the misclassifications that were counted in one interval."""

    start: float
    end: float
    count: int
    rate: float


class CurvePoint(Value):
    """Holds the fitted rate at one time, with its 95% interval."""

    time: float
    rate: float
    low: float
    high: float


class Prediction(Value):
    """Holds a forecast count, and its error."""

    count: float
    error: float | None  # as a share of the count observed


class Backtest(Prediction):
    """Holds the second half's misclassifications, as forecast from the first half alone."""

    split: float
    improving: bool  # in the first half; if not, its mean rate is the forecast
    observed: int
    interval: tuple[float, float]
    baselines: dict[str, Prediction]


class Decision(Value):
    """Holds a baseline's verdict, and the time and rate at which it was reached."""

    verdict: ReleaseVerdict
    time: float
    rate: float


class ReadinessForecast(Value):
    """Holds the fitted growth model, its forecast and the verdict.

    Without improvement the rate is a constant `lambda0`, `theta` is 0, and nothing is forecast.
    """

    lambda0: float
    theta: float
    verdict: ReleaseVerdict
    reason: VerdictReason
    improving: bool
    p_value: float  # of a constant rate, against a falling one
    misclassifications: int
    end: float
    rate: float  # by the model, at the end
    target: float | None
    target_time: float | None
    level_off_time: float | None
    budget: float
    intervals: dict[str, OpenInterval]  # by the name of the figure
    dispersion: float
    baselines: dict[str, Decision]
    backtest: Backtest | None
    observed: list[Observed]
    curve: list[CurvePoint]


class Beta(Value):
    """Holds the parameters of a device's compliance.

    `beta` is 0 for a device that always complies, and null, for infinite, if it never does.
    """

    alpha: float
    beta: float | None


class Risks(Value):
    """Holds the chances of passing a bad device (`p_fn`) and of flagging a good one (`p_fp`), and the AUC."""

    p_fn: float
    p_fp: float
    auc: float
    intervals: dict[str, OpenInterval]


class RocPoint(Value):
    """Holds the chance of detection at one `p_fp`, with its 95% interval."""

    p_fp: float
    detection: float
    low: float
    high: float


class MeanThreshold(Value):
    """Holds the paper's baseline: each device's mean compliance, and whether it is on the wrong side."""

    good: float
    bad: float
    p_fn: float
    p_fp: float


class ComplianceAssessment(Risks):
    """Holds the risks by each estimator. The inherited figures are the chosen estimator's."""

    format: Literal["isletguard-compliance/1"] = "isletguard-compliance/1"
    estimator: BetaEstimator
    threshold: float
    window: int
    estimators: dict[BetaEstimator, Risks]
    observed: Risks  # the shares of windows that really fell on the wrong side
    mean_threshold: MeanThreshold
    good: Beta
    bad: Beta
    roc: list[RocPoint]


class Cycle(Value):
    """Holds a classifier's test results after one cycle of training."""

    cycle: int
    training_records: int
    rate: float  # misclassifications for each test event
    confusion: Confusion  # of the good pump's events and the bad one's
    compliance: ComplianceAssessment


class LearningResult(Value):
    """Holds one classifier's cycles, and the forecast made from them."""

    cycles: list[Cycle]
    forecast: ReadinessForecast


class ReadinessExperiment(Value):
    """Holds the results of the paper's experiment."""

    seed: int
    noise: NoiseLevel
    patients: int
    test_events: int  # of each device
    classifiers: dict[str, LearningResult]
    rules: Cycle  # the attack indicators themselves, which need no training
    # The rest is of the random forest.
    attackers: dict[str, list[Cycle]]
    attack_probabilities: dict[str, Cycle]
    noise_levels: dict[NoiseLevel, Cycle]


class Readiness(ReadinessForecast):
    """Holds a forecast with its source and units.

    In the experiment, the inherited figures are the random forest's.
    """

    format: Literal["isletguard-readiness/1"] = "isletguard-readiness/1"
    source: Literal["experiment", "run", "log"]
    time_unit: str
    rate_unit: str
    rounds: dict[int, Confusion] = Field(default_factory=dict)  # a run's, summed over its devices
    experiment: ReadinessExperiment | None = None
