from itertools import permutations
from typing import get_args

import numpy as np
import pytest

from isletguard.fl.network import digest
from isletguard.run.settings import Settings
from isletguard.server.aggregation import Contribution, aggregate, fault
from isletguard.server.strategies import StrategyName

MODEL = {"kernel": np.zeros((2, 3), np.float32)}


def filled(value, shape=(2, 3), kind=np.float32):
    return {"kernel": np.full(shape, value, kind)}


@pytest.mark.parametrize(
    ("strategy", "refused", "expected"),
    [
        ("fedavg", 0, (1 + 2 + 4 + 4 * 9 + 1000) / 8),
        ("median", 0, 4),
        ("trimmed-mean", 0, (2 + 4 + 9) / 3),
        ("multi-krum", 0, (1 + 2 + 4 + 4 * 9) / 7),
        # The one hostile device that they were to withstand has been found.
        ("trimmed-mean", 1, (1 + 2 + 4 + 9 + 1000) / 5),
        ("multi-krum", 1, (1 + 2 + 4 + 4 * 9 + 1000) / 8),
    ],
)
def test_each_strategy_gives_what_is_worked_out_by_hand(strategy, refused, expected):
    counts = {1: 1, 2: 1, 4: 1, 9: 4, 1000: 1}
    updates = [Contribution(str(value), filled(value), count) for value, count in counts.items()]
    model = aggregate(Settings(strategy=strategy).policy, updates, refused)
    np.testing.assert_allclose(model["kernel"], filled(expected)["kernel"], rtol=1e-6)
    assert fault(model, MODEL) is None


@pytest.mark.parametrize("strategy", get_args(StrategyName))
def test_the_order_of_arrival_changes_no_bit(strategy):
    rng = np.random.default_rng(0)
    updates = [
        Contribution(name, {"w": rng.normal(size=500).astype(np.float32)}, ord(name)) for name in "abcde"
    ]
    policy = Settings(strategy=strategy).policy
    assert len({digest(aggregate(policy, order, 0)) for order in permutations(updates)}) == 1


@pytest.mark.parametrize(
    ("update", "reason"),
    [
        ({}, "arrays"),
        (filled(0) | {"extra": np.zeros(1, np.float32)}, "arrays"),
        (filled(0, shape=(3, 2)), "(3, 2)"),
        (filled(0, kind=np.float64), "float64"),
        (filled(np.nan), "not finite"),
        (filled(np.inf), "not finite"),
    ],
)
def test_malformed_updates_are_refused(update, reason):
    assert reason in fault(update, MODEL)
    assert fault(filled(1), MODEL) is None
