"""isletguard federate"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options
from isletguard.core.errors import InputError
from isletguard.display.terminal import print_json, say

# Each is two processes, of which one holds TensorFlow.
MAX_NODES_HERE = 16


def federate(
    rpc: Annotated[
        str, Option(metavar="URL", help="An Ethereum node, which all parties share.", show_default=False)
    ],
    files: options.MoreFiles = None,
    clients: options.Clients = None,
    rounds: options.Rounds = None,
    seed: options.Seed = None,
    out: options.OutRun = None,
    config: options.Config = None,
    strategy: options.Strategy = None,
    sites: Annotated[
        bool, Option("--sites", help="Train with real sites: FILE... has the node.pub of each.")
    ] = False,
    link_name: Annotated[
        list[str] | None,
        Option(metavar="HOST", help="A name by which other hosts reach this one, for its certificate."),
    ] = None,
    port: Annotated[
        int,
        Option(metavar="N", min=0, max=65_535, help="Of the SuperLink, on loopback.", show_default="any"),
    ] = 0,
    deployment: options.DeploymentFolder = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    set_up_only: Annotated[
        bool, Option("--set-up-only", help="Stop once the files for all hosts are written.")
    ] = False,
    claim: Annotated[bool, Option(help="Claim the rewards, or leave them for `wallet send`.")] = True,
    resume: Annotated[bool, Option("--resume", help="Go on with the federation in --out.")] = False,
    one_window: Annotated[
        bool,
        Option("--one-window", help="Enter a relayer's word that it sent each pool of a finished run whole."),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Run the federation on Flower's SuperLink and SuperNodes, with TLS and node authentication."""
    from isletguard.commands.results import show_run
    from isletguard.display.progress import StageTimer
    from isletguard.distributed.credentials import link_names, read_public_keys
    from isletguard.distributed.folders import LinkFolder
    from isletguard.distributed.pipeline import federate, is_trained, prepare, vouch_for_windows
    from isletguard.distributed.setup import Parties, count_here, nodes_here
    from isletguard.distributed.supervisor import vacant_port
    from isletguard.onchain.access import ChainAccess
    from isletguard.pipeline.launching import RunRequest, load_stopped_run, lock_run, plan_new_run
    from isletguard.run.folder import RunFolder

    paths = options.files_after("--sites", sites, files)
    parties = Parties(link_names(link_name or ()), read_public_keys(paths))
    if paths and clients is not None:
        raise InputError("--clients is for simulated devices; with --sites there is one for each key")
    given: dict[str, int | str | None] = {"clients": clients, "rounds": rounds, "seed": seed}
    access = ChainAccess(rpc, deployment, keystore, budget)
    request = RunRequest(out, config, given | {"strategy": strategy}, len(paths), claim, access, "federate")
    if one_window and not (resume and out and RunFolder(out).summary.exists()):
        raise InputError("--one-window is for a finished run, with --resume and --out")
    vacant_port(port)
    if resume:
        plan, node = load_stopped_run(request)
        folder = RunFolder(Path(out or ""))
        if (paths or link_name) and LinkFolder(folder).run_config.exists():
            raise InputError(f"{out} is set up already; drop --sites and --link-name")
        if not (set_up_only or is_trained(folder)):
            _check_hosts(plan.settings.clients, count_here(plan, folder), port)
    else:
        settings = request.settings()
        if settings.poisoned:
            raise InputError("a provider cannot make a node hostile; measure poisoning with `run`")
        if not set_up_only:
            _check_hosts(settings.clients, 0 if paths else settings.clients, port)
        plan, node = plan_new_run(request)
        folder = plan.begin(out)
    again = f"isletguard federate --resume --out {shlex.quote(str(folder.root))} --rpc URL"

    if set_up_only:
        with lock_run(folder, access, "federate"):
            prepare(plan, folder, node, parties, StageTimer())
        folders = [str(each.root) for each in nodes_here(plan, folder)]
        if as_json:
            print_json({"run": str(folder.root), "public": str(folder.public), "nodes": folders})
        elif folders:
            print(f"Move a folder from {folder.devices} to each host, then: {again} --port N")
        else:
            print(f"Hand a copy of {folder.public} to each site, then: {again} --port N")
        return
    if one_window:
        vouch_for_windows(folder, ChainAccess(rpc, deployment))
    summary = federate(plan, folder, node, access, parties, port)
    show_run(summary, folder, as_json)
    if int(summary.rewards.unclaimed_wei):
        say("Notes are unclaimed. A relayer runs `relay --listen`, and each site `wallet send`.")
        say(f"To bring the summary up to date afterwards: {again}")


def _check_hosts(devices: int, here: int, port: int) -> None:
    if here > MAX_NODES_HERE:
        raise InputError(
            f"one machine runs at most {MAX_NODES_HERE} nodes, not {here}; use `run`, "
            "or pass --set-up-only and move the devices' folders to other hosts"
        )
    if here < devices and not port:
        raise InputError("nodes on other hosts must know where to connect; give --port, or --set-up-only")
