"""What a wallet signs away as a fee, and what a relayer counts on."""

from dataclasses import replace

import pytest

from isletguard.core.errors import InputError
from isletguard.ledger.errors import RefusedError
from isletguard.ledger.relay.messages import AddressedClaim
from isletguard.ledger.relay.queue import ClaimQueue
from isletguard.ledger.rewards.claims import plan_handover, plan_own_claims
from isletguard.ledger.rewards.notes import RewardTerms
from tests.ledger.world import World, new_wallet, refused


def late_owner(world, size=16):
    """A wallet with the last note of a pool."""
    early, late, relayer = new_wallet(), new_wallet(), world.relayer
    payees = [late.meta_address, *[early.meta_address] * (size - 1)]
    world.pools.fund(world.provider, world.run_id, 0, payees, RewardTerms(size))
    for batch in relayer.split(early.claims(world.pools.history(), relayer.address)):
        relayer.send(batch)
    return {"late": late}


def test_a_late_owner_signs_the_pools_fee_unless_it_names_another(embedded_world):
    world, relayer = embedded_world, embedded_world.relayer
    wallets, history = late_owner(world), world.pools.history()
    (pool,), handover = history.pools, plan_handover(wallets, history, reports=False)
    own = plan_own_claims(wallets, history, on_node=False, own_key=False, without_anonymity=True)
    assert "`fee=`" in handover.remarks[0]
    for plan in (handover, own):
        assert list(map(pool.fee_of, plan.sign(relayer.address))) == [pool.fee_wei]

    for fee_wei in (pool.fee_wei - 1, pool.note_wei * 9 // 10 + 1):
        with pytest.raises(InputError, match="`fee=` must be from"):
            plan_handover(wallets, history, reports=False, fee_wei=fee_wei)
    raised = plan_handover(wallets, history, reports=False, fee_wei=pool.lone_fee_wei)
    (batch,) = relayer.split(raised.sign(relayer.address))
    assert batch.fees_wei == pool.lone_fee_wei > pool.fee_wei and relayer.shortfall_wei([batch]) == 0
    assert "sets your claims apart" in raised.remarks[0]


def test_version_1_takes_no_other_fee(tmp_path):
    world = World(tmp_path, version=1)
    wallets, history = late_owner(world, 2), world.pools.history()
    assert plan_handover(wallets, history, reports=False).remarks == ()
    with pytest.raises(InputError, match="only its own fee"):
        plan_handover(wallets, history, reports=False, fee_wei=history.pools[0].fee_wei + 1)


@pytest.mark.parametrize("lie", [{"note_wei": 10**18}, {"fee_wei": 49 * 10**15}])
def test_a_claim_signed_under_false_terms_is_void(embedded_world, lie):
    world, fee_wei = embedded_world, 49 * 10**15
    note = world.fund()[0]
    deceived = replace(note, pool=replace(note.pool, **lie))
    claim = replace(deceived.claim(world.relayer.address, fee_wei), fee_wei=fee_wei)
    for told in (note.pool, deceived.pool):
        with refused("InvalidSignature"):
            world.claim_batch(told, [claim])
    world.claim_batch(note.pool, [note.claim(world.relayer.address, fee_wei)])


def test_one_high_fee_does_not_carry_a_batch(embedded_world):
    world, relayer = embedded_world, embedded_world.relayer
    notes = world.fund(relayer_gas_price_wei=0)
    high = [note.claim(relayer.address, note.pool.max_fee_wei) for note in notes]
    relayer.check_price(*relayer.split(high))
    with pytest.raises(RefusedError, match="more than the fee of 0 ether"):
        relayer.check_price(*relayer.split([high[0], notes[1].claim(relayer.address)]))


def test_a_higher_fee_replaces_a_held_claim_and_a_lower_one_is_refused(embedded_world, tmp_path):
    relayer, note = embedded_world.relayer, embedded_world.fund()[0]
    low, high = (note.claim(relayer.address, note.pool.fee_wei + more) for more in (0, 1))
    queue = ClaimQueue(tmp_path / "held", relayer)
    for claim in (low, high, high):
        queue.take(AddressedClaim(claim, relayer.address))
    with pytest.raises(RefusedError, match="higher fee is here already"):
        queue.take(AddressedClaim(low, relayer.address))
    for each in (queue, ClaimQueue(tmp_path / "held", relayer)):
        each.close()
        assert each.due(embedded_world.pools.history()).claims == (high,)
