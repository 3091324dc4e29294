from itertools import count

import pytest

from isletguard.ledger.chain.sender import Call
from isletguard.ledger.crypto import curve
from isletguard.ledger.errors import RevertError
from isletguard.ledger.rewards.notes import YEAR_S, RewardTerms, draw_notes
from tests.ledger.world import new_address, new_wallet, refused


def fund(world, keys, *, note=100, fee=1, lifetime=60, value=None, announcements=None, sender=None):
    arguments = (world.run_id, 0, note, fee, lifetime, keys, announcements or bytes(34 * len(keys)))
    value = note * len(keys) if value is None else value
    return world.pools.contract.send(
        sender or world.provider, "fund", "fund", arguments, gas=2_500_000, value_wei=value
    )


def good_keys(world, size=3):
    return [
        note.key for note in draw_notes(world.pools.name(world.run_id, 0), [new_wallet().meta_address] * size)
    ]


def test_a_pool_with_a_bad_or_repeated_key_is_refused(world):
    low, middle, high = good_keys(world)
    off_curve = next(x for x in count(1) if not curve.is_point(x))
    for keys in ([0, low], [off_curve, low], [low, curve.ORDER], [low, curve.FIELD + 1]):
        with refused("UnusableKey"):
            fund(world, keys)
    for keys in ([low, low, high], [low, high, middle]):
        with refused("KeysNotIncreasing"):
            fund(world, keys)
    fund(world, [low, middle, high])


def test_bad_terms_are_refused(world):
    keys = good_keys(world)
    for error, changes in [
        ("WrongValue", {"value": 299}),
        ("WrongValue", {"value": 301}),
        ("BadTerms", {"fee": 100}),
        ("BadTerms", {"lifetime": 0}),
        ("BadAnnouncements", {"announcements": bytes(101)}),
        ("NotProvider", {"sender": world.new_sender()}),
    ]:
        with refused(error):
            fund(world, keys, **changes)
    for size in (0, 1, 257):
        with refused("BadPoolSize"):
            fund(world, good_keys(world, size))
    fund(world, keys, fee=99, lifetime=1)


def test_a_pool_is_funded_once(world):
    payees, terms = [new_wallet().meta_address for _ in range(2)], RewardTerms(pool_size=2)
    receipt = world.pools.fund(world.provider, world.run_id, 0, payees, terms)
    assert world.pools.fund(world.provider, world.run_id, 0, payees, terms) == receipt
    with refused("AlreadyFunded"):
        world.pools.fund(world.new_sender(world.provider_account), world.run_id, 0, payees, terms)
    with refused("AlreadyFunded"):
        world.pools.fund(world.provider, world.run_id, 0, [payees[0]] * 2, terms)
    assert world.pools.balance_wei() == 2 * terms.note_wei


def test_a_refund_takes_what_is_left_after_the_deadline_and_closes_the_pool(world):
    early, late, never = world.fund()
    other_pool = world.fund(2, index=1, lifetime_s=3 * YEAR_S)
    world.relayer.relay(early.claim(world.relayer.address))
    world.skip(YEAR_S - 3600)
    with refused("DeadlineNotReached"):
        world.pools.refund(world.provider, world.run_id, 0)
    world.skip(3601)
    world.relayer.relay(late.claim(world.relayer.address))
    with refused("NotProvider"):
        world.pools.refund(world.new_sender(), world.run_id, 0)

    before_wei = world.chain.balance_wei(world.provider.address)
    receipt = world.pools.refund(world.provider, world.run_id, 0)
    note_wei = never.pool.note_wei
    assert world.chain.balance_wei(world.provider.address) == before_wei + note_wei - receipt.cost_wei
    with refused("NothingUnclaimed"):
        world.relayer.relay(never.claim(world.relayer.address))
    for index in (0, 7):
        with refused("NothingUnclaimed"):
            world.pools.refund(world.new_sender(world.provider_account), world.run_id, index)
    totals = world.pools.totals()
    assert totals.balances and totals.refunded_wei == note_wei
    assert totals.unclaimed_wei == world.pools.balance_wei() == len(other_pool) * note_wei


def test_the_largest_pool_fits_its_gas_limits(world):
    note = world.fund(256)[0]
    assert world.relayer.relay(note.claim(world.relayer.address)).ring_size == 256
    world.skip(YEAR_S + 1)
    world.pools.refund(world.provider, world.run_id, 0)
    assert world.pools.totals().refunded_wei == 255 * note.pool.note_wei


def test_no_contract_takes_stray_ether_or_unknown_calls(world):
    for address in world.deployment.contracts.values():
        for data, value_wei in ((b"", 1), (bytes.fromhex(new_address()[2:]), 0)):
            with pytest.raises(RevertError):
                world.provider.send(Call("stray", address, data, 100_000, value_wei))
