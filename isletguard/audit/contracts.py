"""Checks the contracts' code, their ring signatures, their funds, and the summary's account of them."""

from collections.abc import Iterator
from itertools import zip_longest

from isletguard.audit.models import RecordIndex
from isletguard.audit.results import Failure, Gap
from isletguard.ledger.activity import read_activity
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.crypto import ring_reference, triptych_reference
from isletguard.ledger.crypto.triptych import TriptychProof
from isletguard.ledger.incidents.reports import FiledReport, Incidents
from isletguard.ledger.registry import Registry
from isletguard.ledger.rewards.notes import Pool
from isletguard.ledger.rewards.pools import Payout, RewardPools
from isletguard.onchain.ledger_summary import read_ledger_summary
from isletguard.run.summary import Summary


def check_code(chain: Chain, deployment: Deployment) -> Iterator[Failure]:
    """Check that the chain has our contracts, made by our init code in the transactions named."""
    foreign = deployment.foreign_code(chain)
    for name in foreign:
        address = deployment.contracts[name]
        if chain.code(address):
            yield Failure(f"the code of {name} at {address} is not ours, or has another provider")
        else:
            cause = "" if chain.is_embedded else ": it was restarted with an empty chain, or is another chain"
            yield Failure(f"{chain.name} has no {name} at {address}{cause}")
    if not foreign:
        for name in deployment.foreign_creations(chain):
            yield Failure(
                f"the transaction in deployment.json did not create {name} with our init code, so its "
                "storage may have been planted"
            )
        # Events are read from the first block on, so a later one would hide some.
        receipts = deployment.receipts(chain)
        made = [receipt.contract_address for receipt in receipts]
        late_by = min((each.block for each in receipts), default=0) - deployment.first_block
        # A reorganisation can move them to later blocks.
        if made != list(deployment.contracts.values()) or late_by < 0 or (late_by and chain.is_development):
            yield Failure("deployment.json misstates the block or the transactions that made the contracts")


def check_countersignatures(
    chain: Chain, deployment: Deployment, records: RecordIndex, helper: str | None
) -> Iterator[Failure]:
    """Check that the chain binds the run to the stated `helper`, or to none, and verify each signature."""
    registry = Registry(chain, deployment)
    for run_id in {mined.record.run_id for mined in records.values()}:
        if (bound := registry.helper_of(run_id)) != helper:
            yield Failure(f"the run's helper is {bound or 'none'} on the chain, not {helper or 'none'}")
            return
    if helper is None:
        return
    for key, mined in records.items():
        signature = registry.countersignature_of(mined)
        if not (signature and signature.helper == helper and signature.covers(deployment, mined.record)):
            yield Failure("the helper's key did not sign this record", *key)


def check_signatures(chain: Chain, deployment: Deployment, run_id: bytes) -> Iterator[Failure | Gap]:
    """Verify the run's claims and all incident reports again, with the reference verifier."""
    pools, incidents = RewardPools(chain, deployment), Incidents(chain, deployment)
    history = pools.history()
    for payout in history.payouts:
        pool = history.pool_by_id[payout.pool_id]
        if pool.name.run_id == run_id:
            yield from _findings(payout, _claim_is_valid(pools, pool, payout))
    for report in history.reports:
        signed = incidents.signature_of(report)
        valid = signed and signed[1].image_x == report.image_x and ring_reference.verify(*signed)
        yield from _findings(report, valid)
    if len(history.payout_by_image) != len(history.payouts):
        yield Failure("one key image was paid twice")


def _claim_is_valid(pools: RewardPools, pool: Pool, payout: Payout) -> bool | None:
    """Verify a paid claim, or return None if its signature cannot be read back."""
    signature, parties = pools.signature_of(payout), (payout.recipient, payout.relayer)
    if isinstance(signature, TriptychProof):
        return triptych_reference.verify(pool.statement(*parties, payout.fee_wei), signature)
    return signature and ring_reference.verify(pool.statement_v1(*parties), signature)


def _findings(event: Payout | FiledReport, valid: bool | None) -> Iterator[Failure | Gap]:
    # This is a gap and not a failure, or any note's owner could spoil the audit of an honest run.
    if valid is None:
        yield Gap(
            f"A signature in {event.transaction} cannot be read back, as it was sent by another contract or "
            "in an unusual encoding. Only our contract has verified it."
        )
    elif not valid:
        yield Failure(f"the ring signature in {event.transaction} is not valid")


def check_funds(chain: Chain, deployment: Deployment, run_id: bytes) -> Iterator[Failure]:
    """Check that the run funded rewards, that all wei are accounted for, and that the contract is solvent."""
    pools = RewardPools(chain, deployment)
    own, whole = pools.totals(run_id), pools.totals()
    if not own.funded_wei:
        yield Failure("the run funded no rewards")
    if not (own.balances and whole.balances):
        yield Failure("what was funded is not what was paid, refunded and is unclaimed")
    if pools.balance_wei() < whole.unclaimed_wei + pools.credited_wei():
        yield Failure("the contract's balance does not cover the unclaimed notes and the credits")


def check_ledger_summary(
    chain: Chain, deployment: Deployment, summary: Summary, records: RecordIndex, *, offline: bool
) -> Iterator[Failure]:
    """Check the summary's transactions, gas and rewards against the chain, as of the summary's block.

    An `offline` audit cannot tell whether the exported chain was an embedded one.
    """
    stated = summary.ledger
    ledger_summary = read_ledger_summary(
        chain,
        deployment,
        bytes.fromhex(summary.run_id),
        stated.deployed_by_run or chain.is_embedded,
        stated.block,
    )
    rounds = {mined.transaction: key for key, mined in records.items()}
    for listed, mined in zip_longest(summary.transactions, ledger_summary.transactions):
        if listed != mined:
            name = (mined or listed).hash
            yield Failure(
                f"the summary's transactions differ from the chain's at {name}", *rounds.get(name, ())
            )
            break
    actual = ledger_summary.update_summary(summary)
    for part, listed_part, actual_part in (
        ("ledger", stated, actual.ledger),
        ("rewards", summary.rewards, actual.rewards),
    ):
        for key, value in listed_part:
            if value != getattr(actual_part, key) and not (offline and key == "embedded"):
                yield Failure(f"the summary's {part}.{key} is not what the chain shows")
    # Summaries of 0.2.0 state it before the claims are in.
    so_far = ledger_summary.gas_so_far_per_update(sum(each.accepted for each in summary.rounds))
    if summary.gas_per_update not in (actual.gas_per_update, so_far):
        yield Failure(f"the summary's gas_per_update is not {actual.gas_per_update}")
    terms = summary.config.rewards
    if any(
        (len(each.pool.notes), each.pool.note_wei) != (terms.pool_size, terms.note_wei)
        for each in ledger_summary.activity.pools
    ):
        yield Failure("the settings' pool size or note value is not that of the funded pools")


def later_transactions(chain: Chain, deployment: Deployment, summary: Summary) -> int:
    """Count the run's transactions that came after the summary's block."""
    receipts = read_activity(chain, deployment, bytes.fromhex(summary.run_id)).receipts
    return sum(receipt.block > summary.ledger.block for receipt in receipts)
