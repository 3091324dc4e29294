"""The results of an audit."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Failure:
    """Something that a check found to be wrong."""

    reason: str
    tier: str | None = None
    """None, as the round is, for what belongs to no round."""
    round: int | None = None

    def __str__(self) -> str:
        return self.reason if self.tier is None else f"{self.tier} round {self.round}: {self.reason}"


@dataclass(frozen=True)
class Gap:
    """Something that a check had to leave out."""

    reason: str


class NotMadeError(Exception):
    """Ends a check that lacks what it needs. The message says what that is."""


@dataclass(frozen=True)
class Check:
    """One check of an audit, with its findings."""

    name: str
    meaning: str
    """What passing proves, or why the check was not made."""
    failures: tuple[Failure, ...] = ()
    gaps: tuple[Gap, ...] = ()
    made: bool = True
    interrupted: bool = False
    """Whether the node's failure kept it from being made to its end."""

    @property
    def result(self) -> str:
        return "FAILED" if self.failures else "passed" if self.made else "not made"


@dataclass(frozen=True)
class AuditResult:
    """All checks of an audit. It passes if none has a failure, and the node kept none from being made."""

    checks: tuple[Check, ...]
    limits: tuple[str, ...] = ()
    """What even a passed audit does not show."""
    offline: bool = False
    """Whether an exported file stood for the chain, so that code and balances are its exporter's word."""

    @property
    def verdict(self) -> Literal["passed", "incomplete", "failed"]:
        if any(check.failures for check in self.checks):
            return "failed"
        return "incomplete" if any(check.interrupted for check in self.checks) else "passed"

    @property
    def ok(self) -> bool:
        return self.verdict == "passed"
