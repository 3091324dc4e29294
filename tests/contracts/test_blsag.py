"""The bLSAG contract, the signer's verifier and the reference verifier agree on all changes and forgeries."""

import secrets
from itertools import count, islice

import pytest

from isletguard.ledger.crypto import curve, ring, ring_reference
from isletguard.ledger.crypto.curve import FIELD, ORDER
from isletguard.ledger.errors import RevertError
from tests.ledger.world import refused

ACCEPTED, REFUSED = (True, True, True), (False, False, False)


@pytest.fixture
def verifier(world):
    return world.deploy("RingVerifier")


def new_ring(size):
    """Of keys whose first base candidate is a point. The secrets are those of the points with even y."""
    scope, drawn = secrets.token_bytes(32), (curve.x_only(curve.random_scalar()) for _ in count())
    keys, owners = zip(
        *islice((each for each in drawn if not ring.base_attempt(scope, each[0])), size), strict=True
    )
    return ring.Statement(secrets.token_bytes(32), scope, keys), owners


def submit(verifier, statement, signature):
    verifier.read("blsag", statement.message, statement.scope, statement.keys, signature)


def verdicts(verifier, statement, signature):
    try:
        submit(verifier, statement, signature)
        by_contract = True
    except RevertError as revert:
        assert revert.name in ("InvalidSignature", "InvalidKeyImage")
        by_contract = False
    return by_contract, ring.verify(statement, signature), ring_reference.verify(statement, signature)


def others_than(value, image_x):
    return {
        0,
        1,
        value ^ 1,
        value ^ 2**255,
        -value % ORDER,
        -value % FIELD,
        ORDER,
        FIELD,
        2**256 - 1,
        image_x,
    } - {value}


def with_step(signature, at, step):
    return signature._replace(steps=(*signature.steps[:at], step, *signature.steps[at + 1 :]))


def mutants(signature):
    for field in ("image_x", "image_y", "challenge"):
        for value in others_than(getattr(signature, field), signature.image_x):
            yield signature._replace(**{field: value})
    for at, step in enumerate(signature.steps):
        for field in step._fields:
            for value in others_than(getattr(step, field), signature.image_x):
                yield with_step(signature, at, step._replace(**{field: value}))
    steps = signature.steps
    for changed in ((), steps[:-1], (*steps, steps[0]), (*steps[1:], steps[0])):
        yield signature._replace(steps=changed)


def test_every_signer_position_is_accepted(verifier):
    statement, owners = new_ring(4)
    for secret in owners:
        assert verdicts(verifier, statement, ring.sign(statement, secret)) == ACCEPTED


def test_every_changed_field_is_refused(verifier):
    statement, (secret, *_) = new_ring(3)
    for mutant in mutants(ring.sign(statement, secret)):
        assert verdicts(verifier, statement, mutant) == REFUSED, mutant


def test_a_ratio_has_one_encoding(verifier):
    statement, (secret, *_) = new_ring(3)
    signature = ring.sign(statement, secret, count(2).__next__)
    at, step = min(enumerate(signature.steps), key=lambda entry: entry[1].ratio)
    unreduced = with_step(signature, at, step._replace(ratio=step.ratio + ORDER))
    assert verdicts(verifier, statement, signature) == ACCEPTED
    assert verdicts(verifier, statement, unreduced) == REFUSED


def test_a_negated_or_off_curve_key_image_is_refused(verifier):
    statement, (secret, *_) = new_ring(3)
    signature = ring.sign(statement, secret)
    with refused("InvalidSignature"):
        submit(verifier, statement, signature._replace(image_y=FIELD - signature.image_y))
    with refused("InvalidKeyImage"):
        submit(verifier, statement, signature._replace(image_y=signature.image_y ^ 1))
    # On the curve only after reduction.
    with refused("InvalidKeyImage"):
        submit(verifier, statement, signature._replace(image_x=FIELD + 1, image_y=curve.lift(1).point()[1]))


def test_zero_scalars_cannot_close_a_ring(verifier):
    """If ecrecover's empty answers counted as addresses, every challenge here would be the same."""
    statement, image = new_ring(3)[0], curve.times_generator(7).point()
    constant = int.from_bytes(curve.hash_words(curve.hash_words(statement.message, *image), 0, 0)) % ORDER
    for challenge in (0, constant):
        for step in (ring.RingStep(0, 0, 0), ring.RingStep(0, 1, 1), ring.RingStep(1, 0, 0)):
            with refused("InvalidSignature"):
                submit(verifier, statement, ring.Signature(*image, challenge, (step,) * 3))


def test_a_zero_ratio_does_not_pass_on_the_answer_of_an_earlier_call(verifier):
    """ecrecover writes nothing for a zero scalar, which leaves the last step's R where W's address goes."""
    (statement, (secret, _)), nonce = new_ring(2), 11
    base, image = ring.base(statement.scope, statement.keys[0]), ring.key_image(statement.scope, secret)
    digest, right = curve.hash_words(statement.message, *image.point()), curve.times(nonce, base)
    second = ring._challenge(digest, curve.times_generator(nonce), right)
    first = ring._advance(digest, second, 0, statement.keys[1], right, image)
    ratio = (nonce * pow(first, -1, ORDER) - secret) % ORDER
    steps = (ring._step(ratio, curve.times(ratio, base), image), ring._step(0, right, image))
    with refused("InvalidSignature"):
        submit(verifier, statement, ring.Signature(*image.point(), first, steps))


def test_a_false_witness_does_not_buy_a_second_key_image(verifier):
    statement, (secret, _) = new_ring(2)
    (key, other), honest = statement.keys, ring.key_image(statement.scope, secret)

    def signed_with(image):
        """Closes the ring for any image, by solving for the signer's witness."""
        digest, nonce, ratio = curve.hash_words(statement.message, *image.point()), 11, 13
        right = curve.times(nonce, ring.base(statement.scope, key))
        theirs = ring._challenge(digest, curve.times_generator(nonce), right)
        witness = curve.times(ratio, ring.base(statement.scope, other))
        mine = ring._advance(digest, theirs, ratio, other, witness, image)
        solved = curve.add(curve.times(pow(mine, -1, ORDER), right), curve.times(ORDER - 1, image))
        own_step = ring._step((nonce * pow(mine, -1, ORDER) - secret) % ORDER, solved, image)
        return ring.Signature(*image.point(), mine, (own_step, ring._step(ratio, witness, image)))

    assert verdicts(verifier, statement, signed_with(honest)) == ACCEPTED
    assert verdicts(verifier, statement, signed_with(curve.times(2, honest))) == REFUSED
