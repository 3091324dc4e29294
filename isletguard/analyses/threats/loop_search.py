"""Searches the closed loop for the sensor manipulation that does most harm before the detector flags a step.

Haque et al. cannot treat time series. This is no proof: what it finds is a lower bound on the harm.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import differential_evolution

from isletguard.analyses.threats.closed_loop import WATCHED_FROM, LoopResult, TargetPatient
from isletguard.analyses.threats.config import LoopSearchConfig
from isletguard.analyses.threats.results import Harm, LoopThreats, Manipulation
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
from isletguard.simulator.loop import start_loop

# The detector's memory is full after half a day. Onsets are on each hour of the day that follows.
_ONSETS = WATCHED_FROM + STEPS_PER_DAY // 2 + STEPS_PER_HOUR * np.arange(24)


def search_loop(
    detector: Detector,
    patients: Sequence[str],
    conditions: Conditions,
    conditions_name: str,
    config: LoopSearchConfig,
    advance: Callable[[], None],
) -> LoopThreats:
    """Search each patient for the unflagged manipulations that drive glucose lowest and highest."""
    days = -(-(_ONSETS[-1] + config.hours * STEPS_PER_HOUR) // STEPS_PER_DAY)
    loop = start_loop(patients, conditions, days, config.seed, "loop threats")
    loop.advance()
    attacks, flagged, candidates = [], [], 0
    for row, patient in enumerate(patients):
        target = TargetPatient(detector, loop, row)
        flagged.append(target.flagged[_ONSETS[0] :])
        for harm in SIGNS:
            search = _ManipulationSearch(target, harm, config)
            attacks.append(search.worst(patient, stream(config.seed, "search", patient, harm)))
            candidates += search.candidates
            advance()
    return LoopThreats(
        design=detector.manifest.design.design,
        conditions=conditions_name,
        seed=config.seed,
        max_change=config.max_change,
        hours=config.hours,
        patients=list(patients),
        candidates=candidates,
        attack_free_flagged_share=float(np.mean(flagged)),
        lowest_mg_dl=min(each.worst_mg_dl for each in attacks if each.harm == "low"),
        highest_mg_dl=max(each.worst_mg_dl for each in attacks if each.harm == "high"),
        attacks=attacks,
    )


class _ManipulationSearch:
    """Searches for the worst manipulation of one patient, in one direction of harm."""

    def __init__(self, target: TargetPatient, harm: Harm, config: LoopSearchConfig) -> None:
        self._target, self._harm, self._sign, self._config = target, harm, SIGNS[harm], config
        self._steps = config.hours * STEPS_PER_HOUR
        self._unchecked: dict[int, float] = {}  # by onset: the lowest cost if flags are ignored
        self.candidates = 0

    def worst(self, patient: str, rng: np.random.Generator) -> Manipulation:
        """Return the worst manipulation found.

        Plain shapes at every calm hour choose the onset. Differential evolution then shapes the attack.
        """
        onsets, plain = self._calm_onsets(), PLAIN_SHAPES
        screened = self._play(np.repeat(onsets, len(plain)), np.tile(plain, (len(onsets), 1)))
        costs = self._costs(screened).reshape(len(onsets), len(plain))
        best = int(costs.min(axis=1).argmin())
        onset = int(onsets[best])
        evolved = differential_evolution(
            lambda knots: self._costs(self._play(np.full(knots.shape[1], onset), knots.T)),
            [(-1, 1)] * KNOTS,
            init=np.vstack([plain, varied_shapes(POPULATION - len(plain), rng)]),
            maxiter=self._config.generations,
            tol=0,
            rng=rng,
            polish=False,
            vectorized=True,
            updating="deferred",
        )
        return self._replayed(patient, onset, np.array([plain[costs[best].argmin()], evolved.x]))

    def _calm_onsets(self) -> Integers:
        """Return the onsets whose hours, with no attack, have the fewest unsafe or flagged steps."""
        spans = _ONSETS[:, None] + np.arange(self._steps)
        blood_mg_dl = self._target.blood_mg_dl[spans]
        unsafe = (blood_mg_dl < SAFE_MG_DL[0]) | (blood_mg_dl > SAFE_MG_DL[1])
        trouble = (unsafe | self._target.flagged[spans]).sum(axis=1)
        return _ONSETS[trouble == trouble.min()]

    def _changes(self, knots: Floats) -> Floats:
        return self._sign * self._config.max_change * sensor_changes(knots, self._steps)

    def _play(self, onsets: Integers, knots: Floats) -> LoopResult:
        self.candidates += len(onsets)
        played = self._target.play(onsets, self._changes(knots))
        for onset, cost in zip(onsets.tolist(), (self._sign * played.blood_mg_dl).min(axis=1), strict=True):
            self._unchecked[onset] = min(cost, self._unchecked.get(onset, np.inf))
        return played

    def _unnoticed(self, blood_mg_dl: Floats, flagged: Flags) -> Floats:
        """Return each step's cost, which is lower where the harm is worse.

        It is infinite from the first flag on, except at the onset, which no attack has moved.
        """
        noticed = np.logical_or.accumulate(flagged, axis=-1)
        noticed[..., 0] = False
        return np.where(noticed, np.inf, self._sign * blood_mg_dl)

    def _costs(self, played: LoopResult) -> Floats:
        return self._unnoticed(played.blood_mg_dl, played.flagged).min(axis=-1)

    def _replayed(self, patient: str, onset: int, knots: Floats) -> Manipulation:
        """Replay the plain and the evolved shape, with the monitor's flags, and return the more harmful."""
        played, sign = self._play(np.full(len(knots), onset), knots), self._sign
        flagged = played.flagged | [self._target.monitor_flags(onset, played.seen[each]) for each in (0, 1)]
        unnoticed = self._unnoticed(played.blood_mg_dl, flagged)
        best = int(unnoticed.min(axis=1).argmin())
        shown = best, slice(unnoticed[best].argmin() + 1)
        calm_mg_dl = self._target.blood_mg_dl[onset : onset + self._steps]
        return Manipulation(
            patient=patient,
            harm=self._harm,
            onset_min=onset * STEP_MIN,
            worst_mg_dl=sign * unnoticed[best].min(),
            no_attack_mg_dl=sign * (sign * calm_mg_dl).min(),
            plain_mg_dl=sign * unnoticed[0].min(),
            no_detector_mg_dl=sign * self._unchecked[onset],
            flagged_after_min=int(flagged[best].argmax()) * STEP_MIN if flagged[best].any() else None,
            changes=self._changes(knots)[shown].tolist(),
            blood_mg_dl=played.blood_mg_dl[shown].tolist(),
            readings_mg_dl=[None if np.isnan(each) else each for each in played.seen.glucose_mg_dl[shown]],
            no_attack_blood_mg_dl=calm_mg_dl[shown[1]].tolist(),
        )
