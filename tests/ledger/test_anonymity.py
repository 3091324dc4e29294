"""A short form of benchmarks/measure_anonymity.py, and a finer look at signatures alone."""

import secrets

import pytest
from scipy.stats import chisquare

from benchmarks.measure_anonymity import leaks, measure, short_scalar
from isletguard.ledger.crypto import curve, ring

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
        ("one base", "key-image differences"),
        ("short decoys", "calldata: greatest ratio"),
    ],
)
def test_a_weakened_variant_is_caught(variant, attack):
    assert attack in leaks(measure(variant, NOTES, 6))


def fields_that_rank_the_signer(signatures, *draw):
    """The step fields in which the signer's rank is not uniform. Chance names one about once in 10^8."""
    owners = [curve.random_scalar() for _ in range(4)]
    keys = tuple(curve.x_only(secret)[0] for secret in owners)
    ranks = {field: [0] * len(keys) for field in ring.RingStep._fields}
    for number in range(signatures):
        signer = number % len(keys)
        statement = ring.Statement(secrets.token_bytes(32), secrets.token_bytes(32), keys)
        steps = ring.sign(statement, owners[signer], *draw).steps
        for field, values in zip(ranks, zip(*steps, strict=True), strict=True):
            ranks[field][sorted(values).index(values[signer])] += 1
    return {field for field, counts in ranks.items() if chisquare(counts).pvalue < 3e-9}


def test_the_signers_rank_is_uniform_in_each_field_of_a_step():
    assert fields_that_rank_the_signer(4000) == set()
    assert fields_that_rank_the_signer(200, short_scalar) == {"ratio"}
