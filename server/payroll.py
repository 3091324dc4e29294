"""Pays a run: commits to the terms before training, and to the allocation before it funds the notes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from isletguard.core.plugins import Plugin
from isletguard.fl.network import Tier
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto import merkle
from isletguard.ledger.registry import Registry
from isletguard.ledger.rewards.commitments import COMMIT_PAY, PayStatement, PayTerms
from isletguard.ledger.rewards.notes import RewardTerms
from isletguard.ledger.rewards.pools import Funding, RewardPools
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.contributions import Contributions, RoundContributions
from isletguard.server.outcome import Publication, RoundResult, model_cids
from isletguard.server.pay_evidence import AGREEMENT, ALLOCATION, Agreement, Allocation
from isletguard.server.rewards import weigh
from isletguard.server.roster import Roster
from isletguard.server.stored_rounds import StoredRounds


@dataclass(frozen=True)
class Payroll:
    """The provider's part in pay. Each step is stored before it is sent, so it can be repeated."""

    run_id: bytes
    rule: str | Plugin
    terms: PayTerms
    validation_sha256: bytes
    open_rounds: Callable[[Mapping[tuple[Tier, int], str]], StoredRounds] | None
    """From the models' ids to what a rule may read. None in private training."""
    evidence: Checkpoints
    provider: Sender
    registry: Registry
    pools: RewardPools

    def commit_terms(self, roster: Roster) -> None:
        """Record the terms and the payees on the chain.

        A run that 0.2.0 began has trained without that, and ends without commitments.
        """
        if not self._has_agreement and self.registry.records(self.run_id):
            return
        drafted = Agreement(
            run_id=self.run_id,
            terms=self.terms,
            payees={member.name: member.meta_address for member in roster.members},
            patients=_patients(roster),
            most_samples={member.name: member.samples for member in roster.members},
            validation_sha256=self.validation_sha256,
            secret=merkle.new_salt(),
        )
        agreement = self.evidence.once(AGREEMENT, Agreement, lambda: drafted)
        self.registry.record(self.provider, agreement.terms_record(), operation=COMMIT_PAY)

    def pay(
        self, roster: Roster, initial_models: Mapping[Tier, Publication], rounds: Sequence[RoundResult]
    ) -> tuple[Funding, Mapping[str, PayStatement]]:
        """Allocate by the rule, record that, and fund the pools. Return also each member's statement."""

        def allocate() -> Allocation:
            stored = self.open_rounds(model_cids(initial_models, rounds)) if self.open_rounds else None
            seen = [RoundContributions(each.tier, each.round, dict(each.accepted), stored) for each in rounds]
            work = Contributions(_patients(roster), seen, self.terms.seed)
            return Allocation.of(weigh(self.rule, work), self.terms)

        allocation, secret, statements = self.evidence.once(ALLOCATION, Allocation, allocate), None, {}
        if self._has_agreement:
            agreement = self.evidence.load(AGREEMENT, Agreement)
            self.registry.record(self.provider, agreement.allocation_record(allocation), operation=COMMIT_PAY)
            secret, statements = agreement.note_secret, agreement.statements(allocation)
        terms = RewardTerms(self.terms.pool_size, self.terms.note_wei)
        funding = self.pools.reward(
            self.provider, self.run_id, allocation.notes, roster.payees(), terms, secret
        )
        return funding, statements

    @property
    def _has_agreement(self) -> bool:
        return self.evidence.path(AGREEMENT).exists()


def _patients(roster: Roster) -> dict[str, int]:
    return {member.name: roster.weights.get(member.name, 1) for member in roster.members}
