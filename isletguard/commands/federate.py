"""The `isletguard federate` command."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options
from isletguard.core.errors import InputError
from isletguard.display.terminal import print_json, say

_HOSTS = "Several hosts"


def federate(
    rpc: Annotated[
        str,
        Option(
            metavar="URL", help="The Ethereum node of the chain that all parties share.", show_default=False
        ),
    ],
    files: options.MoreFiles = None,
    clients: options.Clients = None,
    rounds: options.Rounds = None,
    seed: options.Seed = None,
    out: options.OutRun = None,
    config: options.Config = None,
    assignments: options.Set = None,
    strategy: options.Strategy = None,
    reward: options.Reward = None,
    sites: Annotated[
        bool,
        Option(
            "--sites",
            help="Train with real sites. Follow it with the node.pub file of each.",
            rich_help_panel=options.REAL_DATA,
        ),
    ] = False,
    weights: options.SiteWeights = None,
    private: options.Private = None,
    epsilon: options.EpsilonOption = None,
    helper: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The access.json that the helper's operator gave you.",
            rich_help_panel=options.PRIVACY,
        ),
    ] = None,
    members_consent: options.MembersConsent = False,
    link_name: Annotated[
        list[str] | None,
        Option(
            metavar="HOST",
            help="A name by which other hosts reach this one. It goes into the TLS certificate. Repeatable.",
            rich_help_panel=_HOSTS,
        ),
    ] = None,
    port: Annotated[
        int,
        Option(
            metavar="N",
            min=0,
            max=65_535,
            help="The SuperLink's port. It listens on loopback only.",
            show_default="a free one",
            rich_help_panel=_HOSTS,
        ),
    ] = 0,
    deployment: options.DeploymentFolder = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    confirmations: options.Confirmations = None,
    set_up_only: Annotated[
        bool,
        Option(
            "--set-up-only",
            help="Write the files that the other hosts need, and stop.",
            rich_help_panel=_HOSTS,
        ),
    ] = False,
    claim: Annotated[
        bool, Option(help="Claim the devices' rewards now, or leave them for `wallet send`.")
    ] = True,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    one_window: Annotated[
        bool,
        Option(
            "--one-window",
            help="For a finished run, record the relayer's statement that it sent each pool's claims "
            "together.",
        ),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """As the provider, run a federation over the network.

    It does the job of `run` on Flower's SuperLink and SuperNodes, with TLS and
    node authentication.
    """
    from isletguard.commands.results import show_run
    from isletguard.display.progress import StageTimer
    from isletguard.distributed.launching import begin_federation, reopen_federation
    from isletguard.distributed.pipeline import federate, prepare, vouch_for_windows
    from isletguard.distributed.setup import Parties, nodes_here
    from isletguard.onchain.access import ChainAccess
    from isletguard.pipeline.launching import RunRequest, lock_run
    from isletguard.run.config import parse_assignments
    from isletguard.run.folder import RunFolder

    paths = options.files_after("--sites", sites, files)
    parties = Parties.of(link_name or (), paths, helper)
    if paths and clients is not None:
        raise InputError("--clients is for simulated devices; with --sites there is one for each key")
    given: dict[str, object] = {"clients": clients, "rounds": rounds, "seed": seed}
    given |= {"strategy": strategy, "reward": reward, "members_consent": members_consent or None}
    given |= {"private": private, "epsilon": epsilon, "weights": weights}
    access = ChainAccess(rpc, deployment, keystore, budget, confirmations)
    assigned = parse_assignments(assignments or ())
    request = RunRequest(out, config, given, len(paths), claim, access, "federate", assigned, sites)
    if one_window and not (resume and out and RunFolder(out).summary.exists()):
        raise InputError("--one-window is for a finished run, with --resume and --out")
    launch = reopen_federation if resume else begin_federation
    plan, folder, node = launch(request, parties, port, set_up_only=set_up_only)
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
    summary = federate(plan, folder, node, access, parties, port, say)
    show_run(summary, folder, as_json)
    if int(summary.rewards.unclaimed_wei):
        say("Notes are unclaimed. A relayer runs `relay --listen`, and each site `wallet send`.")
        say(f"To bring the summary up to date afterwards: {again}")
