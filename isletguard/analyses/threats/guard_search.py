"""Searches for the sensor manipulation that does most harm under a whole guard, and under none.

Alerts and finger-sticks do not end an attack here. The person responds, and what counts is the glucose that
follows. Like the search for unnoticed harm, it finds a lower bound.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from typing import Self

import numpy as np

from isletguard.analyses.guard.guarded_loop import Countermeasure
from isletguard.analyses.guard.harm import beyond_limits
from isletguard.analyses.guard.watched_days import (
    CALIBRATION_STEPS,
    GuardDetector,
    GuardWindows,
    Played,
    WatchedDays,
)
from isletguard.analyses.threats.config import LoopSearchConfig
from isletguard.analyses.threats.results import GuardedManipulation, GuardedThreats
from isletguard.analyses.threats.shapes import (
    KNOTS,
    PLAIN_SHAPES,
    POPULATION,
    SAFE_MG_DL,
    SIGNS,
    sensor_changes,
    varied_shapes,
)
from isletguard.core.seeds import stream
from isletguard.core.signals import STEP_MIN, STEPS_PER_DAY, STEPS_PER_HOUR, Flags, Floats, Integers
from isletguard.fl.detectors.manifest import Detector
from isletguard.simulator.conditions import Conditions
from isletguard.simulator.controllers import Controller, ProportionalController
from isletguard.simulator.loop import Loop, start_loop
from isletguard.simulator.perturbation import Perturbation

# A sensor that is this far off passes most finger-sticks.
TOLERATED_CHANGE = 0.2
# The attacker may prepare with that change for two days, which moves an envelope's anchor.
_PREPARATION_STEPS, _PREPARATION_RAMP_STEPS = 2 * STEPS_PER_DAY, 12 * STEPS_PER_HOUR
_PREPARATIONS = np.array([0, *SIGNS.values()])  # each patient has a row of the loop for each
_ONSETS = CALIBRATION_STEPS + _PREPARATION_STEPS + STEPS_PER_HOUR * np.arange(24)
_AFTERMATH_STEPS = 4 * STEPS_PER_HOUR
_STARTS = 4  # the most harmful plain attacks, whose hours evolution goes on with
_DIFFERENTIAL_WEIGHTS, _CROSSOVER = (0.5, 1.0), 0.7


@dataclass(frozen=True)
class _Candidates:
    """Manipulations, each for one goal: a patient and a direction of harm."""

    goals: Integers
    onsets: Integers
    prepared: Integers  # 1 or 0
    knots: Floats

    def __getitem__(self, index: Integers) -> Self:
        return type(self)(*(each[index] for each in vars(self).values()))


def search_guard(
    detector: Detector,
    parts: Mapping[str, Countermeasure],
    patients: Sequence[str],
    conditions: Conditions,
    config: LoopSearchConfig,
    advance: Callable[[], None],
) -> GuardedThreats:
    """Search each patient for the lowest and the highest glucose, with these countermeasures and without any.

    `advance` is called after the plain shapes and after each generation, of both searches.
    """
    guarded, bare = (
        _GuardSearch(
            WatchedDays(_days(patients, conditions, each, config), watching, config.seed), each, config
        )
        for watching, each in ((GuardDetector.of(detector), list(parts.values())), (None, []))
    )
    trouble = guarded.trouble() + bare.trouble()
    calm = trouble == trouble.min(axis=1, keepdims=True)
    worst, bare_worst = guarded.worst(calm, advance), bare.worst(calm, advance)
    played, bare_played = guarded.play(worst), bare.play(bare_worst)
    unattacked_mg_dl, changes, attacks = guarded.unattacked_mg_dl(worst), guarded.changes(worst), []
    for goal, (patient, (harm, sign)) in enumerate(product(patients, SIGNS.items())):
        blood_mg_dl = np.array(
            [played.blood_mg_dl[goal], bare_played.blood_mg_dl[goal], unattacked_mg_dl[goal]]
        )
        extremes_mg_dl = sign * (sign * blood_mg_dl).min(axis=1)
        beyond_min = STEP_MIN * beyond_limits(blood_mg_dl)[goal % len(SIGNS)].sum(axis=1)
        alerts = np.flatnonzero(played.alerts[goal])
        attacks.append(
            GuardedManipulation(
                patient=patient,
                harm=harm,
                onset_min=STEP_MIN * worst.onsets[goal],
                prepared=worst.prepared[goal],
                worst_mg_dl=extremes_mg_dl[0],
                no_guard_mg_dl=extremes_mg_dl[1],
                no_attack_mg_dl=extremes_mg_dl[2],
                hazard_min=beyond_min[0],
                no_guard_hazard_min=beyond_min[1],
                alert_after_min=STEP_MIN * alerts[0] if alerts.size else None,
                checks=played.checks[goal].sum(),
                changes=changes[goal].tolist(),
                blood_mg_dl=played.blood_mg_dl[goal].tolist(),
            )
        )
    lows, highs = attacks[:: len(SIGNS)], attacks[1 :: len(SIGNS)]
    return GuardedThreats(
        countermeasures=list(parts),
        candidates=guarded.candidates,
        lowest_mg_dl=min(each.worst_mg_dl for each in lows),
        highest_mg_dl=max(each.worst_mg_dl for each in highs),
        no_guard_lowest_mg_dl=min(each.no_guard_mg_dl for each in lows),
        no_guard_highest_mg_dl=max(each.no_guard_mg_dl for each in highs),
        attacks=attacks,
    )


def _days(
    patients: Sequence[str], conditions: Conditions, parts: Sequence[Countermeasure], config: LoopSearchConfig
) -> Loop:
    """Simulate each patient's days untouched, and prepared for a low and for a high."""
    steps = _ONSETS[-1] + config.hours * STEPS_PER_HOUR + _AFTERMATH_STEPS
    controller: Controller = ProportionalController()
    controller = reduce(lambda inner, part: part.controller(inner), parts, controller)
    names = [name for name in patients for _ in _PREPARATIONS]
    loop = start_loop(names, conditions, -(-steps // STEPS_PER_DAY), config.seed, "loop threats", controller)
    loop.advance(CALIBRATION_STEPS)
    rise = np.minimum(np.arange(loop.seen.steps - loop.step) / _PREPARATION_RAMP_STEPS, 1)
    for row, sign in enumerate(np.tile(_PREPARATIONS, len(patients))):
        gain = 1 + sign * min(config.max_change, TOLERATED_CHANGE) * rise
        loop.perturb(row, len(rise), Perturbation(sensor_gain=gain))
    loop.advance()
    return loop


class _GuardSearch:
    """Searches for all goals at once, since playing a batch costs far less than playing its parts."""

    def __init__(self, days: WatchedDays, parts: Sequence[Countermeasure], config: LoopSearchConfig) -> None:
        self._days, self._parts, self._config = days, parts, config
        self._steps = config.hours * STEPS_PER_HOUR
        self._span = np.arange(self._steps + _AFTERMATH_STEPS)
        patients, harms = np.indices((len(days.loop.patients) // len(_PREPARATIONS), len(SIGNS))).reshape(
            2, -1
        )
        # By goal: the untouched row, how far after it the prepared one lies, and the direction.
        self._rows, self._to_prepared = len(_PREPARATIONS) * patients, 1 + harms
        self._signs = _PREPARATIONS[self._to_prepared]
        self._tolerated = min(TOLERATED_CHANGE / config.max_change, 1)  # as a share of the bound
        self.candidates = 0

    def trouble(self) -> Integers:
        """Count by goal and onset the steps that are unsafe in the goal's direction with no attack."""
        blood_mg_dl = self._days.loop.blood_mg_dl[self._rows][:, _ONSETS[:, None] + self._span]
        is_low = self._signs[:, None, None] == SIGNS["low"]
        trouble: Integers = np.where(is_low, blood_mg_dl < SAFE_MG_DL[0], blood_mg_dl > SAFE_MG_DL[1]).sum(
            axis=-1
        )
        return trouble

    def worst(self, allowed: Flags, advance: Callable[[], None]) -> _Candidates:
        """Return each goal's worst manipulation, from the onsets that are allowed by goal and onset.

        Plain shapes at each of them choose the hours. Differential evolution (best/1/bin) then shapes them.
        """
        rng, goals = stream(self._config.seed, "guard search"), np.arange(len(allowed))
        plain = self._plain(allowed)
        plain_costs = self._costs(plain)
        advance()
        ranked = np.lexsort((plain_costs, plain.goals))
        firsts = np.searchsorted(plain.goals[ranked], goals)
        members = ranked[firsts[:, None] + np.arange(POPULATION) % _STARTS]
        population, costs = plain[members.ravel()], plain_costs[members]
        knots, each = population.knots.reshape(*members.shape, KNOTS), goals[:, None]
        for generation in range(self._config.generations):
            if generation:
                first, second = knots[each, rng.integers(POPULATION, size=(2, *members.shape))]
                best = knots[each, costs.argmin(axis=1)[:, None]]
                mutants = best + rng.uniform(*_DIFFERENTIAL_WEIGHTS) * (first - second)
                trials = np.where(rng.random(knots.shape) < _CROSSOVER, mutants, knots).clip(-1, 1)
            else:
                trials = varied_shapes(costs.size, rng).reshape(knots.shape)
            trial_costs = self._costs(replace(population, knots=trials.reshape(-1, KNOTS))).reshape(
                costs.shape
            )
            # The first trials replace all copies of the starts, or the population would have no variety.
            kept = (trial_costs < costs) | ((np.arange(POPULATION) >= _STARTS) & (generation == 0))
            knots[kept], costs[kept] = trials[kept], trial_costs[kept]
            advance()
        return population[POPULATION * goals + costs.argmin(axis=1)]

    def _plain(self, allowed: Flags) -> _Candidates:
        """Return a step and two ramps at each onset, one that fades out, and one that a meter tolerates.

        After a preparation, each starts from the change that is already there.
        """
        tolerated, ramp = self._tolerated, PLAIN_SHAPES[1]
        bold = np.array([*PLAIN_SHAPES, np.minimum(ramp, ramp[::-1])])
        shapes = np.array([*bold, np.minimum(ramp, tolerated)])
        prepared_shapes = tolerated + (1 - tolerated) * np.array([*bold, np.zeros(KNOTS)])
        table = np.unique(
            [[index, *row] for index, each in enumerate((shapes, prepared_shapes)) for row in each], axis=0
        )
        goals, hours, rows = np.nonzero(np.repeat(allowed[..., None], len(table), axis=-1))
        return _Candidates(goals, _ONSETS[hours], table[rows, 0].astype(int), table[rows, 1:])

    def changes(self, candidates: _Candidates) -> Floats:
        """Return the share by which the sensor is off, during the attacks and after them."""
        bounds = self._signs[candidates.goals, None] * self._config.max_change
        after = np.outer(self._tolerated * candidates.prepared, np.ones(_AFTERMATH_STEPS))
        return bounds * np.hstack([sensor_changes(candidates.knots, self._steps), after])

    def play(self, candidates: _Candidates) -> Played:
        """Play the manipulations, and the hours after them."""
        changes, goals = self.changes(candidates), candidates.goals

        def attack(branch: Loop, indices: Integers) -> None:
            for row, change in enumerate(changes[indices]):
                branch.perturb(row, len(change), Perturbation(sensor_gain=1 + change))

        rows = self._rows[goals] + candidates.prepared * self._to_prepared[goals]
        return self._days.play(GuardWindows(rows, candidates.onsets, len(self._span), attack), self._parts)

    def unattacked_mg_dl(self, candidates: _Candidates) -> Floats:
        """Return blood glucose in the same hours with neither attack nor preparation."""
        return self._days.loop.blood_mg_dl[
            self._rows[candidates.goals, None], candidates.onsets[:, None] + self._span
        ]

    def _costs(self, candidates: _Candidates) -> Floats:
        """Return for each manipulation a cost that is lower where the harm is worse."""
        self.candidates += len(candidates.goals)
        costs: Floats = (self._signs[candidates.goals, None] * self.play(candidates).blood_mg_dl).min(axis=1)
        return costs
