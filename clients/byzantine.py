"""Simulates Byzantine devices, which cheat, to measure what the provider's defences are worth."""

from dataclasses import dataclass
from typing import Literal

from isletguard.clients.device import Device, Task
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
]
_FACTORS = {"times-minus-1": -1, "times-minus-2": -2, "times-10": 10}
_INFLATION = 100


@dataclass(kw_only=True)
class ByzantineDevice(Device):
    """Poisons its updates or inflates its count of samples, and otherwise answers as an honest device."""

    poison: Poison
    from_round: int  # of each tier; its updates before that are honest
    _cheating: bool = False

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
        if self.poison != "flip-labels" or not self._cheating:
            return examples
        total = 1 if tier is Tier.CLASSIFIER else 0
        return Examples(examples.windows, total - examples.targets)
