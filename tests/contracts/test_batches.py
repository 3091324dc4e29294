"""What a batch of claims pays when some of them are spent, repeated, invalid or hostile."""

from dataclasses import replace

import pytest

from isletguard.audit.contracts import check_funds, check_signatures
from isletguard.ledger.activity import read_activity
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.relay.window import relay_in_window
from isletguard.ledger.rewards import costs
from tests.ledger.world import new_address, refused


def claims_of(world, notes):
    return [note.claim(world.relayer.address) for note in notes]


def balances(world, claims):
    return [world.chain.balance_wei(claim.recipient) for claim in claims]


def findings(world):
    arguments = world.chain, world.deployment, world.run_id
    return [*check_signatures(*arguments), *check_funds(*arguments)]


def test_a_batch_pays_each_recipient_and_the_relayer_once(world):
    notes = world.fund(5)
    claims, pool = claims_of(world, notes), notes[0].pool
    world.chain.give(world.relayer.address, 10**18)
    (batch,) = world.relayer.split(claims)
    receipt = world.relayer.send(batch)
    assert balances(world, claims) == [pool.note_wei - pool.fee_wei] * 5
    assert world.chain.balance_wei(world.relayer.address) == 10**18 + 5 * pool.fee_wei - receipt.cost_wei
    assert read_activity(world.chain, world.deployment, world.run_id).claims == {receipt.hash: 5}
    assert (world.pools.balance_wei(), findings(world)) == (0, [])


def test_one_invalid_claim_reverts_its_batch(world):
    notes = world.fund(4)
    claims = claims_of(world, notes)
    with refused("InvalidSignature"):
        world.claim_batch(notes[0].pool, [*claims[:3], replace(claims[3], recipient=new_address())])
    assert world.pools.history().payouts == ()


def test_a_spent_tag_is_skipped_and_the_rest_are_paid(world):
    notes, elsewhere = world.fund(7), new_address()
    claims, pool = claims_of(world, notes), notes[0].pool
    world.claim(pool, elsewhere, world.sign(notes[2], elsewhere))
    world.claim_batch(pool, claims[:5])
    world.claim_batch(pool, claims)
    value_wei = notes[0].value_wei
    assert balances(world, claims) == [value_wei] * 2 + [0] + [value_wei] * 4
    assert (world.pools.totals().fees_wei, findings(world)) == (7 * pool.fee_wei, [])


@pytest.mark.parametrize("size", [2, 4])
def test_a_tag_that_is_repeated_in_a_batch_is_paid_once(world, size):
    """In a pool of two, the repeats would use up the other note."""
    note, *others = world.fund(size)
    claims = [note.pool.sign(note.secret, new_address(), world.relayer.address) for _ in range(2)]
    world.claim_batch(note.pool, [claims[0], claims[1], claims[0]])
    assert balances(world, claims) == [note.value_wei, 0]
    with refused("AlreadyClaimed"):
        world.claim_batch(note.pool, claims[::-1])
    world.claim_batch(note.pool, claims_of(world, others))
    assert (len(world.pools.history().payouts), findings(world)) == (size, [])


@pytest.mark.parametrize("behaviour", [(True, False), (False, True)], ids=["reverts", "burns gas"])
def test_a_hostile_recipient_is_credited_and_stops_no_other(world, behaviour):
    notes, payees = world.fund(8), [world.deploy("Payee") for _ in range(3)]
    for payee in payees:
        payee.send(world.new_sender(), "arm", "behave", behaviour, gas=100_000)
    recipients = [payee.address for payee in (*payees, payees[0])]
    hostile = [
        note.pool.sign(note.secret, recipient, world.relayer.address)
        for note, recipient in zip(notes, recipients, strict=False)
    ]
    honest, value_wei = claims_of(world, notes[4:7]), notes[0].value_wei
    world.relayer.send(*world.relayer.split([*hostile, *honest]))
    assert (balances(world, honest), balances(world, hostile)) == ([value_wei] * 3, [0] * 4)
    assert (world.pools.credited_wei(), findings(world)) == (4 * value_wei, [])

    anyone, payee = world.new_sender(), payees[0]
    with refused("PaymentFailed"):
        world.pools.forward(anyone, payee.address)
    payee.send(world.new_sender(), "relent", "behave", (False, False), gas=100_000)
    world.pools.forward(anyone, payee.address)
    assert world.chain.balance_wei(payee.address) == world.pools.credited_wei() == 2 * value_wei
    with refused("NoCredit"):
        world.pools.forward(anyone, payee.address)


def test_a_credit_cannot_be_taken_twice_by_re_entering(world):
    note, payee = world.fund()[0], world.deploy("Payee")
    members = world.pools.contract.artifact.members
    callback = members["forward"].encode((payee.address,))
    payee.send(world.new_sender(), "arm", "callBackWith", (callback,), gas=1_000_000)
    world.claim(note.pool, payee.address, world.sign(note, payee.address))
    world.pools.forward(world.new_sender(), payee.address)
    assert payee.read("refusal") == (members["NoCredit"].selector,)
    assert world.chain.balance_wei(payee.address) == note.value_wei


def test_claims_are_shuffled_and_split_evenly_to_fit_a_block(embedded_world, monkeypatch):
    world = embedded_world
    claims = claims_of(world, world.fund(16))
    monkeypatch.setattr(world.chain, "block_gas_limit", lambda: costs.claim_gas_limit(16) - 1)
    with pytest.raises(LedgerError, match="one claim in a pool of 16 may need"):
        world.relayer.split(claims)
    monkeypatch.setattr(world.chain, "block_gas_limit", lambda: costs.claim_gas_limit(16, 7))
    batches = world.relayer.split(claims)
    sent = [claim for batch in batches for claim in batch.claims]
    assert [len(batch.claims) for batch in batches] == [5, 5, 6]
    assert set(sent) == set(claims)
    assert len({frozenset(world.relayer.split(claims)[0].claims) for _ in range(5)}) > 1
    for batch in batches:
        world.relayer.send(batch)
    (state,) = read_activity(world.chain, world.deployment, world.run_id).pools
    assert state.in_one_window


@pytest.mark.parametrize("parts", [(1, 2, 3), (5, 1), (5,)])
def test_claims_that_were_not_held_together_are_not_one_window(embedded_world, parts):
    world = embedded_world
    claims = claims_of(world, world.fund(6))
    for part in parts:
        list(relay_in_window(world.relayer, [claims.pop() for _ in range(part)], 0))
    (state,) = read_activity(world.chain, world.deployment, world.run_id).pools
    assert (state.claimed, state.in_one_window) == (sum(parts), False)
