"""Random sequences of operations against a plain model. Hypothesis is seeded; keys are the system's."""

from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from isletguard.ledger.errors import LedgerError
from isletguard.ledger.incidents.encryption import Incident
from isletguard.ledger.incidents.signing import write_report
from isletguard.ledger.rewards.notes import RewardTerms
from tests.ledger.world import World, new_address, new_wallet, refused

SETTINGS = settings(max_examples=12, stateful_step_count=20, derandomize=True, deadline=None, database=None)
LIFETIME_S = 10**6
choices = st.integers(0, 10**6)


@dataclass
class ModelPool:
    notes: list
    claimed: set
    expired: bool = False
    refunded: bool = False

    @property
    def open_wei(self):
        return (len(self.notes) - len(self.claimed)) * self.notes[0].pool.note_wei


class Rewards(RuleBasedStateMachine):
    def __init__(self, folder):
        super().__init__()
        self.world, self.model, self.paid_wei = World(folder), [], {}

    @initialize()
    def first_pool(self):
        self.fund(3, 1)

    @rule(size=st.integers(2, 5), multiple=st.integers(1, 3))
    def fund(self, size, multiple):
        notes = self.world.fund(size, len(self.model), note_wei=multiple * 10**16, lifetime_s=LIFETIME_S)
        self.model.append(ModelPool(notes, set()))

    @rule(which=choices)
    def fund_again(self, which):
        payees = [new_wallet().meta_address] * 2
        with refused("AlreadyFunded"):
            self.world.pools.fund(
                self.world.provider, self.world.run_id, which % len(self.model), payees, RewardTerms(2)
            )

    @rule(which=choices, owner=choices)
    def claim(self, which, owner):
        pool = self.model[which % len(self.model)]
        note, recipient = pool.notes[owner % len(pool.notes)], new_address()
        signature = self.world.sign(note, recipient)
        if pool.refunded or note.key in pool.claimed:
            with refused("NothingUnclaimed" if pool.refunded else "AlreadyClaimed"):
                self.world.claim(note.pool, recipient, signature)
        else:
            self.world.claim(note.pool, recipient, signature)
            assert self.world.chain.balance_wei(recipient) == note.value_wei
            pool.claimed.add(note.key)
            self.paid_wei[recipient] = note.value_wei

    @rule(which=choices, owners=st.lists(choices, min_size=2, max_size=6))
    def claim_in_a_batch(self, which, owners):
        pool = self.model[which % len(self.model)]
        notes = [pool.notes[owner % len(pool.notes)] for owner in owners]
        claims = [note.pool.sign(note.secret, new_address(), self.world.relayer.address) for note in notes]
        if pool.refunded or pool.claimed >= {note.key for note in notes}:
            with refused("NothingUnclaimed" if pool.refunded else "AlreadyClaimed"):
                self.world.claim_batch(notes[0].pool, claims)
            return
        self.world.claim_batch(notes[0].pool, claims)
        for note, claim in zip(notes, claims, strict=True):
            self.paid_wei[claim.recipient] = 0 if note.key in pool.claimed else note.value_wei
            assert self.world.chain.balance_wei(claim.recipient) == self.paid_wei[claim.recipient]
            pool.claimed.add(note.key)

    @rule()
    def pass_the_deadlines(self):
        self.world.skip(LIFETIME_S)
        for pool in self.model:
            pool.expired = True

    @rule(which=choices)
    def refund(self, which):
        index = which % len(self.model)
        pool, provider = self.model[index], self.world.new_sender(self.world.provider_account)
        empty = pool.refunded or not pool.open_wei
        if empty or not pool.expired:
            with refused("NothingUnclaimed" if empty else "DeadlineNotReached"):
                self.world.pools.refund(provider, self.world.run_id, index)
        else:
            self.world.pools.refund(provider, self.world.run_id, index)
            pool.refunded = True

    @rule()
    def every_honest_owner_can_claim(self):
        for which, pool in enumerate(self.model):
            for owner, note in enumerate(pool.notes):
                if not pool.refunded and note.key not in pool.claimed:
                    self.claim(which, owner)

    @invariant()
    def money_is_conserved(self):
        totals = self.world.pools.totals()
        assert totals.balances
        assert totals.paid_wei == sum(self.paid_wei.values())
        assert totals.refunded_wei == sum(pool.open_wei for pool in self.model if pool.refunded)
        unclaimed_wei = sum(pool.open_wei for pool in self.model if not pool.refunded)
        assert totals.unclaimed_wei == self.world.pools.balance_wei() == unclaimed_wei


class Membership(RuleBasedStateMachine):
    def __init__(self, folder):
        super().__init__()
        self.world = World(folder)
        self.wallets, self.excluded, self.reported, self.filed = self.world.enrol(4), set(), set(), 0

    @rule()
    def add(self):
        self.wallets.append(new_wallet())
        self.world.incidents.members.add(self.world.provider, self.wallets[-1].member_key)

    @rule(who=choices)
    def exclude(self, who):
        wallet = self.wallets[who % len(self.wallets)]
        self.world.incidents.members.exclude(self.world.provider, wallet.member_key)
        self.excluded.add(wallet)
        with pytest.raises(LedgerError, match="excluded for good"):
            self.world.incidents.members.add(self.world.provider, wallet.member_key)

    @precondition(lambda self: self.reported)
    @rule()
    def next_epoch(self):
        self.world.next_epoch()
        self.reported.clear()

    @rule(who=choices)
    def report(self, who):
        wallet = self.wallets[who % len(self.wallets)]
        if wallet in self.excluded or len(self.wallets) - len(self.excluded) < 3:
            with pytest.raises(
                LedgerError, match="not a current member" if wallet in self.excluded else "needs 3"
            ):
                self._file(wallet)
        elif wallet in self.reported:
            with pytest.raises(LedgerError, match="filed a report today"):
                self._file(wallet)
        else:
            self._file(wallet)
            self.reported.add(wallet)
            self.filed += 1

    def _file(self, wallet):
        report = write_report(self.world.incidents, wallet, Incident("kind", "description"))
        self.world.incidents.relay(self.world.relayer.sender, report, self.world.store.put)

    @invariant()
    def the_chain_agrees(self):
        current = tuple(wallet.member_key for wallet in self.wallets if wallet not in self.excluded)
        assert self.world.incidents.members.member_list().current == current
        assert len(self.world.incidents.reports()) == len(self.world.store.cids()) == self.filed


@pytest.mark.parametrize("machine", [Rewards, Membership])
@pytest.mark.slow
def test_invariants(machine, tmp_path_factory):
    run_state_machine_as_test(lambda: machine(tmp_path_factory.mktemp("machine")), settings=SETTINGS)
