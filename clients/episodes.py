"""Plays attacks out: on copies of moments of an attack-free loop, or one after another on the loop itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clients.attacks import KINDS, Onset
from clients.loop import Loop
from clients.scenarios import Scenario, in_order
from fl import dosing
from fl.episodes.drills import EPISODE_STEPS
from fl.signals import Floats, Signals


@dataclass(frozen=True)
class Episode:
    row: int  # of the loop
    onset: int
    kind: str
    size: float


def _onset(loop: Loop, episode: Episode, steps: int, rng: np.random.Generator) -> Onset:
    past_mg_dl = loop.subcutaneous_mg_dl[episode.row, : episode.onset]
    basal_u, appetite = loop.therapy.basal_u[episode.row], loop.patients.appetite[episode.row]
    return Onset(steps, episode.size, past_mg_dl, basal_u, appetite, rng)


def play(loop: Loop, episodes: Sequence[Episode], rng: np.random.Generator) -> tuple[Signals, Floats]:
    """What the controller sees in each episode, and the patient's blood glucose: (episode, step)."""
    rows, onsets = np.array([(episode.row, episode.onset) for episode in episodes]).T
    branches = loop.branch(rows, onsets, before=dosing.MEMORY_STEPS, after=EPISODE_STEPS)
    for place, episode in enumerate(episodes):
        plan = KINDS[episode.kind].plan(_onset(loop, episode, EPISODE_STEPS, rng))
        branches.interfere(place, EPISODE_STEPS, plan)
    branches.advance()
    return branches.seen[:, -EPISODE_STEPS:], branches.blood_mg_dl[:, -EPISODE_STEPS:]


def live_through(loop: Loop, scenarios: Sequence[Scenario], rng: np.random.Generator) -> np.ndarray:
    """Run a loop of one person to its end under attack, and give the attack's name at each step."""
    labels = np.full(loop.seen.steps, "", object)
    for scenario in in_order(scenarios, loop.seen.steps):
        kind, steps = KINDS[scenario.kind], scenario.steps
        loop.advance(steps.start)
        episode = Episode(
            0, steps.start, scenario.kind, kind.size if scenario.size is None else scenario.size
        )
        loop.interfere(0, len(steps), kind.plan(_onset(loop, episode, len(steps), rng)))
        labels[steps] = scenario.kind
    loop.advance()
    return labels
