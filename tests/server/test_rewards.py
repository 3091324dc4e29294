import numpy as np
import pandas as pd
import pytest

from isletguard.core.errors import PluginError
from isletguard.core.plugins import Plugin
from isletguard.fl.network import Tier
from isletguard.run.settings import Settings
from isletguard.server.contributions import Contributions, HiddenUpdatesError, RoundContributions
from isletguard.server.rewards import MAX_EXACT_DEVICES, shapley_values, weigh

ROUNDS = [{"a": 300, "b": 200, "c": 100}, {"a": 300, "c": 100}]


class Gloves:
    """Stands in for the stored rounds: `a` is of use only with another device, and `c` does harm."""

    def utility(self, tier, round_, samples):
        return ("a" in samples and len(samples) > 1) - 0.9 * ("c" in samples)


def work(stored=None):
    rounds = [
        RoundContributions(Tier.ESTIMATOR, number, each, stored) for number, each in enumerate(ROUNDS, 1)
    ]
    return Contributions({"a": 1, "b": 4, "c": 1, "never-asked": 1}, rounds, seed=0)


def own(rule):
    return Plugin.load(rule, "reward rule", "reward")


@pytest.mark.parametrize(
    ("rule", "weights"),
    [
        ("samples", {"a": 600, "b": 200, "c": 200}),
        ("equal", {"a": 2, "b": 4, "c": 2}),
        ("leave-one-out", {"a": 2}),
        ("shapley", {"a": 2 / 3 + 1 / 2, "b": 1 / 6}),
    ],
)
def test_each_built_in_rule_gives_the_weights_worked_out_by_hand(rule, weights):
    assert weigh(rule, work(Gloves())) == pytest.approx(weights)


def test_sampled_shapley_values_repeat_add_up_and_come_near_the_exact_ones():
    worths = dict(zip("abcdefgh", range(1, 9), strict=True))
    assert len(worths) > MAX_EXACT_DEVICES

    def sampled(power):
        rng = np.random.default_rng(0)
        return shapley_values(list(worths), lambda group: sum(map(worths.get, group)) ** power, rng)

    assert sampled(2) == pytest.approx({name: 36 * worth for name, worth in worths.items()})
    assert sampled(0.5) == sampled(0.5)
    assert sum(sampled(0.5).values()) == pytest.approx(6)


def test_a_users_rule_may_return_a_series_and_pay_a_member_that_was_never_asked():
    rule = own(lambda work: pd.Series(np.float32(0.5), index=list(work.patients)))
    assert weigh(rule, work()) == dict.fromkeys(["a", "b", "c", "never-asked"], 0.5)


@pytest.mark.parametrize(
    ("result", "fault"),
    [
        ([1, 2], "not a list"),
        ({"provider": 1}, "not the name of an enrolled device"),
        ({"a": -1}, "finite number"),
        ({"a": float("nan")}, "finite number"),
        ({"a": "3"}, "finite number"),
        ({"a": 0}, "no device"),
    ],
)
def test_what_cannot_be_paid_is_the_rules_fault(result, fault):
    with pytest.raises(PluginError, match=f"the reward rule .*{fault}"):
        weigh(own(lambda work: result), work())


def test_private_training_has_no_utility_to_give():
    with pytest.raises(HiddenUpdatesError, match="reward=equal"):
        weigh("shapley", work())


@pytest.mark.parametrize(("clients", "size"), [(3, 15), (4, 16), (5, 15), (20, 20), (1000, 256)])
def test_equal_pay_takes_pools_that_the_devices_divide(clients, size):
    assert Settings(clients=clients, reward="equal").rewards.pool_size == size


@pytest.mark.parametrize(("size", "notes"), [(2, 16), (5, 15), (12, 24), (64, 64)])
def test_a_total_stays_the_same_whatever_the_pool_size(size, notes):
    settings = Settings.model_validate({"rewards": {"pool_size": size, "total_ether": 0.8}})
    assert 0 <= 8 * 10**17 - notes * settings.rewards.note_wei < notes * 10**6
    assert Settings.model_validate_json(settings.model_dump_json()) == settings


def test_private_training_pays_equally_and_refuses_rules_that_need_more():
    private = Settings(private=True)
    assert (private.reward, private.rewards.pool_size) == ("equal", 15)
    for rule in ("samples", "leave-one-out", "shapley"):
        with pytest.raises(ValueError, match="Use `reward=equal`, or pass `private=False`"):
            Settings(private=True, reward=rule)
