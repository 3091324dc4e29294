"""The ServerApp for `flwr run`. The SuperLink's environment names the run, since nodes see the run config."""

import os
from contextlib import ExitStack
from pathlib import Path

from flwr.app import Context

from isletguard.core.values import InputError
from isletguard.display.progress import Stages
from isletguard.distributed.configs import RunTerms
from isletguard.distributed.folders import LinkFolder
from isletguard.onchain.access import Access
from isletguard.onchain.connection import connect
from isletguard.pipeline.launching import Request, go_on, working_on
from isletguard.pipeline.provider import provider_of
from isletguard.run.folder import RunFolder
from isletguard.server.app import server_app
from isletguard.server.federation import Provider
from isletguard.server.outcome import Outcome

RUN_VARIABLE, RPC_VARIABLE, BUDGET_VARIABLE = "ISLETGUARD_RUN", "ISLETGUARD_RPC", "ISLETGUARD_BUDGET"
_working = ExitStack()


def _provider_of(context: Context) -> Provider:
    if not (os.environ.get(RUN_VARIABLE) and os.environ.get(RPC_VARIABLE)):
        raise InputError(f"start the SuperLink with {RUN_VARIABLE} and {RPC_VARIABLE} in its environment")
    folder = RunFolder(Path(os.environ[RUN_VARIABLE]))
    access = Access(os.environ[RPC_VARIABLE], budget_ether=os.environ.get(BUDGET_VARIABLE))
    plan, node = go_on(Request(folder.root, None, {}, 0, False, access, "federate"))
    if context.run_config != RunTerms.of(plan.settings).run_config():
        raise InputError(f"give `flwr run` the option --run-config {LinkFolder(folder).run_config}")
    _working.enter_context(working_on(folder, access, "federate"))
    folder.prepare()
    return provider_of(plan, folder, connect(folder, node), Stages())


def _finish(_: Outcome) -> None:
    """A bundle cannot hold the report's templates, so the installed command has the last word."""
    _working.close()
    print("The devices are paid. For the summary and the report: isletguard federate --resume")


app = server_app(_provider_of, _finish)
