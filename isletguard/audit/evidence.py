"""Recomputes each round's sample, root and aggregate from the provider's private evidence."""

from collections.abc import Iterator, Sequence

from safetensors import SafetensorError

from isletguard.audit.models import RecordIndex
from isletguard.audit.results import Failure, NotMadeError
from isletguard.core.errors import FederationError, StorageError
from isletguard.core.plugins import Plugin
from isletguard.fl import network
from isletguard.fl.network import Tier, Weights
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.ledger.registry import Record
from isletguard.run.folder import RunFolder
from isletguard.run.summary import RoundSummary, Summary
from isletguard.server.aggregation import WeightedUpdate, find_malformation
from isletguard.server.evidence import EvidenceFolder, RoundEvidence
from isletguard.server.sampling import dropouts, sample
from isletguard.server.strategies import AggregationPolicy
from isletguard.server.strategy_driver import StrategyDriver


def check_evidence(folder: RunFolder, summary: Summary, records: RecordIndex) -> Iterator[Failure]:
    """Yield a failure for each round whose evidence and record on the chain do not agree."""
    strategy = summary.config.strategy
    is_missing = isinstance(strategy, Plugin) and not strategy.is_loaded
    for tier in Tier:
        yield from _check_tier(folder, summary, records, tier, with_models=not is_missing)
        for path in sorted(folder.evidence.glob(f"{tier}-*")):
            number = path.name.partition("-")[2]
            if number.isdecimal() and (tier, int(number)) not in records:
                yield Failure("there is evidence of it, but no record on the chain", tier, int(number))
    if isinstance(strategy, Plugin) and is_missing:
        raise NotMadeError(f"The roots are checked, but not the aggregates: {strategy.request()}.")


def _check_tier(
    folder: RunFolder, summary: Summary, records: RecordIndex, tier: Tier, *, with_models: bool
) -> Iterator[Failure]:
    """Check a tier's rounds in order, and `with_models` lead a new strategy through them."""
    stored, policy = EvidenceFolder(folder.evidence), summary.config.policy
    driver: StrategyDriver | None = None
    for listed in summary.rounds:
        if listed.tier is not tier or (mined := records.get((tier, listed.round))) is None:
            continue
        try:
            evidence = stored.load(tier, listed.round)
            updates = _checked_updates(stored, evidence, listed, mined.record)
            _check_sample(policy, evidence)
            if with_models:
                driver = driver or StrategyDriver(policy, tier, {*evidence.asked, *evidence.unasked})
                model = _model_before(folder, summary, listed) if driver.has_state else {}
                driver.configure(listed.round, model)
                if network.digest(driver.aggregate(model, evidence, updates)) != mined.record.model_sha256:
                    raise LedgerError(f"the recorded model is not the {policy.strategy} of the updates")
        except (FederationError, LedgerError, StorageError) as error:
            yield Failure(str(error), tier, listed.round)
            # The strategy's state is now unknown, so its later models would fail for no fault of theirs.
            with_models &= not (driver and driver.has_state)


def _checked_updates(
    stored: EvidenceFolder, evidence: RoundEvidence, listed: RoundSummary, record: Record
) -> Sequence[WeightedUpdate]:
    """Return a round's accepted updates, if they give the recorded root and the summary's counts."""
    if not evidence.accepted or evidence.root() != record.root:
        raise LedgerError("the updates' hashes, counts and salts do not give the recorded root")
    counts = len(evidence.accepted), len(evidence.refused), len(evidence.unasked)
    if counts != (listed.accepted, listed.refused, listed.unasked):
        raise LedgerError("the summary's numbers of accepted and refused updates are not the evidence's")
    updates = stored.updates(evidence)
    for each in updates:
        if reason := find_malformation(each.weights, updates[0].weights):
            raise LedgerError(f"the update of {each.name} should have been refused: {reason}")
    return updates


def _check_sample(policy: AggregationPolicy, evidence: RoundEvidence) -> None:
    """Raise unless the round asked the devices that the seed draws, and a quorum of them answered."""
    asked, accepted = evidence.asked, {each.name for each in evidence.accepted}
    drawn = set(sample(policy, {*asked, *evidence.unasked}, evidence.tier, evidence.round))
    # A user's strategy may ask fewer, and a round whose every answer was refused asks all the others too.
    is_own = isinstance(policy.strategy, Plugin)
    is_fewer = is_own and asked < drawn
    first_answers = drawn - dropouts(policy, drawn, evidence.tier, evidence.round)
    is_all = not evidence.unasked and bool(evidence.refused) and (is_own or not accepted & first_answers)
    if not (asked == drawn or is_fewer or is_all):
        raise LedgerError("the devices that were asked are not those that the seed draws")
    if len(accepted) + len(evidence.refused) < (quorum := policy.quorum_of(len(asked))):
        raise LedgerError(f"fewer devices answered than the quorum of {quorum}")


def _model_before(folder: RunFolder, summary: Summary, listed: RoundSummary) -> Weights:
    """Read the model that a round began with. Another check holds it against the chain."""
    for each in (*summary.initial_models, *summary.rounds):
        if (each.tier, each.round) == (listed.tier, listed.round - 1):
            try:
                return network.decode(ContentStore(folder.store).get(each.model_cid or ""))
            except SafetensorError as error:
                raise LedgerError("the model before it is not a file of weights") from error
    raise LedgerError("the summary lists no model before it")
