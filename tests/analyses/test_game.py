import math

import pytest
from pydantic import ValidationError

from isletguard.analyses.reproduce.game import Game, solve


def poisson(count, rate):
    return rate**count * math.exp(-rate) / math.factorial(count)


def test_a_move_is_worth_what_equations_2_to_4_say():
    game = Game(change_rate=3, prediction_rate=9, adversaries=2, states=4, transitions=2, traced_change=0.5)
    move = solve(game).moves[3]
    assert (move.updates, move.identified) == (4, 2)
    assert move.advantage == pytest.approx(5 * poisson(4, 3) * 2 / 10 - 2 * poisson(2, 3) * 0.5)


@pytest.mark.parametrize("rate", [0.4, 2.5, 5, 11.2])
@pytest.mark.parametrize("adversaries", [0, 1, 5])
def test_no_other_play_does_better(rate, adversaries):
    def value(updates):
        replies = [poisson(count, rate) for count in range(1, 30 // updates + 1)]
        return 5 * poisson(updates, rate) * 40 / 210 - adversaries * max(replies, default=0)

    best = solve(Game(change_rate=rate, prediction_rate=30, adversaries=adversaries)).best_updates
    assert value(best) == pytest.approx(max(map(value, range(1, 120))))


def test_the_cost_is_one_at_the_rate_of_change_and_more_to_both_sides():
    solution = solve(Game(change_rate=7))
    costs = {move.updates: 10**move.log10_cost for move in solution.moves}
    assert solution.cheapest_updates == 7
    assert costs[7] == 1
    assert costs[8] == pytest.approx(8 / 7)
    assert costs[1] > costs[5] > 1


def test_stronger_adversaries_force_more_updates_than_are_cheapest():
    solution = solve(Game(adversaries=5))
    assert solution.best_updates > solution.cheapest_updates


@pytest.mark.parametrize("fields", [{"adversaries": 6}, {"transitions": 210}, {"weight_change": 0}])
def test_the_constraints_hold(fields):
    with pytest.raises(ValidationError):
        Game(**fields)
