"""Recomputes each round's root and aggregate from the provider's private evidence."""

from collections.abc import Iterator

from isletguard.audit.models import RecordIndex
from isletguard.audit.results import Failure
from isletguard.core.errors import StorageError
from isletguard.fl import network
from isletguard.fl.network import Tier
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.registry import Record
from isletguard.run.folder import RunFolder
from isletguard.run.summary import RoundSummary, Summary
from isletguard.server.aggregation import aggregate, find_malformation
from isletguard.server.evidence import EvidenceFolder
from isletguard.server.strategies import AggregationPolicy


def check_evidence(folder: RunFolder, summary: Summary, records: RecordIndex) -> Iterator[Failure]:
    """Yield a failure for each round whose evidence and record on the chain do not agree."""
    stored = EvidenceFolder(folder.evidence)
    for listed in summary.rounds:
        if mined := records.get((listed.tier, listed.round)):
            try:
                _recompute(stored, listed, mined.record, summary.config.policy)
            except (LedgerError, StorageError) as error:
                yield Failure(str(error), listed.tier, listed.round)
    for tier in Tier:
        for path in sorted(folder.evidence.glob(f"{tier}-*")):
            number = path.name.partition("-")[2]
            if number.isdecimal() and (tier, int(number)) not in records:
                yield Failure("there is evidence of it, but no record on the chain", tier, int(number))


def _recompute(
    stored: EvidenceFolder, listed: RoundSummary, record: Record, policy: AggregationPolicy
) -> None:
    """Raise unless the evidence gives the recorded root and model, and the summary's counts."""
    evidence = stored.load(listed.tier, listed.round)
    if not evidence.accepted or evidence.root() != record.root:
        raise LedgerError("the updates' hashes, counts and salts do not give the recorded root")
    if (len(evidence.accepted), len(evidence.refused)) != (listed.accepted, listed.refused):
        raise LedgerError("the summary's numbers of accepted and refused updates are not the evidence's")
    contributions = stored.updates(evidence)
    for each in contributions:
        if reason := find_malformation(each.weights, contributions[0].weights):
            raise LedgerError(f"the update of {each.name} should have been refused: {reason}")
    if len(contributions) + len(evidence.refused) < policy.quorum:
        raise LedgerError(f"fewer devices answered than the quorum of {policy.quorum}")
    if network.digest(aggregate(policy, contributions, len(evidence.refused))) != record.model_sha256:
        raise LedgerError(f"the recorded model is not the {policy.strategy} of the updates")
