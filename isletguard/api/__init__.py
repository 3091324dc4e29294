"""IsletGuard's commands as Python functions, which return typed results. See docs/reference/python.md.

They print nothing unless `verbose=True`, and raise an `IsletGuardError` where a command would fail.
"""

from isletguard.analyses.guard import countermeasures
from isletguard.analyses.guard.guarded_loop import Countermeasure, GuardedLoop
from isletguard.api.auditing import Audit, audit
from isletguard.api.comparing import ComparedRuns, charts, compare
from isletguard.api.evaluating import EvaluatedRun, evaluate
from isletguard.api.runs import Run, open_run, run
from isletguard.api.simulating import LabelledDataset, dataset, simulate
from isletguard.api.sweeping import SweptGrid, sweep
from isletguard.clients.own_poison import HostileRound
from isletguard.core.errors import FederationError, InputError, IsletGuardError, PluginError
from isletguard.fl.network import Architecture, Tier
from isletguard.server.contributions import Contributions
from isletguard.simulator.actions import PersonActions
from isletguard.simulator.conditions import Conditions
from isletguard.simulator.envelope import EnvelopeLimits
from isletguard.simulator.interface import AttackObservation, DeviceObservation, Dose, Tampering
from isletguard.simulator.scenarios import Scenario
from isletguard.simulator.stepping import SimulatedStep, Simulation

__all__ = [
    "Architecture",
    "AttackObservation",
    "Audit",
    "ComparedRuns",
    "Conditions",
    "Contributions",
    "Countermeasure",
    "DeviceObservation",
    "Dose",
    "EnvelopeLimits",
    "EvaluatedRun",
    "FederationError",
    "GuardedLoop",
    "HostileRound",
    "InputError",
    "IsletGuardError",
    "LabelledDataset",
    "PersonActions",
    "PluginError",
    "Run",
    "Scenario",
    "SimulatedStep",
    "Simulation",
    "SweptGrid",
    "Tampering",
    "Tier",
    "audit",
    "charts",
    "compare",
    "countermeasures",
    "dataset",
    "evaluate",
    "open_run",
    "run",
    "simulate",
    "sweep",
]
