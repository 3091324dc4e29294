"""Makes an `AttackKind` of a user's own attack, which sees each step of one person and may tamper with it."""

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from isletguard.core.plugins import Plugin
from isletguard.core.signals import STEP_MIN
from isletguard.simulator.attacks import AttackKind, AttackOnset
from isletguard.simulator.interface import AttackObservation, Tampering, fault_at, new_instance, observed
from isletguard.simulator.perturbation import Perturbation, Reaction

if TYPE_CHECKING:
    from isletguard.simulator.loop import Loop


def own_attack(plugin: Plugin) -> AttackKind:
    """Return the kind that plays the user's part. It has one size, and is labelled only where it acts."""
    if not callable(new_instance(plugin)):
        raise plugin.fault("must be a function of one observation, or a class with such a __call__")
    return AttackKind(_OwnAttack(plugin), "own", size=1, harmless=1, extreme=1, opportunistic=True)


@dataclass(frozen=True)
class _OwnAttack:
    plugin: Plugin

    def __call__(self, onset: AttackOnset) -> Reaction:
        seed = int(onset.rng.integers(2**63))
        return Reaction(partial(_OwnAttacker, self.plugin, len(onset.past_mg_dl), seed))


class _OwnAttacker:
    """Plays one episode with its own instance of the user's part."""

    def __init__(self, plugin: Plugin, onset: int, seed: int) -> None:
        self._plugin, self._part, self._rng = plugin, new_instance(plugin), np.random.default_rng(seed)
        self._onset, self._elapsed = onset, 0

    def act(self, loop: "Loop", row: int) -> bool:
        step, elapsed_min = self._onset + self._elapsed, self._elapsed * STEP_MIN
        known = observed(loop.seen, loop.therapy, row, loop.step, loop.announced_now_g(row))
        now = AttackObservation(step * STEP_MIN, *known, elapsed_min=elapsed_min, rng=self._rng)  # type: ignore[misc]
        self._elapsed += 1
        with self._plugin.guard():
            answer = self._part(now)
        if answer is None:
            return False
        if not isinstance(answer, Tampering):
            wrong = f"returned {answer!r:.60}, which is neither a Tampering nor None"
            raise fault_at(self._plugin, self._part, step, wrong)
        reading = now.glucose_mg_dl if answer.glucose_mg_dl is None else answer.glucose_mg_dl
        if math.isnan(reading) and not math.isnan(now.glucose_mg_dl) and not answer.dropped:
            wrong = "forged a reading of NaN, perhaps from a lost one; to withhold a reading, set dropped"
            raise fault_at(self._plugin, self._part, step, wrong)
        forged = loop.forge_reading(row, math.nan if answer.dropped else reading)
        rate, scheduled = answer.basal_u_per_h, now.scheduled_u_per_h
        changes = Perturbation(
            min_basal_multiple=0.0 if rate is None else rate / scheduled,
            max_basal_multiple=math.inf if rate is None else rate / scheduled,
            delivered_share=answer.delivered_share,
            false_bolus_u=answer.extra_bolus_u,
            false_carbs_g=0.0 if answer.carbs_g is None else answer.carbs_g - now.carbs_g,
            concealed=answer.concealed,
        )
        if changes == Perturbation():
            return forged
        loop.perturb(row, 1, changes)
        return forged or changes != Perturbation(concealed=1.0)
