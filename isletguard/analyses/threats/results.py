"""Defines the results of the formal analysis and of the search in the closed loop."""

from typing import Literal

from pydantic import Field

from isletguard.core.values import Value

DecisionKind = Literal["tree", "logistic", "network"]
AnomalyKind = Literal["dbscan", "kmeans"]
# Only "none" is a proof. "rounding" is an attack in real numbers that no floats were found to carry out.
SolverStatus = Literal["attack", "none", "timeout", "rounding"]
Harm = Literal["low", "high"]
Point = tuple[float, float]


class LabelSummary(Value):
    """Holds one label's rows, and how well its hulls tell them from the others."""

    name: str
    rows: int
    held_out_rows: int
    accepted_share: float  # of its held-out rows, by its hulls
    others_accepted_share: float  # of the other labels' held-out rows
    margin: float  # by which the hulls were widened, in deviations


class AttackerLimits(Value):
    """Holds what the attacker was allowed to do."""

    reachable: list[str]
    max_sensors: int
    max_change: float
    target: str | None  # None for any wrong label


class GoalVerdict(Value):
    """Holds the solver's answer for one row and one target label."""

    row: int
    source: str
    target: str
    status: SolverStatus
    safe_sensors: int  # proved: no attack alters this many or fewer
    accepted_share: float  # of the target's held-out rows


class FoundAttack(Value):
    """Holds the smallest attack found for one row and one target label."""

    row: int
    source: str
    target: str
    sensors: list[str]
    values: dict[str, float]  # of the altered sensors, exactly as replayed
    true_values: dict[str, float]
    change: float  # the largest, as a share of the true value
    safe_change: float  # proved: no attack on as few sensors stays within this
    minimal: bool  # both in sensors and in change; False if the solver could not tell
    accepted_share: float


class Bound(Value):
    """Bounds the number of sensors that an attack needs.

    With `status` "attack" and no gap between the two numbers, or with "none", the resiliency is exact.
    """

    status: SolverStatus
    safe_sensors: int  # the k of k-resilient
    attack_sensors: int | None


class Resiliency(Value):
    """Holds the k-resiliency of one decision against being turned into another."""

    source: str
    target: str | None  # None for any wrong label
    rows: int
    of_rows: Bound | None
    of_any_reading: Bound | None  # that passes as the source, whether or not it is in the data
    accepted_share: float  # of the target; for any wrong label, the lowest


class GoalCounts(Value):
    """Counts goals by their verdict. A goal is a row and a target."""

    attacks: int
    none: int
    undecided: int


class CapabilityCell(GoalCounts):
    """Counts the goals' verdicts under one limit on sensors and on change."""

    max_sensors: int
    max_change: float


class SensorUse(Value):
    """Counts the goals whose attacks use one sensor, and those that need it."""

    name: str
    used: int  # how many smallest attacks alter it
    needed: int  # how many goals are proved to be out of reach without it
    undecided: int


class Protection(GoalCounts):
    """Counts the goals' verdicts once this sensor and those before it are out of reach."""

    sensor: str


class ModelComparison(GoalCounts):
    """Counts the goals' verdicts against one decision model."""

    model: DecisionKind
    accuracy: float
    one_sensor_attacks: int


class Panel(Value):
    """Holds what is needed to draw the last and largest attack in one pair of sensors."""

    sensors: tuple[str, str]
    true: Point
    forged: Point
    outlines: dict[str, list[list[Point]]]  # by label
    rows: dict[str, list[Point]]


class Threats(Value):
    """Holds the results of the formal analysis of a table."""

    format: Literal["isletguard-threats/1"] = "isletguard-threats/1"
    scope: str = "Proofs concern the fitted decision model and the hulls, not the patient or other detectors."
    seed: int
    rows: int
    sensors: list[str]
    notes: list[str]
    model: DecisionKind
    anomaly_model: AnomalyKind
    accuracy: float  # on held-out rows, like the next two
    majority_accuracy: float
    accepted_share: float
    labels: list[LabelSummary]
    attacker: AttackerLimits
    timeout_s: float
    verdicts: list[GoalVerdict]
    attacks: list[FoundAttack]  # by fewest sensors, then smallest change
    resiliency: list[Resiliency]
    grid: list[CapabilityCell]
    sensor_use: list[SensorUse]
    protection: list[Protection]
    comparison: list[ModelComparison]
    panels: list[Panel] = Field(default=[], exclude=True)


class Manipulation(Value):
    """Holds the worst manipulation found for one patient and one direction of harm.

    Each series runs from the onset to the worst glucose, and none of those steps is flagged.
    """

    patient: str
    harm: Harm
    onset_min: int  # from the first midnight
    worst_mg_dl: float  # in the blood, like the next three, which are of the same hours
    no_attack_mg_dl: float
    plain_mg_dl: float  # a step or a ramp to the bound, until its first flag
    no_detector_mg_dl: float  # the worst that was tried, flagged or not
    flagged_after_min: int | None  # from the onset, if the attack goes on to the end of its hours
    changes: list[float]  # of the sensor's signal, as shares
    blood_mg_dl: list[float]
    readings_mg_dl: list[float | None]
    no_attack_blood_mg_dl: list[float]


class GuardedManipulation(Value):
    """Holds the worst manipulation found under a guard, for one patient and one direction of harm.

    Glucose and minutes cover the attack and the four hours after it.
    """

    patient: str
    harm: Harm
    onset_min: int  # from the first midnight
    prepared: bool  # a change within the meter's tolerance began two days before, and outlasts it
    worst_mg_dl: float  # in the blood
    no_attack_mg_dl: float  # in the same hours
    no_guard_mg_dl: float  # the worst that the same search finds without detector and countermeasures
    hazard_min: int  # below 54 mg/dL, or above 250
    no_guard_hazard_min: int
    alert_after_min: int | None  # from the onset
    checks: int  # the finger-sticks asked for
    changes: list[float]  # of the sensor's signal, as shares
    blood_mg_dl: list[float]


class GuardedThreats(Value):
    """Holds the worst harm that a guard leaves, beside the worst without it."""

    countermeasures: list[str]
    candidates: int
    lowest_mg_dl: float
    highest_mg_dl: float
    no_guard_lowest_mg_dl: float
    no_guard_highest_mg_dl: float
    attacks: list[GuardedManipulation]


class LoopThreats(Value):
    """Holds the results of the search in the closed loop."""

    format: Literal["isletguard-loop-threats/1"] = "isletguard-loop-threats/1"
    scope: str = "A search, not a proof: a lower bound on the harm that can go unnoticed."
    design: str
    conditions: str
    seed: int
    max_change: float
    hours: int
    patients: list[str]
    candidates: int
    attack_free_flagged_share: float  # of steps
    lowest_mg_dl: float
    highest_mg_dl: float
    attacks: list[Manipulation]
    guard: GuardedThreats | None = None  # results of 0.2.0 lack it
