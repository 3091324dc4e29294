"""Defines the results of an evaluation. A figure is null where there was nothing to measure it on."""

from typing import Literal

from isletguard.analyses.guard.results import GuardEvaluation
from isletguard.core.values import Value

CaseSource = Literal["simulation", "records", "traces"]
Interval = tuple[float, float]


class AttackResult(Value):
    """Holds how well one kind of attack, or several, was detected.

    For several kinds, `episode_recall` is the mean over the kinds.
    """

    episodes: int
    hazardous_episodes: int
    episode_recall: float | None
    before_hazard: float | None
    median_delay_min: float | None
    intervals: dict[str, Interval]  # 95%, by the name of the figure


class DetectorResult(AttackResult):
    """Holds one detector's figures: overall, by kind of attack and by group of kinds."""

    false_alerts_per_day: float | None
    attacks: dict[str, AttackResult]
    groups: dict[str, AttackResult]


class TradeOff(Value):
    """Holds the recall and the false alerts at one threshold."""

    false_alerts_per_day: float
    episode_recall: float


class LeftOut(Value):
    """Holds the result of a detector that was trained without one kind of attack."""

    kind: str
    result: DetectorResult


class ForecastQuality(Value):
    """Holds the errors of the glucose forecast at one horizon, on attack-free steps."""

    rmse_mg_dl: float
    baselines: dict[str, float]
    clarke_zones: dict[str, float]  # each zone's share
    # Counts by reading (rows) and forecast (columns), in bins of 10 mg/dL from 0 to 400.
    histogram: list[list[int]]


class Evaluation(DetectorResult):
    """Holds a whole evaluation: the run's detector, its baselines and the harder settings.

    The inherited figures are those of a monitor with the run's exported detector.
    """

    format: Literal["isletguard-evaluation/1"] = "isletguard-evaluation/1"
    source: CaseSource
    controller: str = "proportional"  # of a simulation: a built-in name, or module:callable
    chosen_attacks: bool = False  # whether the user's choice was played, in place of the standard kinds
    seed: int
    people: int
    real_people: int | None = None  # the fewest behind any one figure; evaluations of 0.2.0 lack it
    attack_free_days: float
    time_in_range: float
    last_value_rmse_mg_dl: float
    baselines: dict[str, DetectorResult]
    forecasts: dict[int, ForecastQuality]  # by minutes ahead
    trade_offs: dict[str, list[TradeOff]]
    half_size: DetectorResult | None
    without_device_signals: DetectorResult | None
    left_out: LeftOut | None
    classifier_alone: DetectorResult | None = None  # at no more false alerts; earlier evaluations lack it
    checks_per_day: float | None = None  # the finger-sticks asked for in files; a simulation has `guard`
    guard: GuardEvaluation | None = None  # of a simulation; evaluations of 0.2.0 lack it
