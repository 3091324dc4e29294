"""A short form of scripts/measure_anonymity.py."""

import pytest

from scripts.measure_anonymity import leaks, measure

NOTES = {"A": 3, "B": 2}


def test_no_attack_beats_the_shares():
    # The draws are the system's, so the limit is one that chance all but never passes. An attack that was
    # always right about B would reach 7.7.
    assert leaks(measure("protocol", NOTES, 20), limit=5.5) == set()


@pytest.mark.parametrize(
    ("variant", "attack"),
    [("unshuffled", "order, as enrolled"), ("own relayers", "sender"), ("one base", "key-image differences")],
)
def test_a_weakened_variant_is_caught(variant, attack):
    assert attack in leaks(measure(variant, NOTES, 6))
