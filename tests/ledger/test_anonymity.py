"""A short form of benchmarks/measure_anonymity.py, and a finer look at signatures alone."""

import secrets

import pytest
from scipy.stats import chisquare

from benchmarks.measure_anonymity import leaks, measure, short_scalar
from isletguard.ledger.crypto import curve, triptych

NOTES = {"A": 3, "B": 2}


def test_no_attack_beats_the_shares():
    # The draws are the system's, so the limit is one that chance all but never passes. An attack that was
    # always right about B would reach 7.7.
    assert leaks(measure("protocol", NOTES, 20), limit=5.5) == set()


@pytest.mark.parametrize(
    ("variant", "attack"),
    [
        ("unshuffled", "order, as enrolled"),
        ("own relayers", "sender"),
        ("linear tags", "related keys: tag differences"),
        ("offset tags", "related keys: offsets"),
        ("short nonces", "calldata: greatest f"),
    ],
)
def test_a_weakened_variant_is_caught(variant, attack):
    assert attack in leaks(measure(variant, NOTES, 6))


def rank_is_uniform(signatures, *draw):
    """Whether the f at the signer's digit has a uniform rank in its row. Chance says no once in 10^8."""
    owners = [curve.random_scalar() for _ in range(16)]
    keys = tuple(curve.x_only(secret)[0] for secret in owners)
    ranks = [0] * 3
    for number in range(signatures):
        low, high = 1 + number % 3, 1 + number // 3 % 3
        statement = triptych.TriptychStatement(secrets.token_bytes(32), secrets.token_bytes(32), keys, 0)
        f = triptych.sign(statement, owners[low + 4 * high], *draw).responses
        for row, digit in ((f[:3], low), (f[3:6], high)):
            ranks[sorted(row).index(row[digit - 1])] += 1
    return chisquare(ranks).pvalue > 1e-8


def test_the_signers_rank_is_uniform_in_each_row_of_responses():
    assert rank_is_uniform(1000)
    assert not rank_is_uniform(50, short_scalar)
