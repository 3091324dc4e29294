"""IsletGuard's commands as Python functions, which return typed results. See docs/python.md.

They print nothing unless `verbose=True`, and raise an `IsletGuardError` where a command would fail.
"""

from isletguard.api.auditing import Audit, audit
from isletguard.api.evaluating import EvaluatedRun, evaluate
from isletguard.api.runs import Run, open_run, run
from isletguard.clients.own_poison import HostileRound
from isletguard.core.errors import FederationError, InputError, IsletGuardError, PluginError
from isletguard.fl.network import Architecture, Tier

__all__ = [
    "Architecture",
    "Audit",
    "EvaluatedRun",
    "FederationError",
    "HostileRound",
    "InputError",
    "IsletGuardError",
    "PluginError",
    "Run",
    "Tier",
    "audit",
    "evaluate",
    "open_run",
    "run",
]
