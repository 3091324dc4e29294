"""Runs a federation on a SuperLink and SuperNodes, from deploying the contracts to the claims.

Each part skips what is done, so running it again finishes a stopped run.
"""

from collections.abc import Callable

from isletguard.display.progress import StageTimer
from isletguard.distributed import claims, superlink
from isletguard.distributed.setup import Parties, nodes_here, set_up
from isletguard.onchain.access import ChainAccess
from isletguard.onchain.connection import CheckedNode, RunLedger, open_ledger
from isletguard.onchain.relaying import queue_folder
from isletguard.onchain.session import read_session
from isletguard.pipeline.launching import lock_run, resume_hint
from isletguard.report.refresh import refresh, rewrite
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.summary import Summary
from isletguard.server.outcome import FederationResult


def prepare(
    plan: RunPlan, folder: RunFolder, node: CheckedNode | None, parties: Parties, stage: StageTimer
) -> RunLedger:
    """Deploy the contracts and write the hosts' files. The caller must hold the run's lock."""
    folder.prepare()
    with stage("deploy"):
        ledger = open_ledger(folder, node)
    set_up(plan, folder, parties, stage)
    return ledger


def vouch_for_windows(folder: RunFolder, access: ChainAccess) -> None:
    """Enter in the summary that each fully claimed pool went out in one window.

    The chain cannot show this, so a relayer elsewhere has to say so.
    """
    with lock_run(folder, access, "federate"):
        session = read_session(folder.root, access)
        refresh(session, [pool.name.id for pool in session.pools.pools()])


def federate(
    plan: RunPlan,
    folder: RunFolder,
    node: CheckedNode | None,
    access: ChainAccess,
    parties: Parties,
    port: int,
    remark: Callable[[str], None],
) -> Summary:
    """Set up, train, pay and, where this machine can, claim; return the run's summary.

    The SuperLink listens on `port`, or on any if that is 0. `remark` is told of it, and of each node that
    ends.
    """
    stage, rpc = StageTimer(), access.rpc or ""
    with lock_run(folder, access, "federate", port):
        ledger = prepare(plan, folder, node, parties, stage)
        if folder.summary.exists():
            refresh(ledger.session)
            rewrite(folder)
        else:
            if not FederationResult.is_stored(folder.checkpoints):
                superlink.train(plan, folder, ledger, rpc, port, stage, remark)
            outcome = FederationResult.load(folder.checkpoints)
            from isletguard.pipeline.provider import conclude

            conclude(plan.model_copy(update={"claim": False}), folder, outcome, ledger, stage)
    here = nodes_here(plan, folder)
    # A user's key is the provider's, which must not be the relayer's. And all wallets must be here, since
    # claiming a part of a pool alone would cost anonymity.
    can_claim = plan.claim and ledger.session.payer is None and len(here) == plan.settings.clients
    if can_claim and (ledger.session.unclaimed_wei() or any(queue_folder(folder).glob("*.json"))):
        with resume_hint(folder, access, "federate"), stage("claim"):
            claims.claim(folder, here, rpc, plan.settings.rewards.claim_window_s)
    return Summary.load(folder)
