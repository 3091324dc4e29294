from itertools import permutations

import numpy as np
import pytest
from flwr.serverapp.strategy import FedAvg

from isletguard.core.errors import InputError
from isletguard.fl.network import digest
from isletguard.run.config import read_settings
from isletguard.run.settings import Settings
from isletguard.server.aggregation import WeightedUpdate, aggregate, find_malformation
from isletguard.server.strategies import STRATEGIES, StrategySpec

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
        # The one Byzantine device that they were to withstand has been found.
        ("trimmed-mean", 1, (1 + 2 + 4 + 9 + 1000) / 5),
        ("multi-krum", 1, (1 + 2 + 4 + 4 * 9 + 1000) / 8),
    ],
)
def test_each_strategy_gives_what_is_worked_out_by_hand(strategy, refused, expected):
    counts = {1: 1, 2: 1, 4: 1, 9: 4, 1000: 1}
    updates = [WeightedUpdate(str(value), filled(value), count) for value, count in counts.items()]
    model = aggregate(Settings(strategy=strategy).policy, updates, refused)
    np.testing.assert_allclose(model["kernel"], filled(expected)["kernel"], rtol=1e-6)
    assert find_malformation(model, MODEL) is None


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_order_of_arrival_changes_no_bit(strategy):
    rng = np.random.default_rng(0)
    updates = [
        WeightedUpdate(name, {"w": rng.normal(size=500).astype(np.float32)}, ord(name)) for name in "abcde"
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
    assert reason in find_malformation(update, MODEL)
    assert find_malformation(filled(1), MODEL) is None


def test_a_strategy_of_ones_own_needs_only_an_entry_in_the_table(monkeypatch):
    class Last(FedAvg):
        def aggregate_train(self, server_round, replies):
            return replies[-1].content["arrays"], None

    monkeypatch.setitem(STRATEGIES, "last", StrategySpec(lambda *_: Last(), lambda byzantine: byzantine + 3))
    updates = [WeightedUpdate("b", filled(2), 1), WeightedUpdate("a", filled(1), 9)]
    assert digest(aggregate(Settings(strategy="last").policy, updates, 0)) == digest(filled(2))
    with pytest.raises(ValueError, match="last needs 4 devices"):
        Settings(strategy="last", clients=3)


@pytest.mark.parametrize("name", ["mean", 3])
def test_an_unknown_strategy_is_refused_with_the_known_ones(name):
    with pytest.raises(
        InputError, match=r"should be 'fedavg', 'fedprox', .*'multi-krum' or module:callable$"
    ):
        read_settings(None, strategy=name)
