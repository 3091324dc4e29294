"""Checks that a federation can run on the hosts that it is given, and begins or reopens its folder."""

from dataclasses import replace
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.core.plugins import plugins_in
from isletguard.distributed.folders import LinkFolder
from isletguard.distributed.setup import Parties, count_here
from isletguard.distributed.supervisor import vacant_port
from isletguard.onchain.connection import CheckedNode
from isletguard.pipeline.launching import RunRequest, load_stopped_run, plan_new_run
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings
from isletguard.server.outcome import FederationResult

# Each node is two processes, of which one holds TensorFlow.
MAX_NODES_HERE = 16


def begin_federation(
    request: RunRequest, parties: Parties, port: int, *, set_up_only: bool = False
) -> tuple[RunPlan, RunFolder, CheckedNode | None]:
    """Plan a new federation and make its folder. A request that is refused leaves no folder."""
    vacant_port(port)
    settings = request.settings()
    if settings.poisoned:
        raise InputError("a provider cannot make a node hostile; measure poisoning with `run`")
    if models := plugins_in(settings.detector):
        raise InputError(
            f"a node never loads code that the provider names, so it cannot train {models[0]}; use `run`"
        )
    _check_helper(settings, parties, real=bool(parties.sites), is_known=False)
    if not set_up_only:
        _check_hosts(settings.clients, 0 if parties.sites else settings.clients, port)
    plan, node = plan_new_run(request)
    return plan, plan.begin(request.out), node


def reopen_federation(
    request: RunRequest, parties: Parties, port: int, *, set_up_only: bool = False
) -> tuple[RunPlan, RunFolder, CheckedNode | None]:
    """Load the plan of a federation that was begun. Once it is set up, its parties cannot change."""
    vacant_port(port)
    plan, node = load_stopped_run(request)
    folder = RunFolder(Path(request.out or ""))
    link = LinkFolder(folder)
    if replace(parties, helper=None) != Parties.of() and link.run_config.exists():
        raise InputError(f"{folder.root} is set up already; drop `sites=` and `link_name=`")
    _check_helper(plan.settings, parties, real=plan.data == "records", is_known=link.helper_access.exists())
    if not (set_up_only or FederationResult.is_stored(folder.checkpoints)):
        _check_hosts(plan.settings.clients, count_here(plan, folder), port)
    return plan, folder, node


def _check_helper(settings: Settings, parties: Parties, *, real: bool, is_known: bool) -> None:
    """Demand another party's helper for private training with real sites, and refuse one otherwise."""
    if parties.helper and not (settings.private and real):
        raise InputError("`helper=` is for private training with `sites=`; simulated devices get their own")
    if settings.private and real and not (parties.helper or is_known):
        raise InputError(
            "real sites train privately, which needs a helper that another party runs: its operator runs "
            "`isletguard helper init` on the sites' member.json files, and hands you access.json for "
            "`helper=`. To see each site's updates instead, if all sites allow it, pass `private=False`"
        )


def _check_hosts(devices: int, here: int, port: int) -> None:
    if here > MAX_NODES_HERE:
        raise InputError(
            f"one machine runs at most {MAX_NODES_HERE} nodes, not {here}; use `run`, "
            "or pass `set_up_only=True` and move the devices' folders to other hosts"
        )
    if here < devices and not port:
        raise InputError(
            "nodes on other hosts must know where to connect; give `port=`, or `set_up_only=True`"
        )
