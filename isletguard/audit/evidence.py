"""Recomputes each round's root and aggregate from the provider's private evidence."""

import hashlib
from collections.abc import Iterator

from safetensors import SafetensorError

from fl import network
from fl.network import Tier
from isletguard.audit.models import Records
from isletguard.audit.verdict import Failure
from isletguard.folder import RunFolder
from isletguard.summary import Round, Summary
from ledger.errors import LedgerError
from ledger.files import read_bytes
from ledger.registry import Record
from server.aggregation import Contribution, fault, federated_average
from server.evidence import EvidenceFolder


def check_evidence(folder: RunFolder, summary: Summary, records: Records) -> Iterator[Failure]:
    kept = EvidenceFolder(folder.evidence)
    for listed in summary.rounds:
        if mined := records.get((listed.tier, listed.round)):
            try:
                _recompute(kept, listed, mined.record)
            except LedgerError as error:
                yield Failure(str(error), listed.tier, listed.round)
    for tier in Tier:
        for path in sorted(folder.evidence.glob(f"{tier}-*")):
            number = path.name.partition("-")[2]
            if number.isdecimal() and (tier, int(number)) not in records:
                yield Failure("there is evidence of it, but no record on the chain", tier, int(number))


def _recompute(kept: EvidenceFolder, listed: Round, record: Record) -> None:
    evidence = kept.load(listed.tier, listed.round)
    if not evidence.accepted or evidence.root() != record.root:
        raise LedgerError("the updates' hashes, counts and salts do not give the recorded root")
    if (len(evidence.accepted), len(evidence.refused)) != (listed.accepted, listed.refused):
        raise LedgerError("the summary's numbers of accepted and refused updates are not the evidence's")
    contributions: list[Contribution] = []
    for entry in evidence.accepted:
        content = read_bytes(kept.update_path(listed.tier, listed.round, entry.name))
        if hashlib.sha256(content).digest() != entry.update_sha256:
            raise LedgerError(f"the update of {entry.name} is not the one under the recorded root")
        try:
            weights = network.decode(content)
        except (SafetensorError, KeyError, TypeError) as error:
            raise LedgerError(f"the update of {entry.name} is not a file of weights") from error
        if reason := fault(weights, contributions[0].weights if contributions else weights):
            raise LedgerError(f"the update of {entry.name} should have been refused: {reason}")
        contributions.append(Contribution(entry.name, weights, entry.samples))
    if network.digest(federated_average(contributions)) != record.model_sha256:
        raise LedgerError("the recorded model is not the weighted mean of the updates")
