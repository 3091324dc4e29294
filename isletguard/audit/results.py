"""The results of an audit."""

from dataclasses import dataclass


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


@dataclass(frozen=True)
class Check:
    """One check of an audit, with its findings."""

    name: str
    meaning: str
    """What passing proves, or why the check was not made."""
    failures: tuple[Failure, ...] = ()
    gaps: tuple[Gap, ...] = ()
    made: bool = True

    @property
    def result(self) -> str:
        return "not made" if not self.made else "FAILED" if self.failures else "passed"


@dataclass(frozen=True)
class AuditResult:
    """All checks of an audit. It passes if none has a failure."""

    checks: tuple[Check, ...]
    limits: tuple[str, ...] = ()
    """What even a passed audit does not show."""

    @property
    def ok(self) -> bool:
        return not any(check.failures for check in self.checks)
