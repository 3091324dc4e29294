"""Fits the finger-stick trigger on simulated patients, and writes fl/detectors/episodes/trigger.json.

python -m benchmarks.fit_trigger RUN

RUN supplies the first tier. The patients are variations, whom no evaluation of a default run uses. A step is
a positive example if the sensor is far enough off for a finger-stick to show it, in an attack that goes on
to cause a hazard, and there is still time to act.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from isletguard.analyses.guard.harm import SLOW_KINDS, beyond_limits
from isletguard.core.process import configure_process
from isletguard.core.seeds import stream
from isletguard.core.signals import STEP_MIN, STEPS_PER_DAY, Flags, Floats
from isletguard.fl.detectors.episodes import trigger
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import FEATURE_NAMES, FeatureExtractor, indices_of
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.fl.detectors.episodes.personal_threshold import alert_peaks
from isletguard.fl.detectors.episodes.trigger import StoredTriggers, Trigger
from isletguard.fl.examples import Predictor
from isletguard.monitor import load_detector
from isletguard.simulator.attacks import KINDS
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.controllers import Controller, ProportionalController
from isletguard.simulator.envelope import EnvelopedController, EnvelopeLimits
from isletguard.simulator.episodes import Episode, perturbation_of
from isletguard.simulator.loop import start_loop
from isletguard.simulator.patients import patient_name

DAYS, EPISODES_PER_KIND, PATIENTS = 20, 100, 30
ENVELOPE = EnvelopeLimits(above_h=0.5, below_h=1.0)
OFF_BY = 0.2  # as the monitor measures a difference from a meter
LEAD_MIN = (20, 40)  # that are needed to avert a low, and a high
POSITIVE_WEIGHT, REGULARISATION = 10, 0.03
OFFSET = 4  # moves the scores to the middle of the thresholds at which devices count
_START, _WINDOW_STEPS, _FEWEST_STEPS = CALIBRATION_DAYS * STEPS_PER_DAY, 2 * EPISODE_STEPS, 6


@dataclass(frozen=True)
class TriggerExamples:
    """The features of attack-free steps, in order of time, and of the steps at which a finger-stick helps."""

    quiet: Floats
    useful: Floats
    weights: Floats  # of those steps, which sum to at most one for each attack
    kinds: np.ndarray
    is_high: Flags


def simulate(
    estimator: Predictor, variation: int, controller: Controller, attacks: int
) -> list[TriggerExamples]:
    """Return the examples of one variation of each published patient, with so many attacks of each kind."""
    names, seed = [patient_name(PATIENTS * variation + index) for index in range(PATIENTS)], 1000 + variation
    loop, rng = (
        start_loop(names, EVERYDAY, CALIBRATION_DAYS + DAYS, seed, "trigger", controller),
        stream(seed),
    )
    loop.advance()
    kinds = np.repeat(SLOW_KINDS, attacks)
    rows = np.repeat(np.arange(PATIENTS), len(kinds))
    kinds = np.tile(kinds, PATIENTS)
    onsets = rng.integers(_START, loop.seen.steps - _WINDOW_STEPS, len(rows))
    branch = loop.branch(rows, onsets, EPISODE_STEPS, _WINDOW_STEPS)
    for index, (row, onset, kind) in enumerate(zip(rows.tolist(), onsets.tolist(), kinds, strict=True)):
        episode = Episode(row, onset, kind, KINDS[kind].size)
        branch.perturb(index, EPISODE_STEPS, perturbation_of(loop, episode, EPISODE_STEPS, rng))
    branch.advance()
    seen, blood_mg_dl = branch.seen[:, EPISODE_STEPS:-EPISODE_STEPS], branch.blood_mg_dl[:, EPISODE_STEPS:]
    unattacked_mg_dl = loop.blood_mg_dl[rows[:, None], onsets[:, None] + np.arange(_WINDOW_STEPS)]
    beyond, anyway = np.array(beyond_limits(blood_mg_dl)), np.array(beyond_limits(unattacked_mg_dl))
    caused = beyond.any(axis=-1) & ~anyway.any(axis=-1)
    last_steps = np.where(caused, beyond.argmax(axis=-1) - np.array(LEAD_MIN)[:, None] // STEP_MIN, -1)
    off = np.abs(np.log((seen.glucose_mg_dl + 20) / (blood_mg_dl[:, :EPISODE_STEPS] + 20))) > OFF_BY
    useful = off & (np.arange(EPISODE_STEPS) <= last_steps.max(axis=0)[:, None])

    examples = []
    for row in range(PATIENTS):
        extractor = FeatureExtractor(Calibration.fit(loop.seen[row, :_START], estimator), estimator)
        quiet = extractor.observe(loop.seen[[row]]).features[0, _START:, :, -1].copy()
        quiet[np.isnan(loop.seen.glucose_mg_dl[row, _START:])] = np.nan
        own = np.flatnonzero((rows == row) & useful.any(axis=1))
        features = (
            extractor.branch(onsets[own]).observe(seen[own]).features[..., -1] if own.size else quiet[:0]
        )
        at = own[np.nonzero(useful[own])[0]]
        weights = 1 / np.maximum(useful[at].sum(axis=1), _FEWEST_STEPS)
        steps = features[useful[own]] if own.size else features
        examples.append(
            TriggerExamples(quiet, steps, weights, kinds[at], last_steps[:, at].argmax(axis=0) == 1)
        )
    return examples


def fit(
    training: Sequence[TriggerExamples], validation: Floats, doubts_per_day: float, left_out: str | None
) -> Trigger:
    """Fit both regressions, and set the threshold on the attack-free steps of other patients."""
    useful, weights, kinds, is_high = (
        np.concatenate([getattr(each, name) for each in training])
        for name in ("useful", "weights", "kinds", "is_high")
    )
    quiet = np.concatenate([each.quiet[::7] for each in training])
    quiet, read = quiet[~np.isnan(quiet[:, 0])], indices_of(*trigger.GROUPS)
    models = [
        LogisticRegression(C=REGULARISATION, solver="newton-cholesky").fit(
            np.concatenate([quiet, useful[kept]])[:, read].astype(float),
            np.repeat([0, 1], [len(quiet), kept.sum()]),
            np.append(np.ones(len(quiet)), POSITIVE_WEIGHT * weights[kept]),
        )
        for kept in ((is_high == side) & (kinds != left_out) for side in (False, True))
    ]
    coefficients = np.column_stack([each.coef_[0] for each in models]).round(3).tolist()
    low, high = (round(each.intercept_[0] + OFFSET, 3) for each in models)
    fitted = Trigger(
        weights={FEATURE_NAMES[index]: pair for index, pair in zip(read, coefficients, strict=True)},
        intercepts=(low, high),
        threshold=0,
    )
    allowed = round(doubts_per_day * len(validation) / STEPS_PER_DAY)
    with np.errstate(invalid="ignore"):  # at steps without a reading
        threshold = alert_peaks(fitted.scores(validation), allowed)[-1]
    return fitted.model_copy(update={"threshold": round(float(threshold), 2)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    configure_process()
    detector = load_detector(parser.parse_args().run)
    estimator = detector.models().estimator

    def enveloped() -> Controller:
        return EnvelopedController(ProportionalController(), ENVELOPE)

    training = [
        *simulate(estimator, 1, enveloped(), EPISODES_PER_KIND),
        *simulate(estimator, 2, enveloped(), EPISODES_PER_KIND),
        *simulate(estimator, 3, ProportionalController(), EPISODES_PER_KIND // 4),
    ]
    validation = np.concatenate([each.quiet for each in simulate(estimator, 4, ProportionalController(), 1)])
    fitted = partial(fit, training, validation, trigger.DOUBTS_PER_DAY)
    stored = StoredTriggers(trigger=fitted(None), without={kind: fitted(kind) for kind in SLOW_KINDS})
    path = Path(trigger.__file__).with_name(trigger.FILE)
    path.write_text(stored.model_dump_json().replace('],"', '],\n"') + "\n")
    print(f"Wrote {path}, with the threshold {stored.trigger.threshold}.")


if __name__ == "__main__":
    main()
