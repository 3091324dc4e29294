from itertools import permutations

import numpy as np
import pytest

from fl.network import digest
from server.aggregation import Contribution, fault, federated_average

MODEL = {"kernel": np.zeros((2, 3), np.float32)}


def filled(value, shape=(2, 3), kind=np.float32):
    return {"kernel": np.full(shape, value, kind)}


def test_updates_weigh_by_their_counts():
    mean = federated_average([Contribution("a", filled(1), 1), Contribution("b", filled(5), 3)])
    assert mean["kernel"].tolist() == filled(4)["kernel"].tolist()


def test_the_order_of_arrival_changes_no_bit():
    rng = np.random.default_rng(0)
    updates = [
        Contribution(name, {"w": rng.normal(size=500).astype(np.float32)}, ord(name)) for name in "abcd"
    ]
    assert len({digest(federated_average(order)) for order in permutations(updates)}) == 1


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
