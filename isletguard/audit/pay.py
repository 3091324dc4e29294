"""Checks a run's pay: when it was committed, that it follows from the rule, and whose each note is."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence

from isletguard.audit.models import RecordIndex
from isletguard.audit.private import PrivateAudit
from isletguard.audit.results import Failure, NotMadeError
from isletguard.core.errors import DistrustError, StorageError
from isletguard.core.plugins import Plugin
from isletguard.fl.network import Tier
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.crypto.stealth import MetaAddress
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.registry import MinedRecord, Registry
from isletguard.ledger.rewards.commitments import PAY_RECORDS, pay_id, terms_record
from isletguard.ledger.rewards.notes import draw_notes, payees_by_pool
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.run.folder import RunFolder
from isletguard.run.pay import open_rounds, pay_terms
from isletguard.run.summary import RoundSummary, Summary
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.contributions import Contributions, RoundContributions
from isletguard.server.evidence import EvidenceFolder
from isletguard.server.pay_evidence import AGREEMENT, ALLOCATION, Agreement, Allocation
from isletguard.server.rewards import weigh
from isletguard.server.roster import MEDIAN_MULTIPLE

# A utility's last digits depend on the processor. This is how far a device's share may be off, in notes.
_TOLERANCE_NOTES = 0.01


class PayAudit:
    """The two checks of pay. Each raises a `NotMadeError` if what it needs cannot be had."""

    def __init__(
        self, folder: RunFolder, summary: Summary, chain: Chain, deployment: Deployment, records: RecordIndex
    ) -> None:
        self._folder, self._summary, self._records = folder, summary, records
        self._registry, self._pools = Registry(chain, deployment), RewardPools(chain, deployment)
        self._run_id = bytes.fromhex(summary.run_id)
        self._private = PrivateAudit(folder, summary, records, None) if summary.config.private else None

    def check_terms(self) -> Iterator[Failure]:
        """Check, from the chain alone, that the summary's terms were committed in time, and kept."""
        first, second = self._commitments()
        terms = pay_terms(self._summary.config, self._pools.version)
        if first.record != terms_record(self._run_id, terms, first.record.root):
            yield Failure("the summary's reward rule, seed or notes are not those that the chain commits to")
        if any(each.block <= first.block for each in self._records.values()):
            yield Failure("the terms of pay were not committed before the first model")
        if any(
            log.block <= second.block for log, _ in self._pools.contract.events("PoolFunded", self._run_id)
        ):
            yield Failure("the allocation was not committed before the funding")
        pools = [pool for pool in self._pools.pools() if pool.name.run_id == self._run_id]
        if any(pool.fee_wei != terms.fee_wei for pool in pools):
            yield Failure("a pool's fee is not that of the terms")
        if terms.notes not in (None, funded := sum(len(pool.notes) for pool in pools)):
            yield Failure(f"the terms fix {terms.notes} notes, and {funded} were funded")

    def check_pay(self) -> Iterator[Failure]:
        """Check, with the provider's evidence, the allocation and the owner of each funded note."""
        first, second = self._commitments()
        stored = Checkpoints(self._folder.evidence)
        agreement, allocation = stored.load(AGREEMENT, Agreement), stored.load(ALLOCATION, Allocation)
        if agreement.terms_record() != first.record:
            raise LedgerError("the evidence's terms and payees are not those that the chain commits to")
        if len(agreement.payees) > self._summary.config.clients:
            raise LedgerError(f"there are {len(agreement.payees)} payees, more than the run has devices")
        yield from _check_caps(agreement)
        if strangers := sorted(
            (allocation.notes.keys() | allocation.weights.keys()) - agreement.payees.keys()
        ):
            raise LedgerError(f"{strangers[0]} is paid, but did not enrol")
        if agreement.allocation_record(allocation) != second.record:
            yield Failure("the evidence's allocation is not the one that the chain commits to")
        yield from _differences(allocation.notes, Allocation.of(allocation.weights, agreement.terms).notes)
        yield from self._check_owners(agreement, allocation)
        yield from self._check_summary(allocation)
        yield from self._check_weights(agreement, allocation)

    def _commitments(self) -> Sequence[MinedRecord]:
        mined = self._registry.records(pay_id(self._run_id))
        if not mined and self._pools.version == 1:
            raise NotMadeError(
                "The run made no commitment to its pay, as none of 0.2.0 did. Its rule, its allocation and "
                "whose each note is cannot be checked."
            )
        if len(mined) != PAY_RECORDS:
            raise LedgerError(f"the chain has {len(mined)} of the two commitments to this run's pay")
        return mined

    def _check_owners(self, agreement: Agreement, allocation: Allocation) -> Iterator[Failure]:
        """Derive each note from its owner's keys, and compare with the pools. No claim is looked at."""
        payees = {name: MetaAddress.parse(keys) for name, keys in agreement.payees.items()}
        due = payees_by_pool(allocation.notes, payees, agreement.terms.pool_size)
        for pool in (funded := [pool for pool in self._pools.pools() if pool.name.run_id == self._run_id]):
            owners = due[pool.name.index] if pool.name.index < len(due) else ()
            if strays := set(pool.notes) - set(draw_notes(pool.name, owners, agreement.note_secret)):
                yield Failure(
                    f"pool {pool.name.index} has {len(strays)} of {len(pool.notes)} notes that are not for "
                    "the devices they are due to"
                )
        if sum(len(pool.notes) for pool in funded) != (total := sum(allocation.notes.values())):
            yield Failure(f"the funded notes are not the {total} that are due")

    def _check_summary(self, allocation: Allocation) -> Iterator[Failure]:
        if any(each.notes != allocation.notes.get(each.name, 0) for each in self._summary.devices):
            yield Failure("the summary's notes of a device are not the allocation's")

    def _check_weights(self, agreement: Agreement, allocation: Allocation) -> Iterator[Failure]:
        """Apply the rule to the rounds' evidence again."""
        summary, rule = self._summary, self._summary.config.reward
        if isinstance(rule, Plugin) and not rule.is_loaded:
            raise NotMadeError(
                f"The notes are as committed, but the weights are unchecked: {rule.request()}."
            )
        cids = {
            (each.tier, each.round): each.model_cid
            for each in (*summary.initial_models, *summary.rounds)
            if each.model_cid
        }
        stored = (
            None
            if self._private
            else open_rounds(summary.config, self._folder, agreement.validation_sha256, cids)
        )
        rounds = []
        for each in summary.rounds:
            try:
                rounds.append(
                    RoundContributions(each.tier, each.round, self._accepted(each, agreement), stored)
                )
            except (DistrustError, LedgerError, StorageError) as error:
                yield Failure(str(error), each.tier, each.round)
                return
        weights = weigh(rule, Contributions(agreement.patients, rounds, agreement.terms.seed))
        notes = sum(allocation.notes.values())
        stated, due = (_shares(each, notes) for each in (allocation.weights, weights))
        for name in sorted(stated.keys() | due.keys()):
            if name not in due or abs(stated.get(name, 0) - due[name]) > _TOLERANCE_NOTES:
                yield Failure(
                    f"{name} was given a share of {stated.get(name, 0):.2f} notes, and the rule {rule} "
                    f"gives it {due.get(name, 0):.2f}"
                )

    def _accepted(self, listed: RoundSummary, agreement: Agreement) -> dict[str, int]:
        """Return the counts under a round's recorded root, by device."""
        if self._private:
            return self._private.decision(listed).counted
        mined = self._records.get((listed.tier, listed.round))
        evidence = EvidenceFolder(self._folder.evidence).load(listed.tier, listed.round)
        if mined is None or evidence.root() != mined.record.root:
            raise LedgerError("the counts by which it is paid are not under a recorded root")
        # The leaves stand in the order of the names, so two devices' counts cannot be swapped afterwards.
        names = [each.name for each in evidence.accepted]
        if names != sorted(agreement.payees.keys() & set(names)):
            raise LedgerError("its updates are not those of enrolled devices, in their order")
        for each in evidence.accepted:
            if each.samples > agreement.most_samples[each.name][listed.tier]:
                raise LedgerError(f"{each.name} is counted with more samples than it enrolled with")
        return {each.name: each.samples for each in evidence.accepted}


def _check_caps(agreement: Agreement) -> Iterator[Failure]:
    for tier in Tier:
        each_patient = {
            name: most[tier] / agreement.patients[name] for name, most in agreement.most_samples.items()
        }
        cap = MEDIAN_MULTIPLE * statistics.median(each_patient.values())
        if over := [name for name, samples in each_patient.items() if samples > cap + 1]:
            yield Failure(f"{over[0]} was enrolled with over {MEDIAN_MULTIPLE} times the median's samples")


def _shares(weights: Mapping[str, float], notes: int) -> dict[str, float]:
    total = math.fsum(weights.values())
    return {name: weight / total * notes for name, weight in weights.items()}


def _differences(given: Mapping[str, int], due: Mapping[str, int]) -> Iterator[Failure]:
    for name in sorted(given.keys() | due.keys()):
        if given.get(name, 0) != due.get(name, 0):
            yield Failure(
                f"{name} has {given.get(name, 0)} of the notes, and its weight gives it {due.get(name, 0)}"
            )
