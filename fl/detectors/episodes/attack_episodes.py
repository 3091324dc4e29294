"""A stretch of attack-free history, with attacks that branch off it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from isletguard.core.signals import STEPS_PER_HOUR, Integers, Signals
from isletguard.fl.detectors.episodes.features import Observation, Watcher

EPISODE_STEPS = 4 * STEPS_PER_HOUR


@dataclass(frozen=True)
class Drills:
    """One row for each episode."""

    onsets: Integers  # steps of the history
    kinds: np.ndarray
    visible_from: Integers  # earlier steps look so much like normal ones that they teach nothing
    signals: Signals  # (episode, step), from the onset

    @classmethod
    def none(cls) -> "Drills":
        nothing = np.zeros(0, int)
        return cls(nothing, nothing.astype(str), nothing, Signals.unknown(0, EPISODE_STEPS))

    def __add__(self, other: "Drills") -> "Drills":
        labels = (
            np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("onsets", "kinds", "visible_from")
        )
        onsets, kinds, visible_from = labels
        return Drills(onsets, kinds, visible_from, Signals.joined([self.signals, other.signals], axis=0))

    def __len__(self) -> int:
        return len(self.onsets)

    def __getitem__(self, rows: Any) -> "Drills":
        return Drills(self.onsets[rows], self.kinds[rows], self.visible_from[rows], self.signals[rows])

    def within(self, start: int, stop: int, origin: int) -> "Drills":
        """Those that begin between two steps, with their onsets counted from the origin."""
        kept = self[(self.onsets >= start) & (self.onsets < stop)]
        return Drills(kept.onsets - origin, kept.kinds, kept.visible_from, kept.signals)


@dataclass(frozen=True)
class Drilled:
    history: Signals
    drills: Drills

    def __getitem__(self, steps: slice) -> "Drilled":
        start, stop, _ = steps.indices(self.history.steps)
        return Drilled(self.history[steps], self.drills.within(start, stop, origin=start))

    def with_lead(self, steps: int) -> Signals:
        """Each episode after that much of the history before it."""
        padded = Signals.joined([Signals.unknown(steps), self.history])
        lead = padded[self.drills.onsets[:, None] + np.arange(steps)]
        return Signals.joined([lead, self.drills.signals])

    def observe(self, watcher: Watcher) -> tuple[Observation, Observation]:
        """The history as one row, and the episodes as a row each."""
        quiet = watcher.observe(self.history[None])
        return quiet, watcher.branch(self.drills.onsets).observe(self.drills.signals)
