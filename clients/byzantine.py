"""Simulates Byzantine devices, which cheat, to measure what the provider's defences are worth."""

from dataclasses import dataclass
from typing import Literal

from isletguard.clients.device import Device, Task
from isletguard.clients.free_riding import ECHO_COSINES, SeenModels, made_up_change
from isletguard.core.seeds import stream
from isletguard.fl.examples import Examples
from isletguard.fl.messages import Enrolment
from isletguard.fl.network import Tier, Weights

Poison = Literal[
    "flip-labels",
    "times-minus-1",  # the change from the global model, and so for the next two
    "times-minus-2",
    "times-10",
    "inflate-at-enrolment",  # its count of samples, and so for the next
    "inflate-later",
    "untrained",
    "noise",
    "echo-global",
    "echo-global-noise",
]
_FACTORS = {"times-minus-1": -1, "times-minus-2": -2, "times-10": 10}
_INFLATION = 100


@dataclass(kw_only=True)
class ByzantineDevice(Device):
    """Poisons its updates, makes them up or inflates its count, and otherwise answers as an honest device."""

    poison: Poison
    from_round: int  # of each tier; its updates before that are honest
    seen: SeenModels
    _cheating: bool = False

    @property
    def flips_labels(self) -> bool:
        """Whether it trains on flipped labels in the current round."""
        return self.poison == "flip-labels" and self._cheating

    def enrol(self) -> Enrolment:
        factor = _INFLATION if self.poison == "inflate-at-enrolment" else 1
        samples = {tier: factor * self.dataset.size(tier) for tier in Tier}
        return super().enrol().model_copy(update={"samples": samples})

    def samples(self, tier: Tier) -> int:
        samples = super().samples(tier)
        return _INFLATION * samples if self.poison.startswith("inflate") else samples

    def train(self, task: Task) -> Weights:
        model = task.weights[task.instruction.tier]
        self._cheating = task.instruction.models[task.instruction.tier].round + 1 >= self.from_round
        if self.poison in ECHO_COSINES:
            return self._free_ride(task)
        if not self._cheating:
            return super().train(task)
        if self.poison == "untrained":
            return model
        update = super().train(task)
        if factor := _FACTORS.get(self.poison):
            return {name: model[name] + factor * (update[name] - model[name]) for name in model}
        return update

    def transform_examples(self, tier: Tier, examples: Examples) -> Examples:
        """Flip the labels, if that is the poison: a change gets the other sign, and an attack is benign."""
        if not self.flips_labels:
            return examples
        total = 1 if tier is Tier.CLASSIFIER else 0
        return Examples(examples.windows, total - examples.targets)

    def _free_ride(self, task: Task) -> Weights:
        """Return a made-up update whose arrays change by just as much as training would change them.

        A real free-rider has to guess those lengths. This one trains to learn them, and uses nothing else.
        """
        tier = task.instruction.tier
        model, done, update = task.weights[tier], task.instruction.models[tier].round, super().train(task)
        echo = self.seen.last_change(tier, done, model)
        if not self._cheating:
            return update
        rng = stream(self.seed, "free-riding", self.name, tier, done + 1)
        trained = {name: update[name] - model[name] for name in model}
        change = made_up_change(echo, ECHO_COSINES[self.poison], trained, rng)
        return {name: model[name] + change[name] for name in model}
