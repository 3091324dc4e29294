"""The signer and the two Python verifiers. tests/contracts holds the contract to them."""

import secrets
from dataclasses import replace

import pytest

from isletguard.ledger.crypto import curve, triptych, triptych_reference
from isletguard.ledger.crypto.triptych import TriptychProof, TriptychStatement
from isletguard.ledger.errors import LedgerError


def new_ring(size):
    owners = [curve.random_scalar() for _ in range(size)]
    keys = tuple(curve.x_only(secret)[0] for secret in owners)
    return TriptychStatement(secrets.token_bytes(32), secrets.token_bytes(32), keys, 7), owners


def verdicts(statement, proof):
    return triptych.verify(statement, proof), triptych_reference.verify(statement, proof)


@pytest.mark.parametrize("size", [2, 3, 4, 5, 10])
def test_each_member_signs_with_a_tag_of_its_own(size):
    statement, owners = new_ring(size)
    proofs = [triptych.sign(statement, secret) for secret in owners]
    assert {verdicts(statement, proof) for proof in proofs} == {(True, True)}
    assert len({proof.image_x for proof in proofs}) == size
    words = proofs[0].words(statement.payload)
    assert len(words) == triptych.proof_words(size)
    assert TriptychProof.from_words(words) == (proofs[0], statement.payload)


def test_a_tag_depends_on_the_key_and_the_scope_alone():
    statement, (secret, *_) = new_ring(3)
    tag_x = triptych.sign(statement, secret).image_x
    assert triptych.sign(replace(statement, payload=8), curve.ORDER - secret).image_x == tag_x
    assert triptych.sign(replace(statement, scope=bytes(32)), secret).image_x != tag_x


def test_a_proof_holds_for_its_own_statement_only():
    statement, (secret, *_) = new_ring(5)
    proof = triptych.sign(statement, secret)
    for change in (
        {"context": bytes(32)},
        {"scope": bytes(32)},
        {"payload": 8},
        {"payload": 7 + 2**240},
        {"keys": statement.keys[::-1]},
        {"keys": statement.keys[:-1]},
        {"keys": ()},
    ):
        assert verdicts(replace(statement, **change), proof) == (False, False), change


def test_an_outsider_cannot_sign():
    with pytest.raises(LedgerError, match="not in the ring"):
        triptych.sign(new_ring(4)[0], curve.random_scalar())
