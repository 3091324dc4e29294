"""The ServerApp for `flwr run`. The SuperLink's environment names the run, since nodes see the run config."""

# ruff: noqa: E402
from isletguard.core.process import configure_process

# This module is the entry point of Flower's process, and the imports below load TensorFlow.
configure_process()

import os
from contextlib import ExitStack
from pathlib import Path

from flwr.app import Context

from isletguard.core.errors import InputError
from isletguard.display.progress import StageTimer
from isletguard.distributed.configs import RunConfig
from isletguard.distributed.folders import LinkFolder
from isletguard.distributed.provider import linked_provider
from isletguard.onchain.access import ChainAccess
from isletguard.onchain.connection import open_ledger
from isletguard.pipeline.launching import RunRequest, load_stopped_run, lock_run
from isletguard.run.folder import RunFolder
from isletguard.server.app import server_app
from isletguard.server.federation import Provider

RUN_VARIABLE, RPC_VARIABLE, BUDGET_VARIABLE = "ISLETGUARD_RUN", "ISLETGUARD_RPC", "ISLETGUARD_BUDGET"
CONFIRMATIONS_VARIABLE = "ISLETGUARD_CONFIRMATIONS"
# With these the user names a run's own parts, which are never loaded unasked.
PART_VARIABLES = {"strategy": "ISLETGUARD_STRATEGY", "reward": "ISLETGUARD_REWARD"}
_run_lock = ExitStack()


def _provider_of(context: Context) -> Provider:
    """Open the run that the environment names, and hold its lock until `_finish`."""
    if not (os.environ.get(RUN_VARIABLE) and os.environ.get(RPC_VARIABLE)):
        raise InputError(f"start the SuperLink with {RUN_VARIABLE} and {RPC_VARIABLE} in its environment")
    folder = RunFolder(Path(os.environ[RUN_VARIABLE]))
    if not (blocks := os.environ.get(CONFIRMATIONS_VARIABLE, "")).isdecimal() and blocks:
        raise InputError(f"{CONFIRMATIONS_VARIABLE} must be a number of blocks")
    budget, confirmations = os.environ.get(BUDGET_VARIABLE), int(blocks) if blocks else None
    access = ChainAccess(os.environ[RPC_VARIABLE], budget=budget, confirmations=confirmations)
    parts = {name: os.environ.get(variable) or None for name, variable in PART_VARIABLES.items()}
    plan, node = load_stopped_run(RunRequest(folder.root, None, parts, 0, False, access, "federate"))
    if context.run_config != RunConfig.of(plan.settings).run_config():
        raise InputError(f"give `flwr run` the option --run-config {LinkFolder(folder).run_config}")
    _run_lock.enter_context(lock_run(folder, access, "federate"))
    folder.prepare()
    return linked_provider(plan, folder, open_ledger(folder, node), StageTimer(), print)


def _finish() -> None:
    """Release the run, and name the command that writes its report. A bundle cannot hold the templates."""
    _run_lock.close()
    print("The devices are paid. For the summary and the report: isletguard federate --resume")


app = server_app(_provider_of, _finish)
