"""Plays attacks out: on copies of moments of an attack-free loop, or one after another on the loop itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from isletguard.core import dosing
from isletguard.core.signals import Flags, Floats, Integers, Signals
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS
from isletguard.simulator.attack_choice import TOGETHER
from isletguard.simulator.attacks import AttackKind, AttackOnset, attack_named
from isletguard.simulator.loop import ActiveAttacker, Loop
from isletguard.simulator.perturbation import Effect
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


def perturbation_of(loop: Loop, episode: Episode, steps: int, rng: np.random.Generator) -> Effect:
    """Return what the episode's attack does, as decided from the loop's past before its onset."""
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
    branches = _played(loop, episodes, EPISODE_STEPS)
    return branches.seen[:, -EPISODE_STEPS:], branches.blood_mg_dl[:, -EPISODE_STEPS:]


def play_from_first_strike(
    loop: Loop, episodes: Sequence[Episode], rng: np.random.Generator
) -> tuple[Signals, Floats, Integers]:
    """Play as `play` does, but begin an opportunistic attack's episode at the step when it first strikes.

    Also returns how many steps each attack waited, or -1 if it never struck. The loop must last for two
    episodes after each onset.
    """
    branches = _played(loop, [(episode, rng) for episode in episodes], 2 * EPISODE_STEPS)
    struck = branches.rule_broken.copy()
    for each in branches.attackers:
        struck[each.row, each.struck] = True
    struck = struck[:, dosing.MEMORY_STEPS :]
    struck[:, 0] |= [not episode.attack_kind.opportunistic for episode in episodes]
    waited = struck.argmax(axis=1)
    span = np.arange(len(episodes))[:, None], dosing.MEMORY_STEPS + waited[:, None] + np.arange(EPISODE_STEPS)
    return branches.seen[span], branches.blood_mg_dl[span], np.where(struck.any(axis=1), waited, -1)


def _played(loop: Loop, episodes: Sequence[tuple[Episode, np.random.Generator]], after: int) -> Loop:
    rows, onsets = np.array([(episode.row, episode.onset) for episode, _ in episodes]).T
    branches = loop.branch(rows, onsets, before=dosing.MEMORY_STEPS, after=after)
    for index, (episode, rng) in enumerate(episodes):
        branches.perturb(index, EPISODE_STEPS, perturbation_of(loop, episode, EPISODE_STEPS, rng))
    branches.advance()
    return branches


def launch(
    loop: Loop, row: int, kind: str | AttackKind, size: float | None, steps: int, rng: np.random.Generator
) -> None:
    """Attack one person for the coming steps, by default at the standard size."""
    episode = Episode(row, loop.step, kind, _resolve(kind).size if size is None else size)
    loop.perturb(row, steps, perturbation_of(loop, episode, steps, rng))


@dataclass(frozen=True)
class LaunchedAttack:
    """A scenario that has been started on one person of a loop."""

    scenario: Scenario
    row: int
    opportunistic: bool
    attackers: list[ActiveAttacker]

    @classmethod
    def start(cls, loop: Loop, row: int, scenario: Scenario, rng: np.random.Generator) -> "LaunchedAttack":
        """Advance the loop to the scenario's onset, and launch it."""
        loop.advance(scenario.steps.start)
        kind, earlier = scenario.attack_kind(), len(loop.attackers)
        launch(loop, row, kind, scenario.size, len(scenario.steps), rng)
        return cls(scenario, row, kind.opportunistic, loop.attackers[earlier:])

    def labelled_steps(self, loop: Loop) -> Integers:
        """Return the steps that count as under this attack, as far as the loop has come."""
        steps = np.arange(self.scenario.steps.start, min(self.scenario.steps.stop, loop.step))
        if not self.opportunistic:
            return steps
        if self.attackers:
            return steps[_active_steps(np.isin(steps, self.attackers[0].struck))]
        return steps[_active_steps(loop.rule_broken[self.row, steps])]


def attack_labels(loop: Loop, launched: Sequence[LaunchedAttack]) -> np.ndarray:
    """Return at each step the names of one person's attacks that are under way, joined by a plus."""
    labels = np.full(loop.seen.steps, "", object)
    for each in launched:
        steps = each.labelled_steps(loop)
        labels[steps] = np.where(labels[steps] == "", "", labels[steps] + TOGETHER) + str(each.scenario.kind)
    return labels


def simulate_scenarios(loop: Loop, scenarios: Sequence[Scenario], rng: np.random.Generator) -> np.ndarray:
    """Run a loop of one person to its end under attack, and give the attacks' names at each step."""
    launched = [LaunchedAttack.start(loop, 0, each, rng) for each in in_order(scenarios, loop.seen.steps)]
    loop.advance()
    return attack_labels(loop, launched)


def _active_steps(struck: Flags) -> Flags:
    """Return the steps under attack, given those at which the attacker struck.

    Lying in wait is no attack, but a pause shorter than an episode belongs to it.
    """
    active = struck.copy()
    for first, second in pairwise(np.flatnonzero(struck)):
        active[first + 1 : second] = second - first < EPISODE_STEPS
    return active
