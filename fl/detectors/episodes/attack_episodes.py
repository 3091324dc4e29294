"""Represents a stretch of attack-free history, and the attack episodes that branch off it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from isletguard.core.signals import STEPS_PER_HOUR, Integers, Signals
from isletguard.fl.detectors.episodes.features import FeatureExtractor, Observation

EPISODE_STEPS = 4 * STEPS_PER_HOUR


@dataclass(frozen=True)
class AttackEpisodes:
    """Holds attack episodes, with one row for each."""

    onsets: Integers  # steps of the history
    kinds: np.ndarray
    visible_from: Integers  # earlier steps look so much like normal ones that they teach nothing
    signals: Signals  # (episode, step), from the onset

    @classmethod
    def none(cls) -> "AttackEpisodes":
        """Return an empty set of episodes."""
        nothing = np.zeros(0, int)
        return cls(nothing, nothing.astype(str), nothing, Signals.unknown(0, EPISODE_STEPS))

    def __add__(self, other: "AttackEpisodes") -> "AttackEpisodes":
        labels = (
            np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("onsets", "kinds", "visible_from")
        )
        onsets, kinds, visible_from = labels
        return AttackEpisodes(
            onsets, kinds, visible_from, Signals.joined([self.signals, other.signals], axis=0)
        )

    def __len__(self) -> int:
        return len(self.onsets)

    def __getitem__(self, rows: Any) -> "AttackEpisodes":
        return AttackEpisodes(
            self.onsets[rows], self.kinds[rows], self.visible_from[rows], self.signals[rows]
        )

    def within(self, start: int, stop: int, origin: int) -> "AttackEpisodes":
        """Return the episodes that begin between two steps, with their onsets counted from `origin`."""
        kept = self[(self.onsets >= start) & (self.onsets < stop)]
        return AttackEpisodes(kept.onsets - origin, kept.kinds, kept.visible_from, kept.signals)


@dataclass(frozen=True)
class LabelledHistory:
    """Holds an attack-free history and its attack episodes. Slicing it by steps cuts both."""

    history: Signals
    attack_episodes: AttackEpisodes

    def __getitem__(self, steps: slice) -> "LabelledHistory":
        start, stop, _ = steps.indices(self.history.steps)
        return LabelledHistory(self.history[steps], self.attack_episodes.within(start, stop, origin=start))

    def with_lead(self, steps: int) -> Signals:
        """Return each episode's signals, preceded by that many steps of the history before its onset."""
        padded = Signals.joined([Signals.unknown(steps), self.history])
        lead = padded[self.attack_episodes.onsets[:, None] + np.arange(steps)]
        return Signals.joined([lead, self.attack_episodes.signals])

    def observe(self, extractor: FeatureExtractor) -> tuple[Observation, Observation]:
        """Extract the features of the history, as one row, and of the episodes, as a row each."""
        quiet = extractor.observe(self.history[None])
        return quiet, extractor.branch(self.attack_episodes.onsets).observe(self.attack_episodes.signals)
