"""Defines what a monitor says of one step."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["warm_up", "gap", "normal", "suspicious"]


@dataclass(frozen=True)
class Verdict:
    """Holds the monitor's judgement of one step. Only `normal` says that it was checked and looked right."""

    status: Status
    alert: bool  # notify the person now
    signal: str | None  # what looks wrong, while the status is `suspicious` and in an alert
    score: float | None  # above zero is suspicious
    forecast_5_mg_dl: float | None
    forecast_30_mg_dl: float | None
    drift: bool  # it was found at this step that the model no longer fits the person
    drifted: bool  # at this step or an earlier one
    reason: str | None = None  # what looks wrong, is in doubt or could not be checked, with values
    check: bool = False  # ask the person for a finger-stick now
