"""Field64 on machine words against the same field on Python's integers, and what is built directly on it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.fl.vdaf import wraparound
from isletguard.fl.vdaf.circuits import MAX_MEASUREMENT, RangeEncoding
from isletguard.fl.vdaf.errors import InvalidReportError
from isletguard.fl.vdaf.field import FIELD64, FIELD128, MAX_TERMS, Field64, PrimeField
from isletguard.fl.vdaf.xof import Xof

Q = FIELD64.modulus
PLAIN = PrimeField(Q, 8)
EDGES = [
    0,
    1,
    2**16 - 1,
    2**32 - 1,
    2**32,
    2**32 + 1,
    2**48,
    Q // 2,
    Q // 2 + 1,
    2**63,
    Q - 2**32,
    Q - 2,
    Q - 1,
]


def elements(seed, count):
    return np.concatenate([FIELD64.of(EDGES), Xof(bytes([seed]), b"").next_vec(FIELD64, count - len(EDGES))])


@pytest.mark.parametrize("operation", ["add", "sub", "mul"])
def test_every_pair_agrees_with_plain_integers(operation):
    a, b = elements(0, 100)[:, None], elements(1, 100)
    expected = getattr(PLAIN, operation)(a.astype(object), b.astype(object))
    assert getattr(FIELD64, operation)(a, b).tolist() == expected.tolist()


def test_sums_powers_and_products_of_matrices_agree_with_plain_integers():
    a, b = elements(0, 600).reshape(20, 30), elements(1, 210).reshape(30, 7)
    assert FIELD64.matmul(a, b).tolist() == PLAIN.matmul(a.astype(object), b.astype(object)).tolist()
    assert FIELD64.sum(a).tolist() == PLAIN.sum(a.astype(object)).tolist()
    assert FIELD64.powers(a[0], 11).tolist() == [[pow(x, n, Q) for n in range(1, 12)] for x in a[0].tolist()]


def test_the_longest_product_of_matrices_is_exact_and_a_longer_one_is_refused():
    column = np.full((MAX_TERMS + 1, 1), Q - 2, np.uint64)
    assert FIELD64.matmul(column[1:].T, column[1:]).item() == 4 * MAX_TERMS
    with pytest.raises(ValueError, match="exact"):
        FIELD64.matmul(column.T, column)


@pytest.mark.parametrize("field", [FIELD64, FIELD128])
def test_signed_integers_and_encodings_come_back(field):
    integers = [0, 1, -1, 2**62, -(2**62), Q // 2, -(Q // 2)]
    encoded = field.encode(field.of(np.array(integers)))
    assert field.signed(field.decode(encoded, len(integers))).tolist() == integers


@pytest.mark.parametrize("field", [FIELD64, FIELD128])
def test_decoding_is_strict(field):
    size = field.encoded_size
    assert field.decode((field.modulus - 1).to_bytes(size, "little"), 1).tolist() == [field.modulus - 1]
    for content in (
        field.modulus.to_bytes(size, "little"),
        bytes(size - 1),
        bytes(size + 1),
        bytes(2 * size),
    ):
        with pytest.raises(InvalidReportError):
            field.decode(content, 1)


def test_the_xof_skips_integers_from_the_modulus_on():
    halved = Field64()
    halved.modulus = 2**63
    stream = FIELD64.unpack(Xof(b"seed", b"").next(8000))
    assert Xof(b"seed", b"").next_vec(halved, 100).tolist() == stream[stream < 2**63][:100].tolist()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, MAX_MEASUREMENT), min_size=1, max_size=5), st.data())
def test_bits_stand_for_a_range_and_no_more(maxima, data):
    encoding = RangeEncoding(FIELD64, maxima)
    integers = [data.draw(st.integers(0, maximum)) for maximum in maxima]
    bits = encoding.encode(np.array(integers))
    assert set(bits.tolist()) <= {0, 1}
    assert encoding.decode(bits).tolist() == integers
    assert encoding.decode(np.ones_like(bits)).tolist() == maxima


def test_projections_are_inner_products_with_vectors_of_signs():
    update = elements(0, 1100)
    stream = int.from_bytes(Xof(b"", b"").next(len(update) * wraparound.CHECKS // 4), "little")
    bits = np.array(list(f"{stream:0{2 * len(update) * wraparound.CHECKS}b}"[::-1]), int)
    signs = (bits.reshape(len(update), wraparound.CHECKS, 2).sum(axis=2) - 1).astype(object)
    assert wraparound.project(update, Xof(b"", b"")).tolist() == (update.astype(object) @ signs % Q).tolist()
