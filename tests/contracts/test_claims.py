"""What the deployed reward contract pays and refuses. Claims here skip the relayer's own checks."""

from dataclasses import replace

from isletguard.ledger.crypto import curve, triptych, triptych_reference
from isletguard.ledger.crypto.stealth import Announcement
from isletguard.ledger.rewards.notes import Claim, RewardTerms, draw_notes
from tests.ledger.world import World, claim_arguments, new_address, new_wallet, refused


def test_a_claim_pays_the_recipient_and_the_relayer(world):
    note = world.fund()[0]
    world.chain.give(world.relayer.address, 10**18)
    receipt = world.relayer.relay(note.claim(world.relayer.address))
    assert world.chain.balance_wei(note.payout_address) == note.pool.note_wei - note.pool.fee_wei
    assert world.chain.balance_wei(world.relayer.address) == 10**18 + note.pool.fee_wei - receipt.cost_wei
    assert world.pools.balance_wei() == 2 * note.pool.note_wei
    assert (receipt.operation, receipt.ring_size) == ("claim", 3)


def test_each_note_pays_once_whichever_nullifier_slot_it_took(world):
    notes, recipient = world.fund(6), new_address()
    for taken, note in enumerate(notes, start=1):
        world.claim(note.pool, recipient, world.sign(note, recipient))
        for earlier in notes[:taken]:
            other = new_address()
            with refused("AlreadyClaimed"):
                world.claim(note.pool, other, world.sign(earlier, other))
    assert world.chain.balance_wei(recipient) == 6 * notes[0].value_wei
    assert world.pools.balance_wei() == 0


def test_the_signature_binds_recipient_relayer_and_fee(world):
    note, recipient = world.fund()[0], new_address()
    signature = world.sign(note, recipient)
    with refused("InvalidSignature"):
        world.claim(note.pool, new_address(), signature)
    with refused("InvalidSignature"):
        world.claim(note.pool, recipient, signature, sender=world.new_sender())
    with refused("InvalidSignature"):
        world.claim_batch(note.pool, [Claim(note.pool.name.id, recipient, signature, note.pool.fee_wei + 1)])
    world.claim(note.pool, recipient, signature)


def test_an_owner_may_sign_a_higher_fee_but_not_a_lower_one_or_the_whole_note(world):
    note, relayer = world.fund()[0], world.relayer.address
    pool = note.pool
    for fee_wei in (pool.fee_wei - 1, pool.note_wei):
        with refused("BadFee"):
            world.claim_batch(pool, [note.claim(relayer, fee_wei)])
    world.claim_batch(pool, [note.claim(relayer, pool.note_wei - 1)])
    assert world.chain.balance_wei(note.payout_address) == 1
    totals = world.pools.totals()
    assert totals.balances and (totals.paid_wei, totals.fees_wei) == (1, pool.note_wei - 1)


def test_an_outsider_cannot_claim(world):
    pool, recipient, secret = world.fund()[0].pool, new_address(), curve.random_scalar()
    keys = (*pool.keys[1:], curve.x_only(secret)[0])
    signature = triptych.sign(replace(pool.statement(recipient, world.relayer.address), keys=keys), secret)
    with refused("InvalidSignature"):
        world.claim(pool, recipient, signature)
    with refused("UnknownPoolOrRing"):
        world.claim(
            replace(pool, notes=tuple(Announcement(key, b"", 0) for key in keys)), recipient, signature
        )


def test_a_claim_does_not_replay_on_another_pool_or_deployment(world, tmp_path):
    other = World(tmp_path / "other", world.url, world.chain)
    other.relayer = world.relayer
    names = [
        world.pools.name(world.run_id, 0),
        world.pools.name(world.run_id, 1),
        other.pools.name(world.run_id, 0),
    ]
    # The same keys in all three pools, so that only the pool's name sets them apart.
    wallet = new_wallet()
    notes = draw_notes(names[0], [wallet.meta_address] * 2)
    for index, name in zip((world, world, other), names, strict=True):
        index.pools.fund_notes(index.provider, name, notes, RewardTerms(pool_size=2))

    note, recipient = wallet.scan(world.pools.history())[0], new_address()
    signature = world.sign(note, recipient)
    with refused("InvalidSignature"):
        world.claim(world.pools.pools()[1], recipient, signature)
    with refused("InvalidSignature"):
        other.claim(other.pools.pools()[0], recipient, signature)
    world.claim(note.pool, recipient, signature)


def test_a_signature_for_another_chain_is_refused(world):
    note, recipient = world.fund()[0], new_address()
    name = replace(note.pool.name, chain_id=world.chain.chain_id + 1)
    with refused("InvalidSignature"):
        world.claim(
            note.pool, recipient, world.sign(replace(note, pool=replace(note.pool, name=name)), recipient)
        )


def test_a_negated_tag_buys_no_second_payout(world):
    note, recipient = world.fund()[0], new_address()
    proof = world.sign(note, recipient)
    world.claim(note.pool, recipient, proof)
    link, *commitments = proof.points
    with refused("InvalidSignature"):
        world.claim(
            note.pool, recipient, replace(proof, points=(bytes([link[0] ^ 1]) + link[1:], *commitments))
        )


def forwarded(world, payee, note, recipient):
    """The calldata of a claim that the payee relays."""
    claim = note.pool.sign(note.secret, recipient, payee.address)
    return world.pools.contract.artifact.members["claim"].encode(
        claim_arguments(note.pool, [claim], payee.address)
    )


def test_the_relayer_cannot_re_enter_for_the_same_note(world):
    note, payee, contract = world.fund()[0], world.deploy_payee(), world.pools.contract
    again = forwarded(world, payee, note, new_address())
    payee.send(world.new_sender(), "arm", "callBackWith", (again,), gas=2_000_000)
    first = forwarded(world, payee, note, note.payout_address)
    payee.send(world.new_sender(), "forward", "forward", (contract.address, first), gas=2_000_000)
    assert payee.read("reentered") == (False,)
    assert payee.read("refusal") == (contract.artifact.members["AlreadyClaimed"].selector,)
    assert world.pools.balance_wei() == 2 * note.pool.note_wei


def test_the_recipient_cannot_re_enter(world):
    (note, other, _), payee = world.fund(), world.deploy_payee()
    # A second claim that is valid in every way: the payee is its relayer.
    again = forwarded(world, payee, other, new_address())
    payee.send(world.new_sender(), "arm", "callBackWith", (again,), gas=2_000_000)
    world.claim(note.pool, payee.address, world.sign(note, payee.address))
    assert (len(world.pools.history().payouts), world.pools.credited_wei()) == (1, note.value_wei)


def test_a_reserved_recipient_does_not_use_up_the_note(world):
    note = world.fund()[0]
    for number in (0, 1, 0xFFFF):
        reserved = f"0x{number:040x}"
        with refused("ReservedRecipient"):
            world.claim(note.pool, reserved, world.sign(note, reserved))
    world.relayer.relay(note.claim(world.relayer.address))
    assert world.chain.balance_wei(note.payout_address) == note.value_wei


def test_signatures_read_back_for_the_reference_verifier(world):
    direct, indirect, _ = world.fund()
    payee, claim = world.deploy_payee(), direct.claim(world.relayer.address)
    world.relayer.relay(claim)
    data = forwarded(world, payee, indirect, indirect.payout_address)
    payee.send(world.new_sender(), "forward", "forward", (world.pools.contract.address, data), gas=1_000_000)

    history = world.pools.history()
    first, second = history.payouts
    statement = history.pool_by_id[first.pool_id].statement(first.recipient, first.relayer)
    assert world.pools.signature_of(first) == claim.signature
    assert triptych_reference.verify(statement, claim.signature)
    assert second.relayer == payee.address and world.pools.signature_of(second) is None
