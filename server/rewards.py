"""The built-in reward rules, and the checks on a user's own. `payroll.py` turns their weights into notes.

Leave-one-out and Shapley values are summed over the rounds, as in Wang et al., "A Principled Approach to Data
Valuation for Federated Learning" (2020).
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import permutations
from numbers import Real

import numpy as np

from isletguard.core.errors import PluginError
from isletguard.core.plugins import Plugin
from isletguard.core.seeds import stream
from isletguard.fl.network import Tier
from isletguard.server.contributions import Contributions, HiddenUpdatesError, RewardRule, RoundContributions

# Up to this many updates in a round, Shapley values are exact, from at most 64 scored models.
MAX_EXACT_DEVICES = 6
# Beyond that, a round scores about this many models, in pairs of a random order and its reverse.
_SCORED_MODELS = 128


def by_samples(work: Contributions) -> Mapping[str, float]:
    """Weigh each device by its accepted samples over all rounds, as Rahmadika et al. do."""
    return work.samples


def equally(work: Contributions) -> Mapping[str, float]:
    """Weigh each accepted update alike, or by its site's weight on the roster."""
    return {name: updates * work.patients[name] for name, updates in work.accepted.items()}


def leave_one_out(work: Contributions) -> Mapping[str, float]:
    """Weigh each device by the utility that the rounds would have lost without it."""

    def values(each: RoundContributions) -> Mapping[str, float]:
        whole = each.utility(each.samples)
        return {name: whole - each.utility(each.samples.keys() - {name}) for name in each.samples}

    return _summed(work, values)


def shapley(work: Contributions) -> Mapping[str, float]:
    """Weigh each device by its Shapley values in the rounds."""

    def values(each: RoundContributions) -> Mapping[str, float]:
        rng = stream(work.seed, "shapley", each.tier, each.number)
        return shapley_values(sorted(each.samples), each.utility, rng)

    return _summed(work, values)


RULES: Mapping[str, RewardRule] = {
    "samples": by_samples,
    "equal": equally,
    "leave-one-out": leave_one_out,
    "shapley": shapley,
}


def shapley_values(
    players: Sequence[str], utility: Callable[[frozenset[str]], float], rng: np.random.Generator
) -> dict[str, float]:
    """Return each player's mean gain in utility over the orders of joining: all of them, or a sample."""
    orders: Iterable[Sequence[str]] = permutations(players)
    if len(players) > MAX_EXACT_DEVICES:
        pairs = max(_SCORED_MODELS // (2 * len(players)), 1)
        drawn = [[players[index] for index in rng.permutation(len(players))] for _ in range(pairs)]
        orders = [*drawn, *(order[::-1] for order in drawn)]
    worth, gains = cache(utility), {name: list[float]() for name in players}
    for order in orders:
        for place, name in enumerate(order):
            gains[name].append(worth(frozenset(order[: place + 1])) - worth(frozenset(order[:place])))
    return {name: math.fsum(each) / len(each) for name, each in gains.items()}


def weigh(rule: str | Plugin, work: Contributions) -> dict[str, float]:
    """Apply a built-in rule or a user's, and return the weights that are above zero."""
    weights = RULES[rule](work) if isinstance(rule, str) else _checked(rule, work)
    return {name: float(weight) for name, weight in sorted(weights.items()) if weight > 0}


def check_needs_no_updates(rule: Plugin, patients: Mapping[str, int], seed: int) -> None:
    """Refuse a rule that reads single updates, which private training hides. It meets made-up rounds."""
    rounds = [RoundContributions(tier, 1, dict(patients)) for tier in Tier]
    try:
        weigh(rule, Contributions(patients, rounds, seed))
    except PluginError as error:
        # Any other fault may come from the rounds being made up.
        if isinstance(error.__cause__, HiddenUpdatesError):
            raise


def _summed(
    work: Contributions, values: Callable[[RoundContributions], Mapping[str, float]]
) -> Mapping[str, float]:
    """Sum the rounds' values. If no device's sum is positive, all updates count alike."""
    sums: Counter[str] = Counter()
    for each in work.rounds:
        sums.update(values(each))
    return +sums or equally(work)


def _checked(rule: Plugin, work: Contributions) -> Mapping[str, float]:
    """Call a user's rule, and refuse what cannot be paid."""
    members, result = set(work.patients), rule(work)
    # A pandas Series is no Mapping.
    if not hasattr(result, "items"):
        raise rule.fault(f"must return a weight for each device's name, not a {type(result).__name__}")
    with rule.guard():
        weights = dict(result.items())
    for name, weight in weights.items():
        if name not in members:
            raise rule.fault(f"gave a weight to {name!r:.80}, which is not the name of an enrolled device")
        if not (isinstance(weight, Real) and 0 <= float(weight) < 1e300):
            raise rule.fault(f"gave {name} the weight {weight!s:.40}; it must be a finite number, 0 or more")
    if not any(weights.values()):
        raise rule.fault("gave no device a weight above 0")
    return weights
