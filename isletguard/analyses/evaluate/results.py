"""The format of an evaluation's results. A figure is null where there was nothing to measure it on."""

from typing import Literal

from isletguard.core.values import Value

CaseSource = Literal["simulation", "records", "traces"]
Interval = tuple[float, float]


class AttackResult(Value):
    """Of one kind of attack, or several: then `episode_recall` is the mean over the kinds."""

    episodes: int
    hazardous_episodes: int
    episode_recall: float | None
    before_hazard: float | None
    median_delay_min: float | None
    intervals: dict[str, Interval]  # 95%, by the name of the figure


class DetectorResult(AttackResult):
    false_alerts_per_day: float | None
    attacks: dict[str, AttackResult]
    groups: dict[str, AttackResult]


class TradeOff(Value):
    false_alerts_per_day: float
    episode_recall: float


class LeftOut(Value):
    kind: str
    result: DetectorResult


class ForecastQuality(Value):
    """At one horizon, on attack-free steps."""

    rmse_mg_dl: float
    baselines: dict[str, float]
    clarke_zones: dict[str, float]  # each zone's share
    # Counts by reading (rows) and forecast (columns), in bins of 10 mg/dL from 0 to 400.
    histogram: list[list[int]]


class Evaluation(DetectorResult):
    """Its own figures are the run's exported detector's, at the threshold that the run chose."""

    format: Literal["isletguard-evaluation/1"] = "isletguard-evaluation/1"
    source: CaseSource
    seed: int
    people: int
    attack_free_days: float
    time_in_range: float
    last_value_rmse_mg_dl: float
    baselines: dict[str, DetectorResult]
    forecasts: dict[int, ForecastQuality]  # by minutes ahead
    trade_offs: dict[str, list[TradeOff]]
    half_size: DetectorResult | None
    without_device_signals: DetectorResult | None
    left_out: LeftOut | None
