"""Simulates a hostile device whose updates come from a user's own function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from isletguard.clients.device import Device, Task
from isletguard.core.plugins import Plugin
from isletguard.core.seeds import seeded_globals, stream
from isletguard.fl.examples import Examples
from isletguard.fl.network import Tier, Weights


@dataclass(frozen=True)
class HostileRound:
    """What a hostile device has at hand when it is asked for an update."""

    device: str
    tier: Tier
    round: int  # from 1, in each tier
    model: Weights  # the global model, by the names of its arrays
    samples: int  # its true count
    rng: np.random.Generator  # follows from the run's seed, the device, the tier and the round
    train: Callable[..., Weights]
    """Returns the honest update. An optional function first maps windows and targets to new ones."""


@dataclass(kw_only=True)
class OwnPoisonDevice(Device):
    """Sends what `poison` makes of a `HostileRound`, and otherwise answers as an honest device."""

    poison: Plugin
    from_round: int  # of each tier; its updates before that are honest
    _claimed: tuple[Tier, int] | None = None
    _alter: Callable[..., tuple[np.ndarray, np.ndarray]] | None = None

    def samples(self, tier: Tier) -> int:
        return self._claimed[1] if self._claimed and self._claimed[0] is tier else super().samples(tier)

    def train(self, task: Task) -> Weights:
        tier, self._claimed, self._alter = task.instruction.tier, None, None
        if (number := task.instruction.models[tier].round + 1) < self.from_round:
            return super().train(task)

        def train(alter: Callable[..., tuple[np.ndarray, np.ndarray]] | None = None) -> Weights:
            self._alter = alter
            return dict(Device.train(self, task))

        model = {name: values.copy() for name, values in task.weights[tier].items()}
        rng, shared = (stream(self.seed, label, self.name, tier, number) for label in ("poison", "globals"))
        with seeded_globals(shared):
            update = self.poison(HostileRound(self.name, tier, number, model, self.samples(tier), rng, train))
        if isinstance(update, tuple) and len(update) == 2 and isinstance(update[1], Integral):
            update, self._claimed = update[0], (tier, max(int(update[1]), 1))
        if not (isinstance(update, Mapping) and update and all(isinstance(name, str) for name in update)):
            raise self.poison.fault("must return arrays by name, as in `model`, or those and a sample count")
        # Wrong shapes and values are attacks like any other, and the provider's to refuse.
        with self.poison.guard(), np.errstate(over="ignore"):
            return {name: np.asarray(values, np.float32) for name, values in update.items()}

    def transform_examples(self, tier: Tier, examples: Examples) -> Examples:
        if self._alter is None:
            return examples
        windows, targets = self._alter(examples.windows.copy(), examples.targets.copy())
        if not 0 < len(windows) == len(targets):
            raise self.poison.fault(f"made {len(windows)} windows and {len(targets)} targets to train on")
        return Examples(np.asarray(windows), np.asarray(targets))
