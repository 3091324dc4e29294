"""The course of `federate`. Each part skips what is done, so running it again finishes a stopped run."""

from isletguard.display.progress import Stages
from isletguard.distributed import claims
from isletguard.distributed import superlink as link
from isletguard.distributed.setup import Parties, nodes_here, set_up
from isletguard.ledger.relay.service import held_in, unclaimed_wei
from isletguard.onchain.access import Access
from isletguard.onchain.connection import Connection, Node, connect
from isletguard.onchain.session import read_site
from isletguard.pipeline.launching import advising, working_on
from isletguard.report.refresh import refresh
from isletguard.run.folder import RunFolder
from isletguard.run.plan import Plan
from isletguard.run.summary import Summary
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.outcome import Outcome

# The checkpoint with which server.federation ends.
_OUTCOME = "outcome"


def is_trained(folder: RunFolder) -> bool:
    """Whether the nodes have done their part."""
    return (folder.checkpoints / f"{_OUTCOME}.json").exists()


def prepare(plan: Plan, folder: RunFolder, node: Node | None, parties: Parties, stage: Stages) -> Connection:
    """Under the run's lock."""
    folder.prepare()
    with stage("deploy"):
        ledger = connect(folder, node)
    set_up(plan, folder, parties, stage)
    return ledger


def vouch_for_windows(folder: RunFolder, access: Access) -> None:
    """The chain cannot show that a pool went out in one window. A relayer elsewhere has to say so."""
    with working_on(folder, access, "federate"):
        site = read_site(folder.root, access)
        refresh(site, [pool.name.id for pool in site.pools.pools()])


def federate(
    plan: Plan, folder: RunFolder, node: Node | None, access: Access, parties: Parties, port: int
) -> Summary:
    stage, rpc = Stages(), access.rpc or ""
    with working_on(folder, access, "federate"):
        ledger = prepare(plan, folder, node, parties, stage)
        if folder.summary.exists():
            from isletguard.report.page import write_report

            refresh(ledger.site)
            write_report(folder)
        else:
            outcome = Checkpoints(folder.checkpoints).once(
                _OUTCOME, Outcome, lambda: link.train(plan, folder, ledger, rpc, port, stage)
            )
            from isletguard.pipeline.provider import conclude

            conclude(plan.model_copy(update={"claim": False}), folder, outcome, ledger, stage)
    here = nodes_here(plan, folder)
    # A user's key is the provider's, which must not be the relayer's. And a part of a pool must not go alone.
    can_claim = plan.claim and ledger.site.payer is None and len(here) == plan.settings.clients
    if can_claim and (unclaimed_wei(ledger.site) or any(held_in(folder).glob("*.json"))):
        with advising(folder, access, "federate"), stage("claim"):
            claims.claim(folder, here, rpc, plan.settings.rewards.claim_window_s)
    return Summary.load(folder)
