"""Plays attacks out: on copies of moments of an attack-free loop, or one after another on the loop itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from isletguard.core import dosing
from isletguard.core.signals import Flags, Floats, Signals
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS
from isletguard.simulator.attacks import AttackKind, AttackOnset, attack_named
from isletguard.simulator.loop import Loop
from isletguard.simulator.perturbation import Perturbation
from isletguard.simulator.scenarios import Scenario, in_order


@dataclass(frozen=True)
class Episode:
    """One attack on one person of a loop, from the step `onset`."""

    row: int  # of the loop
    onset: int
    kind: str | AttackKind  # a name in the catalogue, or a kind of the caller's own
    size: float

    @property
    def attack_kind(self) -> AttackKind:
        return _resolve(self.kind)


def _resolve(kind: str | AttackKind) -> AttackKind:
    return attack_named(kind) if isinstance(kind, str) else kind


def _perturbation(loop: Loop, episode: Episode, steps: int, rng: np.random.Generator) -> Perturbation:
    past_mg_dl = loop.subcutaneous_mg_dl[episode.row, : episode.onset]
    basal_u, appetite = loop.therapy.basal_u[episode.row], loop.patients.appetite[episode.row]
    return episode.attack_kind.attack(AttackOnset(steps, episode.size, past_mg_dl, basal_u, appetite, rng))


def play(loop: Loop, episodes: Sequence[Episode], rng: np.random.Generator) -> tuple[Signals, Floats]:
    """Play each episode on a branch of the loop, which itself stays as it is.

    Returns what the controller sees and the patient's blood glucose, both as (episode, step).
    """
    return play_together(loop, [(episode, rng) for episode in episodes])


def play_together(
    loop: Loop, episodes: Sequence[tuple[Episode, np.random.Generator]]
) -> tuple[Signals, Floats]:
    """Play several people's episodes as `play` does, each with its person's generator."""
    rows, onsets = np.array([(episode.row, episode.onset) for episode, _ in episodes]).T
    branches = loop.branch(rows, onsets, before=dosing.MEMORY_STEPS, after=EPISODE_STEPS)
    for index, (episode, rng) in enumerate(episodes):
        branches.perturb(index, EPISODE_STEPS, _perturbation(loop, episode, EPISODE_STEPS, rng))
    branches.advance()
    return branches.seen[:, -EPISODE_STEPS:], branches.blood_mg_dl[:, -EPISODE_STEPS:]


def launch(
    loop: Loop, row: int, kind: str | AttackKind, size: float | None, steps: int, rng: np.random.Generator
) -> None:
    """Attack one person for the coming steps, by default at the standard size."""
    episode = Episode(row, loop.step, kind, _resolve(kind).size if size is None else size)
    loop.perturb(row, steps, _perturbation(loop, episode, steps, rng))


def simulate_scenarios(loop: Loop, scenarios: Sequence[Scenario], rng: np.random.Generator) -> np.ndarray:
    """Run a loop of one person to its end under attack, and give the attack's name at each step."""
    labels = np.full(loop.seen.steps, "", object)
    for scenario in in_order(scenarios, loop.seen.steps):
        steps = scenario.steps
        loop.advance(steps.start)
        launch(loop, 0, scenario.kind, scenario.size, len(steps), rng)
        loop.advance(steps.stop)
        opportunistic = attack_named(scenario.kind).opportunistic
        active = _active_steps(loop.rule_broken[0, steps]) if opportunistic else True
        labels[steps] = np.where(active, scenario.kind, "")
    loop.advance()
    return labels


def _active_steps(struck: Flags) -> Flags:
    """Return the steps under attack, given those at which the attacker struck.

    Lying in wait is no attack, but a pause shorter than an episode belongs to it.
    """
    active = struck.copy()
    for first, second in pairwise(np.flatnonzero(struck)):
        active[first + 1 : second] = second - first < EPISODE_STEPS
    return active
