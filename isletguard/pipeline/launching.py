"""Turns a request into a run's plan and Ethereum node, for a new run or for one that was stopped."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from isletguard.core.errors import InputError, PluginError
from isletguard.core.locks import BusyError, locked
from isletguard.core.plugins import Plugin, plugins_in
from isletguard.display.terminal import say
from isletguard.fl.network import Tier
from isletguard.onchain.access import ChainAccess
from isletguard.run.config import read_settings, repeated_settings
from isletguard.run.folder import RunFolder
from isletguard.run.plan import Command, LedgerKind, RunPlan
from isletguard.run.privacy import warn_of_noise
from isletguard.run.settings import Settings
from isletguard.server.rewards import check_needs_no_updates

if TYPE_CHECKING:
    from isletguard.onchain.connection import CheckedNode


@dataclass(frozen=True)
class RunRequest:
    """What a caller asks of a run, before it is checked."""

    out: Path | None
    config: Path | None
    options: Mapping[str, object]  # by the setting's name; None where not given
    records: int  # how many real people take part; 0 for a simulation
    claim: bool
    access: ChainAccess
    command: Command = "run"
    assigned: Mapping[str, object] = field(default_factory=dict)  # by dotted key; these override the options
    sites: bool = False  # whether each of `records` is a site, whose weight is 1 unless the settings give it

    def settings(self) -> Settings:
        """Read the settings from the defaults, the config file and the options."""
        settings = read_settings(self.config, self.records, self.assigned, **self.options)
        if self.sites and not settings.weights:
            return settings.model_copy(update={"weights": (1,) * settings.clients})
        return settings


def plan_new_run(request: RunRequest) -> tuple[RunPlan, "CheckedNode | None"]:
    """Return a new run's plan and its checked node, which is None for the embedded chain."""
    settings, node = request.settings(), None
    _check_parts(settings)
    warn_of_noise(settings)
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


def _check_parts(settings: Settings) -> None:
    """Try the user's own parts, so that most of their faults show before a folder is made."""
    if settings.private and isinstance(settings.reward, Plugin):
        from isletguard.run.devices import device_weights

        check_needs_no_updates(settings.reward, device_weights(settings), settings.seed)
    if isinstance(settings.strategy, Plugin):
        from isletguard.server.strategy_driver import build_own_strategy

        build_own_strategy(settings.strategy)
    if plugins_in(settings.detector):
        from isletguard.fl.export import check_export
        from isletguard.fl.training import trainer

        for shape in map(settings.detector.architecture, Tier):
            if settings.private and not trainer(shape).trains_every_weight:
                raise InputError(
                    f"private training moves all weights by one step, and {shape.own} has batch "
                    "normalisation or frozen layers. Use layer normalisation, or pass `private=False`"
                )
            check_export(shape)


def load_stopped_run(request: RunRequest) -> tuple[RunPlan, "CheckedNode | None"]:
    """Load a stopped run's plan, and reconnect to its node. Of its settings, only `timeout_s` may change."""
    if request.out is None:
        raise InputError("`resume=True` needs the stopped run's folder as `out=`")
    folder = RunFolder(request.out)
    plan = RunPlan.load(folder)
    if plan.command != request.command:
        raise InputError(
            f"{folder.root} was begun by `{plan.command}`; go on with `isletguard {plan.command} --resume`"
        )
    given = {**request.options, **request.assigned} | (
        {"clients": request.records} if request.records else {}
    )
    settings = repeated_settings(plan.settings, request.config, given)
    # Attacks in `scenarios` are for `simulate`. After training, no part is called any more.
    missing = [
        each for each in plugins_in(settings.model_copy(update={"scenarios": ()})) if not each.is_loaded
    ]
    if missing and not folder.summary.exists():
        raise InputError(missing[0].request(*missing[1:]))
    if request.records and plan.data != "records":
        argument = "`records=`" if plan.command == "run" else "`sites=`"
        raise InputError(f"{folder.root} was begun on simulated patients; drop {argument}")
    plan = plan.model_copy(update={"settings": settings, "claim": plan.claim and request.claim})

    from isletguard.onchain.connection import reconnect_node

    return plan, reconnect_node(request.access, plan, folder)


@contextmanager
def lock_run(
    folder: RunFolder, access: ChainAccess, command: Command = "run", port: int = 0
) -> Iterator[None]:
    """Hold the run's lock for the block, and if the work stops, say how to resume it."""
    with ExitStack() as held:
        try:
            held.enter_context(locked(folder.lock, timeout_s=0))
        except BusyError:
            raise InputError(f"another process is working on {folder.root}") from None
        with resume_hint(folder, access, command, port):
            yield


@contextmanager
def resume_hint(folder: RunFolder, access: ChainAccess, command: Command, port: int = 0) -> Iterator[None]:
    """Print the command that resumes the run, if the block fails for any cause but bad input."""
    try:
        yield
    except BaseException as error:
        # A plug-in can be mended.
        if isinstance(error, InputError) and not isinstance(error, PluginError):
            raise
        where = shlex.quote(str(folder.root))
        if access.rpc is not None:
            where += " --rpc URL"
        if port:
            where += f" --port {port}"
        say(f"To go on from here: isletguard {command} --resume --out {where}")
        raise
