"""What the deployed reward contract pays and refuses. Claims here skip the relayer's own checks."""

from dataclasses import replace
from itertools import count, islice

from isletguard.ledger.crypto import curve, ring, ring_reference
from isletguard.ledger.crypto.curve import FIELD, ORDER
from isletguard.ledger.crypto.stealth import announce
from isletguard.ledger.rewards.notes import RewardTerms, fits_pool
from tests.ledger.world import World, new_address, new_wallet, refused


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
    cheaper = replace(note, pool=replace(note.pool, fee_wei=note.pool.fee_wei - 1))
    with refused("InvalidSignature"):
        world.claim(note.pool, recipient, world.sign(cheaper, recipient))
    world.claim(note.pool, recipient, signature)


def test_an_outsider_cannot_claim(world):
    pool, recipient, secret = world.fund()[0].pool, new_address(), curve.random_scalar()
    keys = (*pool.keys[1:], curve.x_only(secret)[0])
    signature = ring.sign(replace(pool.statement(recipient, world.relayer.address), keys=keys), secret)
    with refused("InvalidSignature"):
        world.claim(pool, recipient, signature)
    with refused("UnknownPoolOrRing"):
        world.claim(pool, recipient, signature, keys=keys)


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
    drawn = (announce(wallet.meta_address, curve.random_scalar()) for _ in count())
    fitting = (note for note in drawn if all(fits_pool(name.scope, note.key) for name in names))
    notes = sorted(islice(fitting, 2), key=lambda note: note.key)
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


def test_a_negated_or_off_curve_key_image_is_refused(world):
    note, recipient = world.fund()[0], new_address()
    signature = world.sign(note, recipient)
    negated = signature._replace(image_y=FIELD - signature.image_y)
    with refused("InvalidSignature"):
        world.claim(note.pool, recipient, negated)
    with refused("InvalidKeyImage"):
        world.claim(note.pool, recipient, signature._replace(image_y=signature.image_y ^ 1))
    # On the curve only after reduction.
    with refused("InvalidKeyImage"):
        world.claim(
            note.pool, recipient, signature._replace(image_x=FIELD + 1, image_y=curve.lift(1).point()[1])
        )
    world.claim(note.pool, recipient, signature)
    with refused("AlreadyClaimed"):
        world.claim(note.pool, recipient, negated)


def test_zero_scalars_cannot_close_a_ring(world):
    """If ecrecover's empty answers counted as addresses, every challenge here would be the same."""
    pool, recipient = world.fund()[0].pool, new_address()
    statement = pool.statement(recipient, world.relayer.address)
    image = curve.times_generator(7).point()
    constant = int.from_bytes(curve.hash_words(curve.hash_words(statement.message, *image), 0, 0)) % ORDER
    for challenge in (0, constant):
        for step in (ring.RingStep(0, 0, 0), ring.RingStep(0, 1, 1), ring.RingStep(1, 0, 0)):
            with refused("InvalidSignature"):
                world.claim(pool, recipient, ring.Signature(*image, challenge, (step,) * 3))


def test_a_zero_ratio_does_not_pass_on_the_answer_of_an_earlier_call(world):
    """ecrecover writes nothing for a zero scalar, which leaves the last step's R where W's address goes."""
    note, recipient = min(world.fund(2), key=lambda note: note.key), new_address()
    statement = note.pool.statement(recipient, world.relayer.address)
    secret, nonce = curve.x_only(note.secret)[1], 11
    base, image = ring.base(statement.scope, note.key), ring.key_image(statement.scope, secret)
    digest, right = curve.hash_words(statement.message, *image.point()), curve.times(nonce, base)
    second = ring._challenge(digest, curve.times_generator(nonce), right)
    first = ring._advance(digest, second, 0, statement.keys[1], right, image)
    ratio = (nonce * pow(first, -1, ORDER) - secret) % ORDER
    steps = (ring._step(ratio, curve.times(ratio, base), image), ring._step(0, right, image))
    with refused("InvalidSignature"):
        world.claim(note.pool, recipient, ring.Signature(*image.point(), first, steps))


def test_a_false_witness_does_not_buy_a_second_key_image(world):
    note, recipient = world.fund(2)[0], new_address()
    statement = note.pool.statement(recipient, world.relayer.address)
    key, secret = curve.x_only(note.secret)
    honest = ring.key_image(statement.scope, secret)

    def signed_with(image):
        """Closes the ring for any image, by solving for the signer's witness."""
        (other,) = set(statement.keys) - {key}
        digest, nonce, ratio = curve.hash_words(statement.message, *image.point()), 11, 13
        right = curve.times(nonce, ring.base(statement.scope, key))
        theirs = ring._challenge(digest, curve.times_generator(nonce), right)
        witness = curve.times(ratio, ring.base(statement.scope, other))
        mine = ring._advance(digest, theirs, ratio, other, witness, image)
        solved = curve.add(curve.times(pow(mine, -1, ORDER), right), curve.times(ORDER - 1, image))
        steps = {
            key: ring._step((nonce * pow(mine, -1, ORDER) - secret) % ORDER, solved, image),
            other: ring._step(ratio, witness, image),
        }
        challenge = mine if statement.keys[0] == key else theirs
        return ring.Signature(*image.point(), challenge, tuple(steps[member] for member in statement.keys))

    world.claim(note.pool, recipient, signed_with(honest))
    forged = signed_with(curve.times(2, honest))
    assert not ring.verify(statement, forged) and not ring_reference.verify(statement, forged)
    with refused("InvalidSignature"):
        world.claim(note.pool, recipient, forged)


def test_the_recipient_cannot_re_enter(world):
    note, payee = world.fund()[0], world.deploy_payee()
    members = world.pools.contract.artifact.members
    # A second claim that is valid in every other way: the payee is its relayer.
    again = ring.sign(note.pool.statement(payee.address, payee.address), note.secret)
    data = members["claim"].encode((note.pool.name.id, note.pool.keys, payee.address, again))
    payee.send(world.new_sender(), "arm", "callBackWith", (data,), gas=1_000_000)
    world.claim(note.pool, payee.address, world.sign(note, payee.address))
    assert payee.read("reentered") == (False,)
    assert payee.read("refusal") == (members["AlreadyClaimed"].selector,)
    assert world.chain.balance_wei(payee.address) == note.value_wei


def test_a_recipient_that_cannot_be_paid_does_not_use_up_the_note(world):
    note, payee, nobody = world.fund()[0], world.deploy_payee(), "0x" + "00" * 20
    payee.send(world.new_sender(), "arm", "refuse", (), gas=100_000)
    with refused("PaymentFailed"):
        world.claim(note.pool, payee.address, world.sign(note, payee.address))
    with refused("ZeroRecipient"):
        world.claim(note.pool, nobody, world.sign(note, nobody))
    world.relayer.relay(note.claim(world.relayer.address))
    assert world.chain.balance_wei(note.payout_address) == note.value_wei


def test_signatures_read_back_for_the_reference_verifier(world):
    direct, forwarded, _ = world.fund()
    payee, claim = world.deploy_payee(), direct.claim(world.relayer.address)
    world.relayer.relay(claim)
    inner = forwarded.claim(payee.address)
    arguments = (inner.pool_id, forwarded.pool.keys, inner.recipient, inner.signature)
    data = world.pools.contract.artifact.members["claim"].encode(arguments)
    payee.send(world.new_sender(), "forward", "forward", (world.pools.contract.address, data), gas=1_000_000)

    history = world.pools.history()
    first, second = history.payouts
    statement = history.pool_by_id[first.pool_id].statement(first.recipient, first.relayer)
    assert world.pools.signature_of(first) == claim.signature
    assert ring_reference.verify(statement, claim.signature)
    assert second.relayer == payee.address and world.pools.signature_of(second) is None
