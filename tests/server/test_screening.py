import numpy as np
import pytest

from isletguard.fl.examples import TrainingSchedule
from isletguard.fl.network import Tier
from isletguard.server.aggregation import WeightedUpdate
from isletguard.server.screening import UpdateScreen

SIZE = 2000
MODEL = {"w": np.zeros(SIZE, np.float32)}
NAMES = "abcde"


class Rounds:
    """Five devices whose changes are a common pull, a pull of their own, and noise."""

    def __init__(self, loss=lambda weights: 1.0):
        self.rng, self.screen, self.number = (
            np.random.default_rng(0),
            UpdateScreen(lambda tier, models: loss, lambda tier: TrainingSchedule(0.02, 128)),
            0,
        )
        self.common, *self.own = self.rng.normal(size=(6, SIZE))

    def play(self, common, cheat=lambda change: change, cheats="a", counts=(100,) * 5):
        self.number += 1
        updates = []
        for name, own, count in zip(NAMES, self.own, counts, strict=True):
            change = common * self.common + own + self.rng.normal(size=SIZE)
            change = cheat(change) if name in cheats else change
            updates.append(WeightedUpdate(name, {"w": change.astype(np.float32)}, count))
        refused = self.screen.refusals(Tier.CLASSIFIER, self.number, {Tier.CLASSIFIER: MODEL}, updates)
        accepted = [each for each in updates if each.name not in refused]
        self.screen.remember(Tier.CLASSIFIER, MODEL, accepted, refused)
        return {name: refusal.ground for name, refusal in refused.items()}


def test_honest_devices_pass_while_they_agree_and_after():
    rounds = Rounds()
    assert [rounds.play(common) for common in (1, 0.5, 0, 0)] == [{}] * 4


@pytest.mark.parametrize(
    ("cheat", "rule"),
    [
        (lambda change: -change, "contrary"),
        (lambda change: np.random.default_rng(1).permutation(change), "direction"),
        (lambda change: 10 * change, "size"),
        (lambda change: 1e30 * change, "size"),
        (lambda change: 0 * change, "untrained"),
        (lambda change: 0.001 * change, "untrained"),
    ],
)
def test_what_stands_out_is_refused(cheat, rule):
    assert Rounds().play(1, cheat) == {"a": rule}


def test_two_of_five_cannot_vouch_for_each_other():
    assert Rounds().play(1, lambda change: -change, cheats="ab") == {"a": "contrary", "b": "contrary"}


def test_failing_the_first_round_lasts_but_a_late_turn_is_forgiven():
    early, late = Rounds(), Rounds()
    assert [early.play(1, np.negative), early.play(0)] == [{"a": "contrary"}, {"a": "barred"}]
    assert [
        late.play(1),
        late.play(0),
        late.play(0, np.negative),
        late.play(0, np.negative),
        late.play(0),
    ] == [*({}, {}, {"a": "direction"}, {"a": "direction"}, {})]


def test_a_small_change_that_harms_the_model_is_refused():
    def nudge(change):
        change[0] = 9
        return change

    assert Rounds(lambda weights: 3.0 if weights["w"][0] == 9 else 1.0).play(1, nudge) == {"a": "loss"}


def test_more_data_may_move_the_model_further():
    assert Rounds().play(1, lambda change: 4 * change) == {"a": "size"}
    assert Rounds().play(1, lambda change: 4 * change, counts=(300, 100, 100, 100, 100)) == {}


@pytest.mark.parametrize(("harm", "then"), [(1.0, {}), (1.8, {"a": "barred"})])
def test_poor_agreement_bars_a_device_only_if_it_harms_too(harm, then):
    def stray(change):
        return np.append(9, np.random.default_rng(1).permutation(change[1:]))

    rounds = Rounds(lambda weights: harm if weights["w"][0] == 9 else 1.0)
    assert list(rounds.play(1, stray)) == ["a"]
    assert rounds.play(1) == then
