"""Plays windows of attack-free days again, with attacks, a detector and a guard in the closed loop.

A detector scores whole stretches far faster than single steps, and a user's own can do nothing else. So a
window is played with the scores at hand, scored again from where its signals changed, and so on until they
change no more. No score depends on a later step, so the result is that of scoring step by step.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from isletguard.analyses.guard.guarded_loop import Countermeasure, GuardedLoop
from isletguard.analyses.guard.person import USUAL, Responsiveness, block_of
from isletguard.core.errors import InputError
from isletguard.core.progress import WORKERS, in_threads
from isletguard.core.seeds import stream
from isletguard.core.signals import CHANNELS, STEPS_PER_DAY, Flags, Floats, Integers, Signals
from isletguard.fl.detectors.base import ScoredStream
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.fl.detectors.manifest import Detector
from isletguard.monitor.recordings import MonitoredStream
from isletguard.simulator.loop import Loop

CALIBRATION_STEPS = CALIBRATION_DAYS * STEPS_PER_DAY
# The monitor limits its requests over 24 hours, so that much of the past is played before each window.
LEAD_STEPS = STEPS_PER_DAY
_ROWS_TOGETHER = 1500


@dataclass(frozen=True)
class GuardDetector:
    """A detector as a guard uses it. `start` takes a person's baseline and all of their days."""

    start: Callable[[Signals, Signals], ScoredStream]
    threshold: float
    workers: int = WORKERS

    @classmethod
    def of(cls, detector: Detector) -> "GuardDetector":
        """Watch with a run's exported detector and the monitor's checks."""
        return cls(partial(_monitored, detector), detector.manifest.threshold)


def _monitored(detector: Detector, baseline: Signals, days: Signals) -> ScoredStream:
    return MonitoredStream(detector.manifest.design, detector.models(), baseline, Signals.unknown(0), days)


@dataclass(frozen=True, eq=False)
class GuardWindows:
    """Stretches of the days, all of one length, each with what is done to it."""

    people: Integers  # rows of the days' loop
    onsets: Integers
    steps: int
    # Attacks or changes a branch whose rows are the windows with these indices.
    disturb: Callable[[Loop, Integers], None] = lambda branch, indices: None


@dataclass(frozen=True)
class Played:
    """What happened in some windows, as (window, step) from their onsets."""

    seen: Signals
    blood_mg_dl: Floats
    alerts: Flags
    checks: Flags  # requests for a finger-stick


@dataclass(frozen=True)
class _Scored:
    """Some windows' signals, with the detector's scores and doubts, both counted from their thresholds."""

    seen: Signals
    outputs: Floats  # (score or doubt, window, step)


class WatchedDays:
    """A finished attack-free loop and a detector's scores on it. Its first five days are the baseline."""

    def __init__(self, loop: Loop, detector: GuardDetector | None, seed: int) -> None:
        self.loop, self._detector, self._seed = loop, detector, seed
        self._outputs = np.full((2, *loop.blood_mg_dl.shape), -np.inf)
        self._streams: list[ScoredStream] = []
        self._scored: dict[GuardWindows, _Scored] = {}
        self._draws = cache(self._draw)
        if detector:
            days = [loop.seen[row] for row in range(len(loop.patients))]
            start = lambda own: detector.start(own[:CALIBRATION_STEPS], own)  # noqa: E731
            self._streams = in_threads(start, days, lambda: None, detector.workers)
            for row, each in enumerate(self._streams):
                self._outputs[:, row] = each.scores - detector.threshold, each.doubts

    def unattacked_mg_dl(self, windows: GuardWindows) -> Floats:
        """Return the windows' blood glucose where nobody attacks and nobody is prompted."""
        return self.loop.blood_mg_dl[_span(windows, np.arange(len(windows.onsets)), 0)]

    def play(
        self, windows: GuardWindows, parts: Sequence[Countermeasure], person: Responsiveness = USUAL
    ) -> Played:
        """Play the windows under a guard. Scores are kept, which speeds up the same windows under another."""
        pending: Integers = np.arange(len(windows.onsets))
        span = _span(windows, pending, 0)
        if windows not in self._scored:
            self._scored[windows] = _Scored(self.loop.seen[span], self._outputs[:, *span])
        scored, shape = self._scored[windows], span[1].shape
        played = Played(Signals.unknown(*shape), np.empty(shape), *np.empty((2, *shape), bool))
        changed_at, repeats = np.full(len(pending), -1), np.zeros(len(pending), int)
        while pending.size:
            for batch in np.array_split(pending, -(-len(pending) // _ROWS_TOGETHER)):
                guarded = self._guarded(windows, batch, person, scored.outputs[:, batch])
                guarded.play(parts)
                _store(played.seen, batch, guarded.loop.seen[:, LEAD_STEPS:])
                played.blood_mg_dl[batch] = guarded.loop.blood_mg_dl[:, LEAD_STEPS:]
                played.alerts[batch] = guarded.alerts[:, LEAD_STEPS:]
                played.checks[batch] = guarded.checks[:, LEAD_STEPS:]
            first_steps = self._score_again(windows, pending, played.seen[pending], scored)
            pending, first_steps = pending[first_steps >= 0], first_steps[first_steps >= 0]
            # Each pass settles at least one more step, except after a rare difference in rounding.
            repeats[pending] += first_steps <= changed_at[pending]
            changed_at[pending] = first_steps
            if repeats.max() > 1:
                raise InputError(
                    "a controller, attack or countermeasure acted differently when the same hours were "
                    "played again; let it depend only on what it is given, or leave the guard out"
                )
        return played

    def _guarded(
        self, windows: GuardWindows, batch: Integers, person: Responsiveness, outputs: Floats
    ) -> GuardedLoop:
        branch = self.loop.branch(windows.people[batch], windows.onsets[batch], LEAD_STEPS, windows.steps)
        windows.disturb(branch, batch)
        people, clock = _span(windows, batch, LEAD_STEPS)
        scores, doubts = np.concatenate([self._outputs[:, people, clock[:, :LEAD_STEPS]], outputs], axis=-1)
        draws = cache(lambda purpose, steps: self._draws(purpose, steps)[people, clock])
        return GuardedLoop(branch, clock, draws, person, scores, doubts)

    def _draw(self, purpose: str, steps: int) -> Floats:
        """Draw for all the days, so that every guard meets the same person at the same moment."""
        drawn = stream(self._seed, "guard", purpose).random(self.loop.blood_mg_dl.shape)
        return drawn[:, block_of(np.arange(drawn.shape[1]), steps) % drawn.shape[1]]

    def _score_again(
        self, windows: GuardWindows, indices: Integers, seen: Signals, scored: _Scored
    ) -> Integers:
        """Score the windows whose signals have changed, and return each one's first such step, or −1."""
        if not (detector := self._detector):
            return np.full(len(indices), -1)
        seen = replace(seen, meter_mg_dl=np.full_like(seen.meter_mg_dl, np.nan))
        changed = np.logical_or.accumulate(_differ(seen, scored.seen[indices]), axis=1)
        _store(scored.seen, indices, seen)
        people, outputs = np.where(changed[:, -1], windows.people[indices], -1), scored.outputs[:, indices]

        def score(person: int) -> None:
            own = people == person
            scores, doubts = self._streams[person].branch(windows.onsets[indices[own]], seen[own])
            # Earlier steps keep theirs, so that rounding in another batch cannot undo a pass.
            outputs[:, own] = np.where(changed[own], [scores - detector.threshold, doubts], outputs[:, own])

        in_threads(score, np.unique(people[people >= 0]), lambda: None, detector.workers)
        scored.outputs[:, indices] = outputs
        return np.where(people >= 0, changed.argmax(axis=1), -1)


def _span(windows: GuardWindows, indices: Integers, lead: int) -> tuple[Integers, Integers]:
    return windows.people[indices, None], windows.onsets[indices, None] + np.arange(-lead, windows.steps)


def _store(into: Signals, rows: Integers, signals: Signals) -> None:
    for name in CHANNELS:
        getattr(into, name)[rows] = getattr(signals, name)


def _differ(first: Signals, second: Signals) -> Flags:
    pairs = ((getattr(first, name), getattr(second, name)) for name in CHANNELS)
    differing: Flags = np.any(
        [(one != other) & ~(np.isnan(one) & np.isnan(other)) for one, other in pairs], axis=0
    )
    return differing
