"""Episodes: attacks played out on copies of moments of an attack-free loop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clients.attacks import EPISODE_STEPS, KINDS, Onset
from clients.loop import Loop
from fl import dosing
from fl.signals import Floats, Signals


@dataclass(frozen=True)
class Episode:
    row: int  # of the loop
    onset: int
    kind: str
    size: float


def onset_in(loop: Loop, episode: Episode, steps: int, rng: np.random.Generator) -> Onset:
    past_mg_dl = loop.subcutaneous_mg_dl[episode.row, : episode.onset]
    basal_u, appetite = loop.therapy.basal_u[episode.row], loop.patients.appetite[episode.row]
    return Onset(steps, episode.size, past_mg_dl, basal_u, appetite, rng)


def play(
    loop: Loop, episodes: Sequence[Episode], rngs: Sequence[np.random.Generator]
) -> tuple[Signals, Floats]:
    """What the controller sees in each episode, and the patient's blood glucose: (episode, step)."""
    rows, onsets = np.array([(episode.row, episode.onset) for episode in episodes]).T
    branches = loop.branch(rows, onsets, before=dosing.MEMORY_STEPS, after=EPISODE_STEPS)
    for place, (episode, rng) in enumerate(zip(episodes, rngs, strict=True)):
        plan = KINDS[episode.kind].plan(onset_in(loop, episode, EPISODE_STEPS, rng))
        branches.interfere(place, EPISODE_STEPS, plan)
    branches.advance()
    return branches.seen[:, -EPISODE_STEPS:], branches.blood_mg_dl[:, -EPISODE_STEPS:]
