"""Checks a private run's rounds from the aggregators' folders: from the provider's alone, or from both."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from isletguard.audit.models import RecordIndex
from isletguard.audit.results import Failure, NotMadeError
from isletguard.core.errors import DistrustError, StorageError
from isletguard.fl import network
from isletguard.fl.network import Tier
from isletguard.fl.private.keys import digest
from isletguard.fl.private.rounds import ModelShares, RoundRecord, fingerprint_key, moved
from isletguard.fl.vdaf.errors import InvalidReportError
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.run.folder import RunFolder
from isletguard.run.summary import RoundSummary, Summary
from isletguard.server.private.aggregator import AggregatorFolder, RoundDecision, Setup
from isletguard.server.private.helper import SHARES

_FAULTS = (DistrustError, InvalidReportError, LedgerError, StorageError)


class PrivateAudit:
    """The checks that take the place of recomputing each round from its updates."""

    def __init__(
        self, folder: RunFolder, summary: Summary, records: RecordIndex, helper: Path | None
    ) -> None:
        """`helper` is the helper's folder, if that is not in the run's."""
        self._folder, self._summary, self._records = folder, summary, records
        self._provider = AggregatorFolder(folder.shares)
        self._helper, self._is_named = (
            AggregatorFolder((helper or folder.helper) / SHARES),
            helper is not None,
        )

    def check_decisions(self) -> Iterator[Failure]:
        """Check that the provider's decisions and shares are those that both aggregators signed."""
        yield from self._check_charter()
        for listed in self._summary.rounds:
            try:
                decision = self.decision(listed)
                self._provider.shares(listed.tier, listed.round)
                if len(decision.counted) != listed.accepted:
                    raise LedgerError("the summary's number of accepted updates is not the evidence's")
                if 0 < listed.accepted < self._setup.charter.content.terms.quorum:
                    raise LedgerError("its sum has fewer updates than the quorum")
            except _FAULTS as error:
                yield Failure(str(error), listed.tier, listed.round)

    def check_sums(self) -> Iterator[Failure]:
        """Add both aggregators' sums, check their fingerprints, and rebuild every model from them."""
        if not (self._is_named or self._helper.setup.exists()):
            raise NotMadeError("Rebuilding the models needs the helper's folder too; name it with `helper=`.")
        theirs, terms = Setup.read(self._helper.setup), self._setup.charter.content.terms
        if theirs.charter != self._setup.charter:
            raise LedgerError(f"{self._helper.root.parent} is not the folder of this run's helper")
        for first in self._summary.initial_models:
            tier, dimension = first.tier, terms.tiers[first.tier].dimension
            key = fingerprint_key(dimension, self._setup.fingerprint_seed, theirs.fingerprint_seed)
            initial = network.decode(ContentStore(self._folder.store).get(first.model_cid or ""))
            due = ModelShares.initial(dimension)
            for listed in sorted((each for each in self._summary.rounds if each.tier is tier), key=_number):
                try:
                    whole, record = self._opened(listed, dimension), self._record(listed)
                    if listed.accepted:
                        factor = terms.tiers[tier].factor(listed.round, record.weight, theirs.roster.weight)
                        due = due.stepped(whole.last_sum, factor)
                    if not terms.noise and not whole.match(key):
                        raise LedgerError("the sum's fingerprint is not that of the members' updates")
                    if not np.array_equal(whole.distance, due.distance):
                        raise LedgerError("its model is not one step from the model before")
                    rebuilt = network.digest(moved(initial, due.distance[:-1]))
                    if rebuilt != self._records[tier, listed.round].record.model_sha256:
                        raise LedgerError("the sums do not give the recorded model")
                except _FAULTS as error:
                    yield Failure(str(error), tier, listed.round)
                    break

    def decision(self, listed: RoundSummary) -> RoundDecision:
        """Return the provider's decision of a round, if the recorded root commits to it."""
        record, decision = self._record(listed), self._provider.decision(listed.tier, listed.round)
        charter_sha256 = digest(self._setup.charter.content)
        if decision.record(charter_sha256, decision.shares_sha256, record.helper_sha256) != record:
            raise LedgerError("the provider's decision is not the one under the recorded root")
        return decision

    @cached_property
    def _setup(self) -> Setup:
        return Setup.read(self._provider.setup)

    def _check_charter(self) -> Iterator[Failure]:
        setup, summary = self._setup, self._summary
        charter, config = setup.charter.content, summary.config
        terms = charter.terms
        if (setup.helper.address, digest(setup.roster)) != (summary.helper, charter.roster_sha256):
            yield Failure("the evidence names another helper than the summary, or another roster than it")
        stated = (
            summary.run_id,
            digest(config.detector),
            config.rounds,
            config.policy.quorum,
            config.screening,
        )
        if stated != (terms.run_id.hex(), terms.design_sha256, terms.rounds, terms.quorum, terms.screening):
            yield Failure("the summary's design, rounds, quorum or screening are not those of the charter")
        if not summary.differential_privacy == config.privacy_budget == (terms.noise and terms.noise.budget):
            yield Failure("the summary's epsilon and delta are not those of the charter")
        for tier in Tier:
            mined = self._records.get((tier, 0))
            if mined and mined.record.model_sha256 != terms.tiers[tier].initial_sha256:
                yield Failure("it is not the initial model of the charter", tier, 0)

    def _record(self, listed: RoundSummary) -> RoundRecord:
        record = self._provider.record(listed.tier, listed.round).checked(self._setup.helper, "its record")
        mined = self._records.get((listed.tier, listed.round))
        if mined is None or digest(record) != mined.record.root:
            raise LedgerError("the evidence does not give a recorded root")
        if (record.tier, record.round) != (listed.tier, listed.round):
            raise LedgerError("its root is that of another round")
        return record

    def _opened(self, listed: RoundSummary, dimension: int) -> ModelShares:
        """Return the sum of both aggregators' shares, which must be those in the round's record."""
        at, record = (listed.tier, listed.round), self._record(listed)
        folders = {record.provider_sha256: self._provider, record.helper_sha256: self._helper}
        if any(folder.decision(*at).shares_sha256 != sha256 for sha256, folder in folders.items()):
            raise LedgerError("an aggregator's shares are not those under the recorded root")
        own, other = (
            ModelShares.decode(each.shares(*at), dimension) for each in (self._provider, self._helper)
        )
        return own + other


def _number(listed: RoundSummary) -> int:
    return listed.round
