"""The Triptych contract, the signer's verifier and the reference agree on all changes and forgeries."""

from dataclasses import replace
from itertools import count

import pytest

from isletguard.ledger.crypto import curve, triptych
from isletguard.ledger.crypto.curve import FIELD, ORDER
from tests.contracts.verifiers import best_encoding, contract_accepts, verdicts
from tests.ledger.test_triptych import new_ring

ACCEPTED, REFUSED = (True, True, True), (False, False, False)


@pytest.fixture
def verifier(world):
    return world.deploy("RingVerifier")


def others_than(value):
    return {0, 1, value ^ 1, value ^ 2**255, -value % ORDER, -value % FIELD, ORDER, FIELD, 2**256 - 1} - {
        value
    }


def changed(values, at, value):
    return (*values[:at], value, *values[at + 1 :])


def mutants(proof):
    for at, point in enumerate(proof.points):
        others = [point[:1] + x.to_bytes(32) for x in others_than(int.from_bytes(point[1:]))]
        for other in (*others, bytes([point[0] ^ 1]) + point[1:], proof.points[at - 1]):
            yield replace(proof, points=changed(proof.points, at, other))
    for at, response in enumerate(proof.responses):
        for other in others_than(response):
            yield replace(proof, responses=changed(proof.responses, at, other))
    for responses in ((), proof.responses[:-1], (*proof.responses, 1), proof.responses[::-1]):
        yield replace(proof, responses=responses)


@pytest.mark.parametrize("size", [2, 3, 7])
def test_every_signer_position_is_accepted(verifier, size):
    statement, owners = new_ring(size)
    for secret in owners:
        assert verdicts(verifier, statement, triptych.sign(statement, secret)) == ACCEPTED


def test_every_radix_is_accepted_with_and_without_padding(embedded_world):
    verifier, (whole, owners) = embedded_world.deploy("RingVerifier"), new_ring(256)
    for n in range(3, 17):
        size = n * n if n % 2 else (n - 1) ** 2 + 1
        statement = replace(whole, keys=whole.keys[:size])
        batch = [(statement, triptych.sign(statement, owners[at])) for at in (size // 2, size - 1)]
        assert contract_accepts(verifier, statement, *triptych.encode_batch(batch)), size


def test_every_changed_field_is_refused(verifier):
    statement, (secret, *_) = new_ring(5)
    for mutant in mutants(triptych.sign(statement, secret)):
        assert verdicts(verifier, statement, mutant) == REFUSED, mutant


def test_every_changed_witness_is_refused(verifier):
    statement, (secret, _) = new_ring(2)
    words, witnesses = triptych.encode_batch([(statement, triptych.sign(statement, secret))])
    assert contract_accepts(verifier, statement, words, witnesses)
    others = [changed(witnesses, at, value ^ 1) for at, value in enumerate(witnesses)]
    for other in (*others, [], witnesses[:-1], witnesses[:-2], [*witnesses, 0], [0] * len(witnesses)):
        assert not contract_accepts(verifier, statement, words, other)
    assert not contract_accepts(verifier, statement, [], [])


def test_a_response_has_one_encoding(verifier):
    statement, (secret, *_) = new_ring(4)
    # The first key's digits are both 0, so each f that is sent is its draw.
    proof = triptych.sign(statement, secret, count(2).__next__)
    assert verdicts(verifier, statement, proof) == ACCEPTED
    for at in (0, 1):
        unreduced = replace(proof, responses=changed(proof.responses, at, proof.responses[at] + ORDER))
        assert verdicts(verifier, statement, unreduced) == REFUSED


def test_no_bit_above_the_parities_may_be_set(verifier, monkeypatch):
    statement, (secret, _) = new_ring(2)
    words = triptych.TriptychProof.words
    monkeypatch.setattr(
        triptych.TriptychProof, "words", lambda proof, payload: words(proof, payload | 2**249)
    )
    batch = [(statement, triptych.sign(statement, secret))]
    assert triptych.verify(*batch[0]) and not contract_accepts(verifier, statement, *best_encoding(batch))


def test_a_proof_whose_scalars_vanish_spoils_no_batch(verifier):
    """The signer's draws make f[0][0], and with it the scalars of three keys and a generator, zero."""
    statement, owners = new_ring(9)
    odd = triptych.sign(statement, owners[1], iter([5, ORDER - 5, *range(6, 14)]).__next__)
    assert verdicts(verifier, statement, odd) == ACCEPTED
    batch = [(statement, odd), (statement, triptych.sign(statement, owners[2])), (statement, odd)]
    assert contract_accepts(verifier, statement, *triptych.encode_batch(batch))


def test_a_member_cannot_sign_with_another_tag(verifier, monkeypatch):
    statement, (secret, other, _) = new_ring(3)
    honest = triptych.linking_tag(statement.scope, secret)
    foreign = triptych.linking_tag(statement.scope, other), triptych.linking_tag(bytes(32), secret)
    for tag in (*foreign, curve.times(2, honest), curve.times(ORDER - 1, honest)):
        monkeypatch.setattr(triptych, "linking_tag", lambda *_, tag=tag: tag)
        assert verdicts(verifier, statement, triptych.sign(statement, secret)) == REFUSED


def test_an_outsider_cannot_sign_for_a_members_place(verifier):
    (statement, _), secret = new_ring(4), curve.random_scalar()
    own_ring = replace(statement, keys=changed(statement.keys, 2, curve.x_only(secret)[0]))
    assert verdicts(verifier, statement, triptych.sign(own_ring, secret)) == REFUSED


def test_a_blend_of_two_owned_keys_buys_no_third_tag(verifier):
    """With σ = (2, −1) in its first row, a proof for 2·M₀ − M₁ fails only the equation that asks for bits."""
    statement, owners = new_ring(4)
    secret = (2 * curve.x_only(owners[0])[1] - curve.x_only(owners[1])[1]) % ORDER
    sigma, a, generator = [2, -1, 1, 0], [-3, 3, -5, 5], curve.times_generator(1)
    link = curve.times(pow(secret, -1, ORDER), triptych.tag_base(statement.scope))
    places = [(i, j) for j in (2, 3) for i in (0, 1)]
    rows = [a[i] * a[j] for i, j in places], [sigma[i] * a[j] + a[i] * sigma[j] for i, j in places]
    points = (
        link,
        triptych._commit(a, 11),
        triptych._commit(sigma, 12),
        triptych._commit([each * (1 - 2 * bit) for each, bit in zip(a, sigma, strict=True)], 13),
        triptych._commit([-each * each for each in a], 14),
        *(triptych._sum([*triptych._ring_terms(statement.keys, row), (15, generator)]) for row in rows),
        *[curve.times(15, link)] * 2,
    )
    proof = triptych.TriptychProof(tuple(point.format() for point in points), ())
    xi = triptych._challenge(statement, proof)
    responses = (3 - xi, 5, 11 + 12 * xi, 13 * xi + 14, secret * xi * xi - 15 - 15 * xi)
    blend = replace(proof, responses=tuple(each % ORDER for each in responses))
    assert verdicts(verifier, statement, blend) == REFUSED


def test_two_invalid_proofs_cannot_be_made_to_cancel(verifier):
    statement, owners = new_ring(4)
    honest = [(statement, triptych.sign(statement, secret)) for secret in owners[:2]]

    def shifted(proof, error):
        z_a = (proof.responses[-3] + error) % ORDER
        return statement, replace(proof, responses=changed(proof.responses, len(proof.responses) - 3, z_a))

    # The weight if there were none, and if the responses were not hashed into it.
    for weight in (1, triptych.batch_weight(honest)):
        pair = [shifted(honest[0][1], pow(weight, 4, ORDER)), shifted(honest[1][1], -1)]
        terms, start = triptych.batch_terms(pair, weight), curve.times_generator(1)
        assert triptych._sum([(1, start), *terms]) == start, "the errors cancel under this weight"
        words, witnesses = triptych.encode_batch(pair)
        assert not contract_accepts(verifier, statement, words, witnesses)
        assert not contract_accepts(verifier, statement, words, triptych.witnesses(terms))


def test_a_false_witness_does_not_bring_the_sum_home(verifier):
    statement, (secret, _) = new_ring(2)
    batch = [(replace(statement, payload=8), triptych.sign(statement, secret))]
    (*terms, _), words = triptych.batch_terms(batch, triptych.batch_weight(batch)), best_encoding(batch)[0]
    # In place of the last product stands the point that would make the sum vanish.
    closing = triptych.witnesses([*terms, (ORDER - 1, triptych._sum(terms))])
    assert not contract_accepts(verifier, statement, words, closing)
