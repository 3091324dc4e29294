"""Checks a run against the chain."""

from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from isletguard.api.host import PathLike, as_path, hosted
from isletguard.audit.results import AuditResult
from isletguard.display.progress import working
from isletguard.run.folder import RunFolder


@dataclass(frozen=True)
class Audit(AuditResult):
    """An audit's `verdict`, `checks` and `limits`, with tables of them."""

    @property
    def table(self) -> pd.DataFrame:
        """A row for each check, with its result and what that means."""
        rows = [(each.name, each.result, each.meaning) for each in self.checks]
        return pd.DataFrame(rows, columns=["name", "result", "meaning"])

    @property
    def failures(self) -> pd.DataFrame:
        """A row for each thing found to be wrong."""
        rows = [{"check": check.name, **asdict(each)} for check in self.checks for each in check.failures]
        return pd.DataFrame(rows, columns=["check", "reason", "tier", "round"])


def audit(
    run: PathLike,
    *,
    rpc: str | None = None,
    export: PathLike | None = None,
    evidence: PathLike | None = None,
    helper: PathLike | None = None,
    strategy: object = None,
    reward: object = None,
    estimator: object = None,
    classifier: object = None,
    verbose: bool = False,
) -> Audit:
    """Check a run against the chain, trusting nothing in its folder.

    A check that needs one of the run's own parts is made only if that part is given again.
    """
    parts = {"strategy": strategy, "reward": reward, "estimator": estimator, "classifier": classifier}
    with hosted(verbose), working("audit"):
        from isletguard.audit.checks import audit_run

        folder = RunFolder.finished(Path(run).expanduser())
        result = audit_run(
            folder,
            rpc,
            evidence=as_path(evidence),
            export=as_path(export),
            parts=parts,
            helper=as_path(helper),
        )
    return Audit(result.checks, result.limits, result.offline)
