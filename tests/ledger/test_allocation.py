import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.ledger.rewards.allocation import allocate, anonymity, spread

counts = st.dictionaries(st.text("abcdef", min_size=1, max_size=3), st.integers(0, 10**6), max_size=30)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(counts, st.integers(2, 64))
def test_notes_fill_pools_in_proportion(samples, pool_size):
    notes = allocate(samples, pool_size)
    assert notes.keys() == {name for name, count in samples.items() if count}
    total = sum(notes.values())
    assert total % pool_size == 0 and 3 * len(notes) <= total < 3 * len(notes) + pool_size
    shares = {name: total * samples[name] / sum(samples.values()) for name in notes}
    assert all(1 <= notes[name] < share + 1 for name, share in shares.items())
    if sum(max(1, math.floor(share)) for share in shares.values()) <= total:
        assert all(notes[name] > share - 1 for name, share in shares.items())
    assert allocate(dict(reversed(samples.items())), pool_size) == notes

    pools = spread(notes, pool_size)
    assert all(len(pool) == pool_size for pool in pools)
    for name, count in notes.items():
        held = [pool.count(name) for pool in pools]
        assert sum(held) == count and max(held) - min(held) <= 1


def test_small_earners_are_paid_by_the_large():
    assert allocate({"a": 1, "b": 1, "c": 1, "d": 10**6}, 16) == {"a": 1, "b": 1, "c": 1, "d": 13}


def test_anonymity_counts_devices_rather_than_notes():
    assert not anonymity(["a"] * 16).is_anonymous
    even, uneven = anonymity("aabbccdd"), anonymity("aaaaaabc")
    assert even.is_anonymous and (even.largest_share, even.effective_devices) == (0.25, pytest.approx(4))
    assert (uneven.devices, uneven.largest_share) == (3, 0.75) and uneven.effective_devices < 2.1


def test_in_a_tie_the_first_name_gains_or_loses():
    assert allocate({"c": 1, "b": 1, "a": 1}, 10) == {"a": 4, "b": 3, "c": 3}
    assert allocate({"d": 1, "c": 1, "b": 1000, "a": 1000}, 13) == {"a": 5, "b": 6, "c": 1, "d": 1}
