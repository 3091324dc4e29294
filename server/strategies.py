"""The table of aggregation strategies, and the policy by which a run applies one.

A run's settings import this module, so Flower is imported only when a strategy is built.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from isletguard.core.plugins import Plugin, part_setting

if TYPE_CHECKING:
    from flwr.serverapp.strategy import Strategy


@dataclass(frozen=True)
class StrategySpec:
    """How to build one of Flower's strategies, and how many devices it needs."""

    build: Callable[[int, int], "Strategy"]
    """From the number of a round's accepted updates, and the number of Byzantine ones to withstand.

    Only the strategy's `aggregate_train` is called. It must be deterministic, since the audit repeats it.
    """
    fewest_devices: Callable[[int], int]
    """From the number of Byzantine devices to withstand."""
    lasting: Callable[["AggregationPolicy"], "Strategy"] | None = None
    """Builds a strategy that keeps state or configures the devices. It serves a tier in place of `build`."""


def _fedavg(num_updates: int, num_byzantine: int) -> "Strategy":
    from flwr.serverapp.strategy import FedAvg

    return FedAvg()


def _median(num_updates: int, num_byzantine: int) -> "Strategy":
    from flwr.serverapp.strategy import FedMedian

    return FedMedian()


def _trimmed_mean(num_updates: int, num_byzantine: int) -> "Strategy":
    from flwr.serverapp.strategy import FedTrimmedAvg

    # Flower rounds beta * num_updates down. The quarter keeps a rounding error from trimming one too few.
    return FedTrimmedAvg(beta=(num_byzantine + 0.25) / num_updates)


def _multi_krum(num_updates: int, num_byzantine: int) -> "Strategy":
    from flwr.serverapp.strategy import FedAvg, MultiKrum

    if not num_byzantine:
        return FedAvg()
    return MultiKrum(num_malicious_nodes=num_byzantine, num_nodes_to_select=num_updates - num_byzantine)


def _fedprox(policy: "AggregationPolicy") -> "Strategy":
    from flwr.serverapp.strategy import FedProx

    return FedProx(proximal_mu=policy.proximal_mu, min_train_nodes=1, min_available_nodes=1)


def _fedadam(policy: "AggregationPolicy") -> "Strategy":
    from flwr.serverapp.strategy import FedAdam

    return FedAdam(eta=policy.server_learning_rate, min_train_nodes=1, min_available_nodes=1)


# The bounds are those of Yin et al. (2018) for the median and trimmed mean, and Blanchard et al. (2017).
STRATEGIES: dict[str, StrategySpec] = {
    "fedavg": StrategySpec(_fedavg, lambda num_byzantine: 1),
    "fedprox": StrategySpec(_fedavg, lambda num_byzantine: 1, _fedprox),
    "fedadam": StrategySpec(_fedavg, lambda num_byzantine: 1, _fedadam),
    "median": StrategySpec(_median, lambda num_byzantine: 2 * num_byzantine + 1),
    "trimmed-mean": StrategySpec(_trimmed_mean, lambda num_byzantine: 2 * num_byzantine + 1),
    "multi-krum": StrategySpec(_multi_krum, lambda num_byzantine: 2 * num_byzantine + 3),
}


StrategyChoice = Annotated[str | Plugin, part_setting("strategy", "strategy", STRATEGIES)]


def fewest_devices(strategy: str | Plugin, tolerated: int) -> int:
    """Return how many devices the strategy needs to withstand `tolerated` Byzantine ones."""
    return 1 if isinstance(strategy, Plugin) else STRATEGIES[strategy].fewest_devices(tolerated)


@dataclass(frozen=True)
class AggregationPolicy:
    """How the provider collects, screens and combines the updates of each round."""

    strategy: str | Plugin
    tolerated: int  # Byzantine devices that a robust strategy withstands
    screening: bool  # whether outliers are refused; malformed updates always are
    devices: int  # how many are invited
    quorum: int  # how many must answer for the run to continue
    timeout_s: float
    asked: int  # how many are drawn for a round
    test_devices: int  # how many are drawn to choose the threshold and to test
    dropout: float  # the chance that an asked device is made to miss the round
    seed: int
    proximal_mu: float  # for fedprox
    server_learning_rate: float  # for fedadam

    @property
    def skips_devices(self) -> bool:
        """Whether a device that is well may be left out of a round."""
        return self.asked < self.devices or self.dropout > 0 or isinstance(self.strategy, Plugin)

    def quorum_of(self, asked: int) -> int:
        """Return how many must answer a round that asks this many. A user's strategy may ask few."""
        if isinstance(self.strategy, Plugin) and asked < self.asked:
            return min(self.quorum, asked // 2 + 1)
        return self.quorum
