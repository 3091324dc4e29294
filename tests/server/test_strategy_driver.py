"""Leading Flower's strategies and a user's own through rounds, and drawing each round's devices."""

import random
from collections import Counter
from functools import partial

import numpy as np
import pytest
from flwr.app import ArrayRecord
from flwr.serverapp import strategy as flower

from isletguard.core.errors import PluginError
from isletguard.fl.network import Tier, digest
from isletguard.run.config import read_settings
from isletguard.server.aggregation import WeightedUpdate, find_malformation
from isletguard.server.evidence import Accepted, RoundEvidence
from isletguard.server.sampling import dropouts, sample, scorers
from isletguard.server.strategy_driver import StrategyDriver

NAMES = [f"device-{number}" for number in range(1, 9)]
MODEL = {"bias": np.zeros(2, np.float32), "kernel": np.ones((2, 3), np.float32)}
NOISY = flower.DifferentialPrivacyServerSideFixedClipping(flower.FedAvg(), 1.0, 1.0, 8)


def policy_of(**settings):
    return read_settings(None, clients=len(NAMES), **settings).policy


def lead(strategy, salt=b"s", **settings):
    """Return who was asked, and the model, in each of three rounds."""
    driver, model, rounds = (
        StrategyDriver(policy_of(strategy=strategy, **settings), Tier.ESTIMATOR, NAMES),
        MODEL,
        [],
    )
    for number in (1, 2, 3):
        configs = driver.configure(number, model)
        updates = [
            WeightedUpdate(name, {key: each + int(name[-1]) / 8 for key, each in model.items()}, 10, 0.5)
            for name in configs
        ]
        accepted = [
            Accepted(name=name, samples=10, update_sha256=bytes(32), salt=32 * salt) for name in configs
        ]
        evidence = RoundEvidence(tier=Tier.ESTIMATOR, round=number, accepted=accepted, refused={}, absent={})
        model = driver.aggregate(model, evidence, updates)
        assert find_malformation(model, MODEL) is None
        rounds.append((configs, digest(model)))
    return rounds


@pytest.mark.parametrize(
    "strategy",
    [
        "fedadam",
        "flwr.serverapp.strategy:FedYogi",
        flower.FedAdagrad,
        flower.FedMedian,
        flower.FedAvgM(server_momentum=0.9),
        flower.FedAvg(fraction_train=0.5),
        # It collects the garbage for each reply, which takes long beside TensorFlow.
        pytest.param(partial(flower.QFedAvg, 0.1, fraction_train=0.25), marks=pytest.mark.slow),
        lambda: flower.FedTrimmedAvg(beta=0.2, fraction_train=0.9),
        NOISY,
    ],
)
def test_a_fresh_strategy_repeats_the_rounds_whatever_the_host_draws(strategy):
    first = lead(strategy)
    random.random(), np.random.random()
    assert lead(strategy) == first
    assert first[-1][1] != lead("fedavg")[-1][1] or strategy is flower.FedMedian


def test_privacy_noise_does_not_follow_from_the_seed():
    assert lead(NOISY)[0][1] != lead(NOISY, salt=b"t")[0][1]


def test_a_strategy_samples_among_the_drawn_devices_and_configures_them():
    configs = lead(flower.FedProx(fraction_train=0.5, proximal_mu=0.3), participation=0.5)[0][0]
    assert len(configs) == 2
    assert set(configs) < set(sample(policy_of(participation=0.5), NAMES, Tier.ESTIMATOR, 1))
    assert {each.proximal_mu for each in configs.values()} == {0.3}
    assert {each.proximal_mu for each in lead("fedprox", proximal_mu=2)[0][0].values()} == {2}


class FromList(flower.FedAvg):
    def aggregate_train(self, server_round, replies):
        return ArrayRecord(super().aggregate_train(server_round, replies)[0].to_numpy_ndarrays()), None


def test_arrays_without_names_are_taken_in_order():
    assert lead(FromList)[-1][1] == lead("fedavg")[-1][1]


class Infinite(flower.FedAvg):
    def aggregate_train(self, server_round, replies):
        return ArrayRecord([np.full(each.shape, 1e300) for each in MODEL.values()]), None


class Personal(flower.FedAvg):
    def configure_train(self, server_round, arrays, config, grid):
        return super().configure_train(server_round, ArrayRecord([np.ones(2)]), config, grid)


class Hasty(flower.FedAvg):
    def configure_train(self, server_round, arrays, config, grid):
        config["lr"] = 7
        return super().configure_train(server_round, arrays, config, grid)


@pytest.mark.parametrize(
    ("strategy", "cause"),
    [
        (Infinite, "Infinite gave a malformed model in estimator round 1: bias .* not finite"),
        (Personal, "sends other arrays than the global model"),
        (Hasty, "sets learning_rate to 7"),
        (flower.FedAvg(min_available_nodes=9), "min_available_nodes=9, but a round has only 8"),
        (flower.QFedAvg, "failed with TypeError.*client_learning_rate"),
        (dict, "must give a Strategy"),
    ],
)
def test_a_strategys_fault_is_its_own(strategy, cause):
    with pytest.raises(PluginError, match=cause):
        lead(strategy)


def test_devices_are_drawn_evenly_and_drop_out_at_the_rate_but_never_all():
    policy = policy_of(participation=0.5, dropout=0.3)
    samples = [sample(policy, NAMES, Tier.ESTIMATOR, number) for number in range(400)]
    assert {len(set(each)) for each in samples} == {4}
    assert all(160 < count < 240 for count in Counter(name for each in samples for name in each).values())
    dropped = [len(dropouts(policy, each, Tier.ESTIMATOR, number)) for number, each in enumerate(samples)]
    assert max(dropped) == 3 and np.mean(dropped) / 4 == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(
    ("devices", "participation", "count"),
    [(1000, 1, 1000), (1000, 0.3, 300), (1000, 0.02, 200), (50, 0.1, 50)],
)
def test_only_a_large_federation_that_samples_its_rounds_tests_on_a_sample(devices, participation, count):
    policy = read_settings(None, clients=devices, participation=participation).policy
    names = [f"device-{number:04}" for number in range(devices)]
    drawn = scorers(policy, names)
    assert len(set(drawn)) == count and drawn == scorers(policy, names[::-1])
    assert sum(name in drawn for name in names[: devices // 2]) == pytest.approx(count / 2, rel=0.2)
