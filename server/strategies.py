"""The table of aggregation strategies, and the policy by which a run applies one.

A run's settings import this module, so Flower is imported only when a strategy is built.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator
from pydantic_core import PydanticKnownError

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


# The bounds are those of Yin et al. (2018) for the median and trimmed mean, and Blanchard et al. (2017).
STRATEGIES: dict[str, StrategySpec] = {
    "fedavg": StrategySpec(_fedavg, lambda num_byzantine: 1),
    "median": StrategySpec(_median, lambda num_byzantine: 2 * num_byzantine + 1),
    "trimmed-mean": StrategySpec(_trimmed_mean, lambda num_byzantine: 2 * num_byzantine + 1),
    "multi-krum": StrategySpec(_multi_krum, lambda num_byzantine: 2 * num_byzantine + 3),
}


def _check_name(name: object) -> str:
    """Refuse a name that the table lacks, in the words that pydantic has for a `Literal`."""
    if isinstance(name, str) and name in STRATEGIES:
        return name
    *others, last = map(repr, STRATEGIES)
    raise PydanticKnownError("literal_error", {"expected": f"{', '.join(others)} or {last}"})


StrategyName = Annotated[str, BeforeValidator(_check_name)]


def fewest_devices(strategy: StrategyName, tolerated: int) -> int:
    """Return how many devices the strategy needs to withstand `tolerated` Byzantine ones."""
    return STRATEGIES[strategy].fewest_devices(tolerated)


@dataclass(frozen=True)
class AggregationPolicy:
    """How the provider collects, screens and combines the updates of each round."""

    strategy: StrategyName
    tolerated: int  # Byzantine devices that a robust strategy withstands
    screening: bool  # whether outliers are refused; malformed updates always are
    devices: int  # how many are invited
    quorum: int  # how many must answer for the run to continue
    timeout_s: float
