"""Defines what a monitor says of one step."""

from dataclasses import dataclass, replace
from typing import Literal

Status = Literal["warm_up", "gap", "normal", "suspicious"]
# What `detect` and `watch` write of a verdict, in order, and the decimals of its numbers.
DECIMALS = {"forecast_5_mg_dl": 1, "forecast_30_mg_dl": 1, "score": 3}
COLUMNS = (*DECIMALS, "alert", "status", "signal", "drift", "drifted", "reason", "check")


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


def with_missed_prompt(verdict: Verdict, missed: Verdict | None) -> Verdict:
    """Return a verdict that also gives the alert or request of an earlier step that nobody was shown."""
    if missed is None or not (missed.alert or missed.check):
        return verdict
    verdict = replace(verdict, check=verdict.check or missed.check)
    if verdict.alert or (verdict.reason and not missed.alert):
        return replace(verdict, reason=f"{verdict.reason}; before that, {missed.reason}")
    reason = f"before this step, {missed.reason}".replace(" has sent ", " sent ")
    return replace(verdict, alert=missed.alert, signal=missed.signal or verdict.signal, reason=reason)
