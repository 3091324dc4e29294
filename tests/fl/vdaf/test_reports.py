"""Honest and cheating devices before two aggregators."""

import math
from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.core.errors import InputError
from isletguard.fl.vdaf.errors import InvalidReportError, StatementError
from isletguard.fl.vdaf.field import FIELD64
from isletguard.fl.vdaf.fingerprints import key_share, matches
from isletguard.fl.vdaf.pine import Pine
from isletguard.fl.vdaf.prio3 import ReportOutput, bounded_sums, histogram
from isletguard.fl.vdaf.reports import (
    _ctx,
    helper_part,
    make_report,
    report_size,
    verify_as_helper,
    verify_as_leader,
)
from isletguard.fl.vdaf.statement import LENGTH, MAX_DIMENSION, Cosine, UpdateStatement, quantize
from isletguard.fl.vdaf.xof import Xof

D = 50
CONTEXT, KEY, NONCE = b"round 1", bytes(range(32)), bytes(16)
DEVICE, HELPER = Ed25519PrivateKey.generate(), X25519PrivateKey.generate()
AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(D, D)))[0]
REFERENCE, PREVIOUS, SUM = quantize(AXES[0]), quantize(AXES[1]), 3 * quantize(AXES[2])
FINGERPRINT_KEY = key_share(b"seed", D)
PLAIN = UpdateStatement(D)
SCREENED = UpdateStatement(
    D,
    (
        Cosine("reference", 0.05, 0.9, REFERENCE),
        Cosine("previous", at_least=0),
        Cosine("last_sum", -0.5, 0.8, updates=5),
    ),
    fingerprinted=True,
)


def update(reference=0.3, previous=0.3, last_sum=0.3):
    """Make an update with the given cosines."""
    cosines = [reference, previous, last_sum]
    return quantize([*cosines, math.sqrt(1 - sum(np.square(cosines)))] @ AXES[:4])


def exactly(squared_length):
    """Make an update of the given squared length."""
    entries = np.zeros(D, np.int64)
    for index in range(D):
        entries[index] = math.isqrt(squared_length - entries @ entries)
    return entries


def parties(statement, previous=PREVIOUS, last_sum=SUM, tag=bytes(32)):
    """Return the VDAFs of the device, the leader and the helper."""
    whole = np.vstack([FIELD64.of(np.array([previous, last_sum])), FINGERPRINT_KEY])
    mask = Xof(b"", b"").next_vec(FIELD64, whole.size).reshape(whole.shape)
    return [
        Pine(
            statement, {name: ReportOutput(row, tag) for name, row in zip(SCREENED.shared, rows, strict=True)}
        )
        for rows in (whole, FIELD64.sub(whole, mask), mask)
    ]


def send(vdaf, measurement):
    return make_report(vdaf, measurement, CONTEXT, HELPER.public_key(), DEVICE)


def query(report, leader, helper, context=CONTEXT):
    return (
        verify_as_leader(leader, report, context, KEY, DEVICE.public_key()),
        verify_as_helper(helper, helper_part(leader, report), context, KEY, DEVICE.public_key(), HELPER),
    )


def accept(report, leader, helper, context=CONTEXT):
    first, second = query(report, leader, helper, context)
    return first.finish(second.verifier_share), second.finish(first.verifier_share)


def assert_each_refuses(report, leader, helper):
    first, second = query(report, leader, helper)
    for own, other in ((first, second), (second, first)):
        with pytest.raises(InvalidReportError, match="proof"):
            own.finish(other.verifier_share)


def unchecked(vdaf):
    """Let a device prove what is false."""
    vdaf.circuit.check = lambda ranged: None
    return vdaf


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(1, 3000), st.integers(0, 2**32), st.sampled_from([1e-300, 1, 1e300]))
def test_honest_updates_pass_in_a_chain_and_their_shares_add_up(dimension, seed, scale):
    change = quantize(scale * np.random.default_rng(seed).standard_t(2, dimension))
    first = Pine(UpdateStatement(dimension, (Cosine("reference", 0.98, public=change),)))
    report, own = send(first, change)
    shares = accept(report, first, first)
    statement = UpdateStatement(dimension, (Cosine("previous", 0.98),))
    device, leader, helper = (Pine(statement, {"previous": output}) for output in (own, *shares))
    report, own = send(device, change)
    shares = accept(report, leader, helper)
    assert len(report) == report_size(leader)
    assert own.tag == shares[0].tag == shares[1].tag
    assert FIELD64.sum([share.values for share in shares]).tolist() == own.values.tolist()
    assert FIELD64.signed(own.values[:dimension]).tolist() == change.tolist()


@pytest.mark.parametrize(
    ("statement", "inside", "outside", "name"),
    [
        (PLAIN, exactly(2**32), exactly(2**32 + 1), "length"),
        (PLAIN, exactly(2**32 - 2**27), exactly(2**32 - 2**27 - 1), "length"),
        (replace(PLAIN, full_length=False), exactly(0), exactly(2**32 + 1), "length"),
        (SCREENED, update(reference=0.051), update(reference=0.049), "reference"),
        (SCREENED, update(reference=0.899), update(reference=0.901), "reference"),
        (SCREENED, update(previous=0.001), update(previous=-0.001), "previous"),
        (SCREENED, update(last_sum=0.799), update(last_sum=0.801), "last_sum"),
        (SCREENED, update(last_sum=-0.499), update(last_sum=-0.501), "last_sum"),
    ],
)
def test_each_limit_holds_at_its_edge(statement, inside, outside, name):
    device, *aggregators = parties(statement)
    accept(send(device, inside)[0], *aggregators)
    with pytest.raises(StatementError) as refusal:
        send(device, outside)
    assert refusal.value.name == name
    assert_each_refuses(send(unchecked(device), outside)[0], *aggregators)


def test_a_length_that_wraps_around_is_refused():
    # 2^48 is a root of −1, so this pair adds nothing to the squared length in the field.
    wrapped = exactly(2**32)
    wrapped[-2:] = 1, 2**48
    assert sum(int(entry) ** 2 for entry in wrapped) % FIELD64.modulus == 2**32
    device, *aggregators = parties(PLAIN)
    with pytest.raises(StatementError, match="length"):
        send(device, wrapped)
    assert_each_refuses(send(unchecked(device), wrapped)[0], *aggregators)
    device._project = lambda *_: FIELD64.zeros(100)
    assert_each_refuses(send(device, wrapped)[0], *aggregators)


@pytest.mark.parametrize("sent", [10 * update(), update() // 10, update(previous=-0.3), update(last_sum=0.9)])
def test_false_inner_products_are_refused(sent):
    device, *aggregators = parties(SCREENED)
    true_claims = device.circuit.claims
    device.circuit.claims = lambda _, shared: true_claims(FIELD64.of(update()), shared)
    assert_each_refuses(send(unchecked(device), sent)[0], *aggregators)


@pytest.mark.parametrize("consistent", [True, False])
def test_a_false_length_of_a_shared_vector_is_refused(consistent):
    device, *aggregators = parties(SCREENED)
    true_claims = device.circuit.claims

    def claims(vector, shared):
        products, lengths = true_claims(vector, shared)
        true, false = int(lengths[-1]), 4 * LENGTH
        lengths[-1] = false
        # In a triangle of four rows, the third starts at 7.
        products[7] = (int(products[7]) + consistent * (true**2 - false**2)) % FIELD64.modulus
        return products, lengths

    device.circuit.claims = claims
    if not consistent:
        send(device, update(last_sum=0.9))  # every range holds, so only the sum of squares can tell
    assert_each_refuses(send(unchecked(device), update(last_sum=0.9))[0], *aggregators)


def test_bits_that_are_not_bits_are_refused():
    device, *aggregators = parties(PLAIN)
    encoding = device.circuit._encoding
    honest = encoding.encode

    def encode(ranged):
        bits = honest(np.concatenate([[0], ranged[1:]]))
        bits[0] = ranged[0]
        assert encoding.decode(bits).tolist() == ranged.tolist()
        return bits

    encoding.encode = encode
    assert_each_refuses(send(unchecked(device), exactly(2**33))[0], *aggregators)


def test_a_gadget_polynomial_that_is_forged_to_give_zero_is_refused():
    device, *aggregators = parties(PLAIN)
    honest, [squares, products] = device.flp.prove, device.circuit.gadgets

    def prove(*arguments):
        proofs = honest(*arguments)
        first, second = (
            proofs[:, squares.arity + 2 :: 2],
            proofs[:, squares.proof_length + products.arity + 2 :: 2],
        )
        output = FIELD64.sub(
            FIELD64.sum(first[:, : squares.calls].T), FIELD64.sum(second[:, : products.calls].T)
        )
        first[:, 0] = FIELD64.sub(first[:, 0], output)
        return proofs

    device.flp.prove = prove
    report, _ = send(unchecked(device), 2 * update())
    assert not verifiers(*query(report, *aggregators))[:, 0].any()
    assert_each_refuses(report, *aggregators)


def test_a_proof_about_another_previous_change_is_refused():
    _, *aggregators = parties(SCREENED)
    device, *_ = parties(SCREENED, previous=-PREVIOUS)
    assert_each_refuses(send(device, update(previous=-0.3))[0], *aggregators)


def test_the_tags_of_shared_vectors_enter_the_joint_randomness():
    outputs = [
        parties(SCREENED, tag=tag)[0].shard(CONTEXT, update(), NONCE, bytes(range(128)))[2]
        for tag in (bytes(32), bytes(32), KEY)
    ]
    assert outputs[0].tag == outputs[1].tag != outputs[2].tag


@pytest.mark.parametrize(
    ("vdaf", "measurement"), [(Pine(PLAIN), update()), (bounded_sums([9, 99]), [3, 4]), (histogram(7), 2)]
)
def test_a_change_anywhere_in_a_report_is_refused(vdaf, measurement):
    report, _ = send(vdaf, measurement)
    start = len(helper_part(vdaf, report))
    places = [*range(0, start, 32), *np.linspace(start, len(report) - 1, 25, dtype=int)]
    changed = [report[:place] + bytes([report[place] ^ 1]) + report[place + 1 :] for place in places]
    unreduced = report[:start] + b"\xff" * 16 + report[start + 16 :]
    for bad in (*changed, unreduced, report[:-1], report + b"\0", b""):
        with pytest.raises(InvalidReportError):
            accept(bad, vdaf, vdaf)


def test_a_changed_verifier_share_is_refused():
    vdaf = Pine(PLAIN)
    leader, helper = query(send(vdaf, update())[0], vdaf, vdaf)
    share = leader.verifier_share
    changed = [
        share[:place] + bytes([share[place] ^ 1]) + share[place:][1:] for place in (0, 8, -72, -40, -1)
    ]
    for bad in (*changed, share[8:], share + share, b"", helper.verifier_share):
        with pytest.raises(InvalidReportError):
            helper.finish(bad)


def test_a_report_is_refused_under_another_context_statement_or_key():
    device, leader, helper = parties(SCREENED)
    report, _ = send(device, update())
    part, public = helper_part(leader, report), DEVICE.public_key()
    moved = replace(SCREENED, cosines=(Cosine("reference", 0.05, 0.9, PREVIOUS), *SCREENED.cosines[1:]))
    for vdaf, context, device_key, helper_key in [
        (helper, b"round 2", public, HELPER),
        (parties(moved)[2], CONTEXT, public, HELPER),
        (parties(SCREENED, tag=KEY)[2], CONTEXT, public, HELPER),
        (helper, CONTEXT, Ed25519PrivateKey.generate().public_key(), HELPER),
        (helper, CONTEXT, public, X25519PrivateKey.generate()),
    ]:
        with pytest.raises(InvalidReportError):
            verify_as_helper(vdaf, part, context, KEY, device_key, helper_key)


def test_a_copied_report_is_refused_though_the_copier_signs_it():
    vdaf, copier = Pine(PLAIN), Ed25519PrivateKey.generate()
    signed = helper_part(vdaf, send(vdaf, update())[0])[:-64]
    part = signed + copier.sign(_ctx(vdaf, b"the copier's") + signed)
    with pytest.raises(InvalidReportError, match="sealed"):
        verify_as_helper(vdaf, part, b"the copier's", KEY, copier.public_key(), HELPER)


def verifiers(*pending):
    shares = [FIELD64.unpack(each.verifier_share[:-64]) for each in pending]
    return FIELD64.sum(shares).reshape(3, -1)


def test_the_verifiers_of_one_update_share_nothing_but_the_verdict():
    device, *aggregators = parties(SCREENED)
    first, second = (verifiers(*query(send(device, update())[0], *aggregators)) for _ in range(2))
    assert not first[:, 0].any()
    assert len(np.unique([first[:, 1:], second[:, 1:]])) == 2 * first[:, 1:].size


def test_wrong_joint_randomness_shows_nothing_in_the_output():
    device, leader, helper = parties(SCREENED)
    public, shares, _ = device.shard(CONTEXT, update(), NONCE, bytes(range(128)))
    forged = bytes(64) + public[64:]
    _, first = leader.verify_init(KEY, CONTEXT, 0, NONCE, public, shares[0])
    _, second = helper.verify_init(KEY, CONTEXT, 1, NONCE, forged, shares[1])
    assert not FIELD64.add(FIELD64.unpack(first[:8]), FIELD64.unpack(second[:8])).any()
    with pytest.raises(InvalidReportError):
        leader.verifier_shares_to_message(CONTEXT, [first, second])


@pytest.mark.parametrize(
    ("vdaf", "measurements", "total"),
    [
        (
            bounded_sums([1, 1000, 2**48 - 1]),
            [[1, 1000, 2**48 - 1], [0, 511, 5], [1, 512, 0]],
            [2, 2023, 2**48 + 4],
        ),
        (histogram(5), [0, 4, 4], [1, 0, 0, 0, 2]),
        (histogram(1), [0], [1]),
    ],
)
def test_sums_and_votes_add_up(vdaf, measurements, total):
    outputs = [accept(send(vdaf, measurement)[0], vdaf, vdaf) for measurement in measurements]
    stored = [
        [ReportOutput.decode(vdaf.field, each.encode(vdaf.field), len(total)) for each in pair]
        for pair in outputs
    ]
    assert vdaf.unshard([vdaf.field.sum([pair[side].values for pair in stored]) for side in (0, 1)]) == total


@pytest.mark.parametrize(
    ("make", "encoded"),
    [
        (lambda: bounded_sums([7]), [8, 0, 0]),
        (lambda: bounded_sums([7]), [-1, 0, 0]),
        (lambda: histogram(3), [1, 1, 0]),
        (lambda: histogram(3), [0, 0, 0]),
        (lambda: histogram(3), [5, -4, 0]),
    ],
)
def test_a_count_out_of_range_or_a_double_vote_is_refused(make, encoded):
    cheat = make()
    cheat.flp.circuit.encode = cheat.field.of
    assert_each_refuses(send(cheat, encoded)[0], make(), make())


@pytest.mark.parametrize(
    ("vdaf", "measurement"),
    [
        *((bounded_sums([7]), bad) for bad in ([8], [-1], [1.5], [1, 1], [2**70])),
        *((histogram(3), bad) for bad in (3, -1)),
        *((Pine(PLAIN), bad) for bad in (update()[1:], update() / 1)),
    ],
)
def test_an_honest_device_sends_nothing_invalid(vdaf, measurement):
    with pytest.raises(StatementError):
        send(vdaf, measurement)


@pytest.mark.parametrize("change", [[0.0, 0.0], [1.0, math.nan], [math.inf, 1.0], []])
def test_a_change_without_a_direction_is_not_quantized(change):
    with pytest.raises(StatementError):
        quantize(np.array(change))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Cosine("none"),
        lambda: Cosine("crossed", 0.5, 0.4),
        lambda: Cosine("undefined", math.nan),
        lambda: Cosine("long", 0, public=np.array([2**32, 0])),
        lambda: UpdateStatement(MAX_DIMENSION + 1),
        lambda: UpdateStatement(D + 1, SCREENED.cosines),
        lambda: UpdateStatement(D, SCREENED.cosines * 2),
        lambda: UpdateStatement(D, SCREENED.cosines, full_length=False),
    ],
)
def test_a_statement_that_could_not_be_proved_soundly_is_refused(make):
    with pytest.raises(InputError):
        make()


def test_fingerprints_add_up_and_show_a_sum_that_is_off_by_one():
    device, *aggregators = parties(SCREENED)
    reports = [send(device, update(reference))[0] for reference in (0.1, 0.5)]
    total = FIELD64.sum([share.values for report in reports for share in accept(report, *aggregators)])
    assert matches(total, FINGERPRINT_KEY)
    assert not matches(total[1:], FINGERPRINT_KEY)
    for unit in FIELD64.of(np.eye(len(total), dtype=np.int64)):
        assert not matches(FIELD64.add(total, unit), FINGERPRINT_KEY)


def test_a_false_fingerprint_is_refused():
    device, *aggregators = parties(SCREENED)
    true_claims = device.circuit.claims

    def claims(vector, shared):
        products, lengths = true_claims(vector, shared)
        products[len(shared)] ^= 1
        return products, lengths

    device.circuit.claims = claims
    report, own = send(device, update())
    assert not matches(own.values, FINGERPRINT_KEY)
    assert_each_refuses(report, *aggregators)
