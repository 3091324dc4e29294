"""What a reward rule sees of a finished run: who contributed to each round, and what that was worth."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from isletguard.core.errors import InputError
from isletguard.fl.network import Tier, Weights

# Reading a run's settings imports this module, and should not wait for Flower.
if TYPE_CHECKING:
    from isletguard.server.stored_rounds import StoredRounds

NEEDS_OPEN_TRAINING = (
    "private training shows the provider no single update or count; use `reward=equal`, or `private=False`"
)


class HiddenUpdatesError(InputError):
    """A reward rule asked for what private training hides."""


@dataclass(frozen=True)
class RoundContributions:
    """The accepted updates of one round. Weights are read from the disk when they are asked for."""

    tier: Tier
    number: int
    samples: Mapping[str, int]
    """By device, the count that its accepted update was weighted with."""
    _stored: "StoredRounds | None" = field(default=None, repr=False)

    @property
    def model(self) -> Weights:
        """The global model that the round began with."""
        return self._opened.model(self.tier, self.number - 1)

    @property
    def updates(self) -> Mapping[str, Weights]:
        """By device, the weights that it sent back."""
        return self._opened.updates(self.tier, self.number)

    def utility(self, devices: Iterable[str]) -> float:
        """Return the share by which these devices' FedAvg lowers the loss on the provider's own data.

        It is 0 for no device, and negative if the loss rises.
        """
        counts = {name: self.samples[name] for name in sorted(devices)}
        return self._opened.utility(self.tier, self.number, counts)

    @property
    def _opened(self) -> "StoredRounds":
        if self._stored is None:
            raise HiddenUpdatesError(NEEDS_OPEN_TRAINING)
        return self._stored


@dataclass(frozen=True)
class Contributions:
    """All that the devices of a run contributed."""

    patients: Mapping[str, int]
    """By enrolled device, how many people it stands for: its weight on the roster, or else 1."""
    rounds: Sequence[RoundContributions]
    seed: int
    """For a rule that draws at random. It is fixed before training, so the audit draws the same."""

    @property
    def samples(self) -> dict[str, int]:
        """By device, its accepted samples over all rounds."""
        totals: Counter[str] = Counter()
        for each in self.rounds:
            totals.update(each.samples)
        return dict(totals)

    @property
    def accepted(self) -> dict[str, int]:
        """By device, its number of accepted updates."""
        return dict(Counter(name for each in self.rounds for name in each.samples))


RewardRule = Callable[[Contributions], Mapping[str, float]]
"""Gives each device a weight, in proportion to which it is paid. The same run must give the same weights."""
