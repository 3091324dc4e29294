from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.ledger.crypto import curve, ring, ring_reference
from isletguard.ledger.errors import LedgerError

words = st.binary(min_size=32, max_size=32)
secret_lists = st.lists(st.integers(1, curve.ORDER // 2), min_size=1, max_size=5, unique=True)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(secret_lists, st.integers(0, 4), words, words)
def test_both_verifiers_accept_a_signature_for_its_statement_alone(secrets, signer, message, scope):
    secret = secrets[signer % len(secrets)]
    statement = ring.Statement(message, scope, tuple(curve.x_only(each)[0] for each in secrets))
    signature = ring.sign(statement, secret)
    elsewhere = replace(statement, scope=curve.hash_words(scope))
    reworded = replace(statement, message=curve.hash_words(message))
    for verify in (ring.verify, ring_reference.verify):
        assert verify(statement, signature)
        assert not verify(elsewhere, signature) and not verify(reworded, signature)
    assert ring.sign(reworded, secret).image_x == signature.image_x != ring.sign(elsewhere, secret).image_x
    assert ring.sign(statement, curve.ORDER - secret).image_x == signature.image_x


def test_an_outsider_cannot_sign():
    with pytest.raises(LedgerError, match="not in the ring"):
        ring.sign(ring.Statement(bytes(32), bytes(32), (curve.x_only(1)[0],)), 2)
