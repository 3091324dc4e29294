"""Months of simulated history for each device, with attacks played out on it for training.

A history is a chain of ten-day sensor sessions. They are simulated side by side, which is much faster than
one after the other; a new sensor's two silent hours lie over each join.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from clients.attacks import KINDS
from clients.conditions import Conditions
from clients.episodes import Episode, play
from clients.life import draw_life, together
from clients.loop import Loop
from clients.patients import cohort
from fl.episodes.drills import EPISODE_STEPS, Drilled, Drills
from fl.seeds import stream
from fl.signals import STEPS_PER_DAY, STEPS_PER_HOUR

SESSION_DAYS = 10
_SESSION_STEPS = SESSION_DAYS * STEPS_PER_DAY
_SILENT_STEPS = 2 * STEPS_PER_HOUR
_FIRST_ONSET = 8 * STEPS_PER_HOUR
_SIZE_SHARES = (0.6, 1.3)


@dataclass(frozen=True)
class Practice:
    """Episodes that lie wholly within some steps of a history."""

    steps: range
    per_day: float
    standard: bool = False  # all kinds alike and at their standard size, as for a test

    def draw(self, rng: np.random.Generator) -> Iterator[tuple[int, str, float]]:
        """Each one's onset, kind and size."""
        onsets = np.array(self.steps[:-EPISODE_STEPS])
        within = onsets % _SESSION_STEPS
        onsets = onsets[(within >= _FIRST_ONSET) & (within <= _SESSION_STEPS - EPISODE_STEPS)]
        turns = [name for name, kind in KINDS.items() for _ in range(1 if self.standard else kind.practice)]
        for name in turns * math.ceil(self.per_day * len(self.steps) / STEPS_PER_DAY / len(turns)):
            share = 1.0 if self.standard else rng.uniform(*_SIZE_SHARES)
            yield int(rng.choice(onsets)), name, KINDS[name].scaled(share)


class Histories:
    def __init__(
        self, patients: Sequence[str], days: Sequence[int], conditions: Conditions, seed: int
    ) -> None:
        self._patients, self._days, self._seed = patients, days, seed
        counts = [math.ceil(each / SESSION_DAYS) for each in days]
        self._first_rows = np.cumsum([0, *counts])
        sessions = [
            (name, number) for name, count in zip(patients, counts, strict=True) for number in range(count)
        ]
        people = cohort([name for name, _ in sessions])
        lives = together(
            [
                draw_life(conditions, appetite, SESSION_DAYS, stream(seed, "session", *session))
                for session, appetite in zip(sessions, people.appetite, strict=True)
            ]
        )
        lives.sensor_error_mg_dl[:, :_SILENT_STEPS] = np.nan
        self._loop = Loop(people, lives)
        self._loop.advance()

    def drilled(self, person: int, practices: Sequence[Practice]) -> Drilled:
        rng, first_row = stream(self._seed, "drills", self._patients[person]), self._first_rows[person]
        rows = slice(first_row, self._first_rows[person + 1])
        history = self._loop.seen[rows].map(np.ravel)[: self._days[person] * STEPS_PER_DAY]
        drawn = [each for practice in practices for each in practice.draw(rng)]
        episodes = [
            Episode(first_row + onset // _SESSION_STEPS, onset % _SESSION_STEPS, kind, size)
            for onset, kind, size in drawn
        ]
        signals, _ = play(self._loop, episodes, rng)
        onsets, kinds, _ = map(np.array, zip(*drawn, strict=True))
        visible_from = np.array([KINDS[kind].visible_from for kind in kinds])
        return Drilled(
            history, Drills(onsets, kinds, visible_from, signals.map(lambda v: v.astype(np.float32)))
        )
