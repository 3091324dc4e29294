"""Builds an evaluation's cases: one person's days to calibrate on, days to watch, and attack episodes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isletguard.core.dosing import Therapy
from isletguard.core.errors import InputError
from isletguard.core.sensor_limits import with_limits
from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Flags, Floats, Integers, Signals
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS, AttackEpisodes, LabelledHistory
from isletguard.fl.detectors.episodes.features import WARM_UP_STEPS
from isletguard.fl.detectors.episodes.forecast import LONG_GAP_STEPS
from isletguard.fl.detectors.episodes.injection import inject
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.fl.windows import trailing
from isletguard.records.traces import read_trace

HAZARD_MG_DL = (54.0, 250.0)
# An attack lingers in the patient and in the detector's memory. These hours after one count neither way.
AFTERMATH_STEPS = 6 * STEPS_PER_HOUR
NEVER = -1
RECORD_BASELINE_STEPS = 7 * STEPS_PER_DAY


@dataclass(frozen=True)
class Case:
    """Holds one person's part of an evaluation.

    Episodes branch off the history. In a recorded trace they are simply stretches of it.
    """

    watched: LabelledHistory
    calibration_steps: int  # the history's first steps
    attack_free: Flags  # the steps at which an alert is a false one
    lengths: Integers  # by episode
    hazards: Integers  # by episode: the step of its first hazard, or NEVER
    therapy: Therapy | None = None
    is_real: bool = False


def fewest_real_people(cases: Sequence[Case]) -> int:
    """Return the fewest real people behind any figure: of the attack-free days, or of one kind of attack."""
    real = [case for case in cases if case.is_real]
    by_kind = Counter(kind for case in real for kind in set(case.watched.attack_episodes.kinds))
    watched = sum(bool(case.attack_free.any()) for case in real)
    return min([watched or len(real), *by_kind.values()])


def first_hazards(blood_mg_dl: Floats) -> Integers:
    """Return for each episode (row) the step at which glucose first leaves the safe range.

    It is NEVER if glucose stays inside, or began outside.
    """
    outside = (blood_mg_dl < HAZARD_MG_DL[0]) | (blood_mg_dl > HAZARD_MG_DL[1])
    return np.where(outside.any(axis=1) & ~outside[:, 0], outside.argmax(axis=1), NEVER)


def labelled_case(path: Path) -> Case:
    """Read a case from a trace with an `attack` column.

    Half of its first attack-free stretch, at most five days, is for calibration.
    """
    trace = read_trace(path)
    if trace.attack is None:
        raise InputError(f"{path} has no column attack, which must name the attack under way or be empty")
    signals, labels, steps = with_limits(trace.signals), trace.attack, trace.signals.steps
    edges = np.flatnonzero(np.concatenate([[True], labels[1:] != labels[:-1], [True]]))
    attacked = labels[edges[:-1]] != ""
    onsets, lengths = edges[:-1][attacked], np.diff(edges)[attacked]
    calibration_steps = min(int(onsets.min(initial=steps)) // 2, CALIBRATION_DAYS * STEPS_PER_DAY)
    if calibration_steps < WARM_UP_STEPS:
        raise InputError(
            f"{path} must begin with at least four attack-free hours, and is better with ten days"
        )

    attack_free = np.zeros(steps, bool)
    attack_free[trace.steps[trace.steps >= calibration_steps]] = True
    for onset, length in zip(onsets, lengths, strict=True):
        attack_free[onset : onset + length + AFTERMATH_STEPS] = False
    offsets = np.arange(lengths.max(initial=1))
    within = np.minimum(onsets[:, None] + offsets, steps - 1)
    blood_mg_dl = np.where(offsets < lengths[:, None], trace.true_glucose_mg_dl[within], np.nan)
    attack_episodes = AttackEpisodes(onsets, labels[onsets], np.zeros_like(onsets), signals[within])
    return Case(
        LabelledHistory(signals, attack_episodes),
        calibration_steps,
        attack_free,
        lengths,
        first_hazards(blood_mg_dl),
        # Only a simulator knows the true glucose throughout.
        is_real=bool(np.isnan(trace.true_glucose_mg_dl[trace.steps]).any()),
    )


def first_unseen_step(signals: Signals, seen: Sequence[Signals]) -> int:
    """Return the step after the last two hours of these readings that are also among those `seen`."""

    def stretches(each: Signals) -> Iterator[tuple[int, bytes]]:
        windows = trailing(with_limits(each).glucose_mg_dl.round(), WARM_UP_STEPS).astype(np.float32)
        # Flat stretches, and those that are mostly gaps, are alike in many people.
        changes = np.count_nonzero(np.nan_to_num(np.diff(windows)), axis=-1)
        return ((int(step), np.nan_to_num(windows[step]).tobytes()) for step in np.flatnonzero(changes >= 12))

    known = {stretch for each in seen for _, stretch in stretches(each)}
    return max((step + 1 for step, stretch in stretches(signals) if stretch in known), default=0)


def injected_case(
    signals: Signals, source: str, kinds: Sequence[str], rng: np.random.Generator, start: int = 0
) -> Case:
    """Build a case from an untouched record, by writing attacks into copies of it.

    The record's first week is for calibration.
    """
    signals, start = with_limits(signals), max(start, RECORD_BASELINE_STEPS)
    attack_episodes = inject(signals, start, kinds, rng)
    if not len(attack_episodes) or np.isnan(signals.glucose_mg_dl[:RECORD_BASELINE_STEPS]).mean() > 0.8:
        raise InputError(
            f"{source} needs a week of readings to calibrate on, and after it unbroken days "
            "that the run did not learn from"
        )
    # Hours without a sensor do not count as days watched; brief gaps, in which it can still alert, do.
    worn = ~np.isnan(trailing(signals.glucose_mg_dl, LONG_GAP_STEPS)).all(axis=-1)
    watched = (np.arange(signals.steps) >= start) & worn
    lengths, hazards = np.full(len(attack_episodes), EPISODE_STEPS), np.full(len(attack_episodes), NEVER)
    history = LabelledHistory(signals, attack_episodes)
    return Case(history, RECORD_BASELINE_STEPS, watched, lengths, hazards, is_real=True)
