"""Simulates months of history for each device, and plays attacks out on it for training.

A history is a chain of ten-day sensor sessions. They are simulated side by side, which is much faster than
one after the other; a new sensor's two silent hours lie over each join.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from isletguard.core.seeds import stream
from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Signals
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS, AttackEpisodes, LabelledHistory
from isletguard.simulator.attacks import KINDS
from isletguard.simulator.conditions import Conditions
from isletguard.simulator.disturbances import draw_disturbances, stack_disturbances
from isletguard.simulator.episodes import Episode, play_together
from isletguard.simulator.loop import Loop
from isletguard.simulator.patients import cohort

SESSION_DAYS = 10
_SESSION_STEPS = SESSION_DAYS * STEPS_PER_DAY
_SILENT_STEPS = 2 * STEPS_PER_HOUR
_FIRST_ONSET = 8 * STEPS_PER_HOUR
_SIZE_SHARES = (0.6, 1.3)
# Below this, a step of the loop is mostly NumPy's overhead, so people with short histories share one.
_EPISODES_TOGETHER = 1500


@dataclass(frozen=True)
class EpisodeSchedule:
    """How many attack episodes to draw, all lying wholly within some steps of a history."""

    steps: range
    per_day: float
    standard: bool = False  # all kinds alike and at their standard size, as for a test
    mix: Mapping[str, float] | None = None  # each kind's share, in place of its training weight

    def draw(self, rng: np.random.Generator) -> Iterator[tuple[int, str, float]]:
        """Yield each episode's onset, kind and size, in whole cycles through the kinds or by `mix`."""
        onsets = np.array(self.steps[:-EPISODE_STEPS])
        within = onsets % _SESSION_STEPS
        onsets = onsets[(within >= _FIRST_ONSET) & (within <= _SESSION_STEPS - EPISODE_STEPS)]
        cycle = [
            name for name, kind in KINDS.items() for _ in range(1 if self.standard else kind.training_weight)
        ]
        names = cycle * math.ceil(self.per_day * len(self.steps) / STEPS_PER_DAY / len(cycle))
        if self.mix:
            names = rng.choice(list(self.mix), len(names), p=list(self.mix.values())).tolist()
        for name in names:
            share = 1.0 if self.standard else rng.uniform(*_SIZE_SHARES)
            yield int(rng.choice(onsets)), name, KINDS[name].scaled(share)


class Histories:
    """The attack-free histories of several people, which are simulated on construction."""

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
        disturbances = stack_disturbances(
            [
                draw_disturbances(conditions, appetite, SESSION_DAYS, stream(seed, "session", *session))
                for session, appetite in zip(sessions, people.appetite, strict=True)
            ]
        )
        disturbances.sensor_error_mg_dl[:, :_SILENT_STEPS] = np.nan
        self._loop = Loop(people, disturbances)
        self._loop.advance()

    def labelled_history(self, schedules: Sequence[Sequence[EpisodeSchedule]]) -> Iterator[LabelledHistory]:
        """Yield each person's history in turn, with the attack episodes of their own schedules."""
        waiting: dict[int, list[tuple[Episode, np.random.Generator]]] = {}
        for person, own in enumerate(schedules):
            rng, first_row = stream(self._seed, "drills", self._patients[person]), self._first_rows[person]
            waiting[person] = [
                (Episode(first_row + onset // _SESSION_STEPS, onset % _SESSION_STEPS, kind, size), rng)
                for schedule in own
                for onset, kind, size in schedule.draw(rng)
            ]
            if sum(map(len, waiting.values())) >= _EPISODES_TOGETHER or person == len(schedules) - 1:
                signals, _ = play_together(self._loop, [each for own in waiting.values() for each in own])
                for played, episodes in waiting.items():
                    yield self._with_episodes(
                        played, [each for each, _ in episodes], signals[: len(episodes)]
                    )
                    signals = signals[len(episodes) :]
                waiting = {}

    def _with_episodes(self, person: int, episodes: Sequence[Episode], signals: Signals) -> LabelledHistory:
        rows = slice(*self._first_rows[person : person + 2])
        attack_episodes = AttackEpisodes(
            np.array([(each.row - rows.start) * _SESSION_STEPS + each.onset for each in episodes]),
            np.array([each.kind for each in episodes]),
            np.array([each.attack_kind.visible_from for each in episodes]),
            signals.map(lambda values: values.astype(np.float32)),
        )
        return LabelledHistory(
            self._loop.seen[rows].map(np.ravel)[: self._days[person] * STEPS_PER_DAY], attack_episodes
        )
