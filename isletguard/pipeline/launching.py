"""Turns a request into a run's plan and Ethereum node, for a new run or for one that was stopped."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from isletguard.core.errors import InputError
from isletguard.core.locks import BusyError, locked
from isletguard.display.terminal import say
from isletguard.onchain.access import ChainAccess
from isletguard.run.config import read_settings
from isletguard.run.folder import RunFolder
from isletguard.run.plan import Command, LedgerKind, RunPlan
from isletguard.run.settings import Settings

if TYPE_CHECKING:
    from isletguard.onchain.connection import CheckedNode


@dataclass(frozen=True)
class RunRequest:
    """What a caller asks of a run, before it is checked."""

    out: Path | None
    config: Path | None
    options: Mapping[str, int | str | None]  # by the setting's name; None where not given
    records: int  # how many real people take part; 0 for a simulation
    claim: bool
    access: ChainAccess
    command: Command = "run"

    def settings(self) -> Settings:
        """Read the settings from the defaults, the config file and the options."""
        return read_settings(self.config, self.records, **self.options)


def plan_new_run(request: RunRequest) -> tuple[RunPlan, "CheckedNode | None"]:
    """Return a new run's plan and its checked node, which is None for the embedded chain."""
    settings, node = request.settings(), None
    ledger: LedgerKind = "embedded"
    if request.access.rpc is not None:
        from isletguard.onchain.connection import connect_node

        node = connect_node(request.access, settings, request.claim, say)
        ledger = "shared" if node.shared else "own"
    plan = RunPlan(
        settings=settings,
        data="records" if request.records else "simulation",
        ledger=ledger,
        claim=request.claim,
        command=request.command,
    )
    return plan, node


def load_stopped_run(request: RunRequest) -> tuple[RunPlan, "CheckedNode | None"]:
    """Load a stopped run's plan, and reconnect to its node. Options may be repeated, but not changed."""
    if request.out is None:
        raise InputError("`resume=True` needs the stopped run's folder as `out=`")
    folder = RunFolder(request.out)
    plan = RunPlan.load(folder)
    if plan.command != request.command:
        raise InputError(
            f"{folder.root} was begun by `{plan.command}`; go on with `isletguard {plan.command} --resume`"
        )
    asked: dict[str, object] = {name: each for name, each in request.options.items() if each is not None}
    if request.config:
        settings = request.settings()
        asked |= {name: each for name, each in settings if each != getattr(Settings(), name)}
        if "pool_size" not in settings.rewards.model_fields_set:
            # The size follows the number of devices, by a rule that may have changed since the run began.
            asked.pop("rewards", None)
            if settings.rewards.model_fields_set:
                size = {"pool_size": plan.settings.rewards.pool_size}
                asked["rewards"] = settings.rewards.model_copy(update=size)
    if request.records:
        asked["clients"] = request.records
    for name, value in asked.items():
        if value != getattr(plan.settings, name):
            raise InputError(f"{folder.root} was begun with another {name}; `resume=True` cannot change it")
    if request.records and plan.data != "records":
        argument = "`records=`" if plan.command == "run" else "`sites=`"
        raise InputError(f"{folder.root} was begun on simulated patients; drop {argument}")
    plan = plan.model_copy(update={"claim": plan.claim and request.claim})

    from isletguard.onchain.connection import reconnect_node

    return plan, reconnect_node(request.access, plan, folder)


@contextmanager
def lock_run(folder: RunFolder, access: ChainAccess, command: Command = "run") -> Iterator[None]:
    """Hold the run's lock for the block, and if the work stops, say how to resume it."""
    with ExitStack() as held:
        try:
            held.enter_context(locked(folder.lock, timeout_s=0))
        except BusyError:
            raise InputError(f"another process is working on {folder.root}") from None
        with resume_hint(folder, access, command):
            yield


@contextmanager
def resume_hint(folder: RunFolder, access: ChainAccess, command: Command) -> Iterator[None]:
    """Print the command that resumes the run, if the block fails for any cause but bad input."""
    try:
        yield
    except InputError:
        raise
    except BaseException:
        where = shlex.quote(str(folder.root))
        if access.rpc is not None:
            where += " --rpc URL"
        say(f"To go on from here: isletguard {command} --resume --out {where}")
        raise
