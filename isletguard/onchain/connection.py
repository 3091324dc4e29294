"""Opens a run's ledger: the chain, the contracts on it, and the accounts that send transactions."""

from collections.abc import Callable
from dataclasses import dataclass

from isletguard.core.errors import InputError
from isletguard.fl.network import Tier
from isletguard.ledger.chain.artifact import CONTRACTS_VERSION
from isletguard.ledger.chain.connection import Chain, ether
from isletguard.ledger.chain.deployment import CONTRACTS, deploy_gas_limit
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.registry import COUNTERSIGNED_GAS_LIMIT, RECORD_GAS_LIMIT, Registry, check_takes_helper
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.rewards import costs
from isletguard.ledger.rewards.allocation import max_notes
from isletguard.ledger.rewards.commitments import PAY_RECORDS
from isletguard.ledger.rewards.pools import RewardPools, check_fundable
from isletguard.onchain import deployments
from isletguard.onchain.access import ChainAccess, Payer
from isletguard.onchain.session import Session, key_folder_of
from isletguard.run.folder import LedgerFolder, RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings


@dataclass(frozen=True)
class CheckedNode:
    """An Ethereum node that a run can use, checked before the run's folder is made."""

    chain: Chain
    payer: Payer | None = None
    shared: LedgerFolder | None = None
    """The deployment to reuse."""


@dataclass(frozen=True)
class RunLedger:
    """The contracts of a run, with the provider's and the relayer's accounts."""

    session: Session
    provider: Sender
    relayer: Relayer
    registry: Registry
    pools: RewardPools

    @property
    def deployed_by_run(self) -> bool:
        return self.session.key_folder == self.session.folder


def connect_node(
    access: ChainAccess, settings: Settings, claim: bool, remark: Callable[[str], None]
) -> CheckedNode:
    """Connect a new run to its node, find a deployment to reuse, and check that the payer can afford it.

    `remark` is told whether the run reuses contracts or deploys its own. Contracts of an earlier release are
    reused only if `access` names them.
    """
    chain = access.connect()
    payer = access.payer(chain)
    shared = LedgerFolder(access.deployment) if access.deployment else deployments.find(chain, payer)
    version = deployments.load(shared).version if shared else CONTRACTS_VERSION
    if shared and version < CONTRACTS_VERSION and not access.deployment:
        remark(f"{outdated(shared)} `deploy` makes new ones for runs to share.")
        shared, version = None, CONTRACTS_VERSION
    if shared:
        deployments.check_provider(shared, deployments.load_on(chain, shared), payer)
        check_fundable(settings.rewards.terms(), version)
        if settings.private:
            check_takes_helper(version)
    if payer:
        spent = _max_spent(settings, chain.block_gas_limit(), version, deploying=shared is None, claim=claim)
        check_funds_suffice(chain, payer, *spent)
    if shared:
        remark(f"Reusing the deployment in {shared.root}.")
        if version < CONTRACTS_VERSION:
            remark(outdated(shared))
    else:
        remark(f"{deployments.loss(chain) or ''} This run deploys its own contracts.".lstrip())
    return CheckedNode(chain, payer, shared)


def outdated(folder: LedgerFolder) -> str:
    """Return a sentence for the user on a deployment of version 1."""
    return f"{folder.root} has the contracts of an earlier release, whose claims cost several times the gas."


def reconnect_node(access: ChainAccess, plan: RunPlan, folder: RunFolder) -> CheckedNode | None:
    """Connect a stopped run to the chain and the contracts that it used. A budget counts from this call."""
    if plan.ledger == "embedded":
        if access.rpc is not None:
            raise InputError(f"{folder.root} was begun on the embedded chain; drop `rpc=`")
        return None
    if access.rpc is None:
        raise InputError(f"{folder.root} was begun on a node; name it with `rpc=`")
    chain = access.connect()
    payer = access.payer(chain)
    if folder.deployment.exists():
        deployment = deployments.load_on(chain, folder)
        key_folder = key_folder_of(folder, chain, deployment, access)
        deployments.check_provider(key_folder, deployment, payer)
        return CheckedNode(chain, payer, key_folder if plan.ledger == "shared" else None)
    if plan.ledger == "own":
        return CheckedNode(chain, payer)
    return connect_node(access, plan.settings, plan.claim, lambda _: None)


def check_funds_suffice(chain: Chain, payer: Payer, gas: int, value_wei: int = 0) -> None:
    """Refuse a job that could run out of ether half-way."""
    max_wei, address = gas * chain.gas_price_wei() + value_wei, payer.account.address
    if max_wei > payer.budget_wei:
        raise InputError(
            f"this may cost {ether(max_wei)}, more than the `budget=` of {ether(payer.budget_wei)}"
        )
    if not chain.is_development and (balance_wei := chain.balance_wei(address)) < max_wei:
        raise InputError(f"this may cost {ether(max_wei)}, and {address} has only {ether(balance_wei)}")


def _max_spent(
    settings: Settings, block_gas_limit: int, version: int, *, deploying: bool, claim: bool
) -> tuple[int, int]:
    """Return the summed gas limits of a run's transactions, and the most wei that its notes can hold."""
    terms = settings.rewards.terms()
    notes, records = max_notes(settings.clients, terms.pool_size), len(Tier) * (settings.rounds + 1) + 1
    pools = notes // terms.pool_size
    gas = records * (COUNTERSIGNED_GAS_LIMIT if settings.private else RECORD_GAS_LIMIT)
    gas += PAY_RECORDS * RECORD_GAS_LIMIT + pools * costs.fund_gas_limit(terms.pool_size, version)
    if claim:
        gas += pools * costs.pool_gas_limit(terms.pool_size, block_gas_limit, version)
    if deploying:
        gas += sum(map(deploy_gas_limit, CONTRACTS))
    return gas, notes * terms.note_wei


def open_ledger(folder: RunFolder, node: CheckedNode | None = None) -> RunLedger:
    """Open the run's contracts, and deploy them if there are none. Without a node the chain is embedded."""
    node = node or CheckedNode(Chain.embedded(folder.chain))
    key_folder = node.shared or folder
    provider = deployments.provider_sender(node.chain, node.payer, key_folder, folder)
    # Devices of a resumed run check the last record before the provider sends anything.
    provider.settle()
    if node.shared:
        deployment = deployments.load(node.shared)
        deployment.save(folder.deployment)
    elif folder.deployment.exists():
        deployment = deployments.load_on(node.chain, folder)
    else:
        deployment = deployments.deploy_into(folder, provider)
    session = Session(node.chain, deployment, folder, key_folder, node.payer)
    # A user's key relays too, so that one budget covers the run, even where gas outgrows the fee.
    relayer = Relayer(
        session.pools, provider if node.payer else session.relayer(), at_a_loss=bool(node.payer)
    )
    return RunLedger(session, provider, relayer, Registry(node.chain, deployment), session.pools)
