"""The screen against devices that really train a small model, of which the first may cheat."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from isletguard.clients.free_riding import ECHO_COSINES, SeenModels, made_up_change
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.fl.examples import Examples, TrainingSchedule
from isletguard.fl.network import Tier
from isletguard.fl.training import initial_weights, trainer
from isletguard.server.aggregation import WeightedUpdate
from isletguard.server.screening import UpdateScreen

TIER, SCHEDULE, ROUNDS = Tier.CLASSIFIER, TrainingSchedule(0.02, 64), 6
COUNTS = {"a": 2000, "b": 3000, "c": 2400, "d": 1600, "e": 900}


@cache
def honest_rounds():
    """Each round's global model, and each device's change of it."""
    shape, rng = PaperSpec().architecture(TIER), np.random.default_rng(1000)
    model, rounds = initial_weights(shape, rng), []

    def trained(count, progress):
        windows = rng.normal(size=(count, shape.steps, shape.features)).cumsum(axis=1) / 2
        labels = windows[:, -1, :1] - windows[:, 0, 1:2] + rng.normal(size=(count, 1)) > 0
        return trainer(shape).train(model, Examples(windows, 1.0 * labels), SCHEDULE, progress, rng)

    for number in range(ROUNDS):
        updates = {name: trained(count, number / 20) for name, count in COUNTS.items()}
        rounds.append(
            (model, {name: {key: each[key] - model[key] for key in model} for name, each in updates.items()})
        )
        model = {key: np.mean([each[key] for each in updates.values()], axis=0) for key in model}
    return rounds


def screened(
    cheat=lambda change, echo, number: change, cheats="a", counts=COUNTS, asked=lambda name, number: True
):
    """Return each device's counted samples by round, and the rules that were broken."""
    screen = UpdateScreen(lambda *_: lambda _: 1.0, lambda _: SCHEDULE)
    counted, grounds, before = {name: [] for name in COUNTS}, Counter(), None
    for number, (model, changes) in enumerate(honest_rounds(), 1):
        echo = {key: model[key] - (before or model)[key] for key in model}
        sent = {name: cheat(each, echo, number) if name in cheats else each for name, each in changes.items()}
        updates = [
            WeightedUpdate(name, {key: model[key] + each[key] for key in model}, counts[name])
            for name, each in sent.items()
            if asked(name, number)
        ]
        refused = screen.refusals(TIER, number, {TIER: model}, updates)
        # These devices have like data, and so lack the pull of their own on which that rule relies.
        refused = {name: each for name, each in refused.items() if each.ground != "direction"}
        accepted = screen.counted(TIER, model, [each for each in updates if each.name not in refused])
        screen.remember(TIER, model, accepted, refused)
        for each in accepted:
            counted[each.name].append(each.samples)
        grounds.update((name, str(each.ground)) for name, each in refused.items())
        before = model
    return counted, grounds


def riding(cosine):
    return lambda change, echo, number: made_up_change(echo, cosine, change, np.random.default_rng(number))


def in_full(names):
    return {name: [COUNTS[name]] * ROUNDS if name in names else [] for name in COUNTS}


def test_honest_devices_are_counted_in_full_also_a_small_one_and_one_asked_late():
    assert screened() == (in_full("abcde"), {})
    late, grounds = screened(asked=lambda name, number: name != "b" or number == 5)
    assert (late, grounds) == (in_full("acde") | {"b": [3000]}, {})


@pytest.mark.parametrize("cosine", [*ECHO_COSINES.values(), 0.9])
@pytest.mark.parametrize("cheats", ["a", "ab"])
def test_a_free_rider_is_never_counted(cosine, cheats):
    counted, grounds = screened(riding(cosine), cheats)
    assert counted == in_full(set(COUNTS) - set(cheats))
    assert grounds["a", "free-riding"] == ROUNDS


def test_sending_an_earlier_change_again_is_paid_once():
    first = honest_rounds()[0][1]["a"]

    def again(change, echo, number):
        return change if number == 1 else riding(0.9)(change, first, number)

    assert screened(again)[0] == in_full("bcde") | {"a": [2000]}


@pytest.mark.parametrize("factor", [2.5, 3.5])
def test_a_false_count_ends_below_the_truth(factor):
    counted, grounds = screened(counts=COUNTS | {"a": round(factor * 2000)})
    assert (counted | {"a": []}, grounds) == (in_full("bcde"), {})
    assert counted["a"][-1] < 2000


def test_a_made_up_change_has_the_honest_lengths_and_the_cosine_asked_for():
    _, changes = honest_rounds()[1]
    change = made_up_change(changes["b"], 0.3, changes["a"], np.random.default_rng(0))
    lengths = [[np.linalg.norm(each[key]) for key in change] for each in (change, changes["a"])]
    np.testing.assert_allclose(*lengths, rtol=1e-5)
    one, other = (
        each[max(change, key=lambda key: change[key].size)].ravel() for each in (change, changes["b"])
    )
    assert one @ other / np.linalg.norm(one) / np.linalg.norm(other) == pytest.approx(0.3, abs=0.08)


def test_a_free_rider_echoes_the_same_change_when_a_round_is_repeated(tmp_path):
    seen = SeenModels(tmp_path)
    changes = [seen.last_change(TIER, round_, {"w": np.float32([round_**2])}) for round_ in (0, 1, 4, 4)]
    assert [each["w"].item() for each in changes] == [0, 1, 15, 15]
