"""Holds the checked settings of the formal analysis and of the search in the closed loop."""

from collections.abc import Sequence
from dataclasses import dataclass

from isletguard.analyses.threats.results import AnomalyKind, DecisionKind
from isletguard.core.errors import InputError

_DEFAULT_ROWS = 10


@dataclass(frozen=True)
class FormalAnalysisConfig:
    """Says what the attacker can do, which rows are attacked, and which models are fitted."""

    max_change: float = 0.2  # of a reading, as a share of its true value
    max_sensors: int | None = None  # altered at once; by default, all that are reachable
    reachable: Sequence[str] = ()  # the sensors that can be altered; by default, all
    target: str | None = None  # the label to bring about; by default, any wrong one
    row: int | None = None  # attack this row alone
    rows: int | None = None  # or this many of each label
    model: DecisionKind = "tree"
    anomaly_model: AnomalyKind = "dbscan"
    accept: float = 0.96  # the share of normal rows that the hulls aim to accept
    compare: bool | None = None  # attack all three decision models; by default, unless `row` is given
    timeout_s: float = 10.0  # for each query to the solver
    seed: int = 0

    def __post_init__(self) -> None:
        _check_within("max_change", self.max_change, 10, "0.2 is 20%")
        _check_within("accept", self.accept, 1, "0.96 is 96%")
        _check_within("timeout_s", self.timeout_s, 86_400, "it is in seconds")
        if self.row is not None and self.rows is not None:
            raise InputError("give `row=` or `rows=`, not both")

    @property
    def rows_per_label(self) -> int:
        return _DEFAULT_ROWS if self.rows is None else self.rows


@dataclass(frozen=True)
class LoopSearchConfig:
    """Says how large and how long a sensor manipulation may be, and how long to search for the worst."""

    max_change: float = 0.2  # of the sensor's signal, as a share of it
    hours: int = 4
    generations: int = 10  # of differential evolution
    seed: int = 0

    def __post_init__(self) -> None:
        _check_within("max_change", self.max_change, 1, "0.2 is 20%")


def _check_within(name: str, value: float, limit: float, hint: str) -> None:
    if not 0 < value <= limit:
        raise InputError(f"`{name}=` must be above 0 and at most {limit:,g}, not {value:g}; {hint}")
