"""How the provider combines updates, and how many devices it needs for that."""

from dataclasses import dataclass
from typing import Literal

StrategyName = Literal["fedavg", "median", "trimmed-mean", "multi-krum"]


def fewest_devices(strategy: StrategyName, tolerated: int) -> int:
    """To withstand this many hostile ones (Yin et al., 2018; Blanchard et al., 2017)."""
    if strategy == "fedavg":
        return 1
    return 2 * tolerated + (3 if strategy == "multi-krum" else 1)


@dataclass(frozen=True)
class AggregationPolicy:
    strategy: StrategyName
    tolerated: int  # hostile devices that a robust strategy withstands
    screening: bool  # whether updates that stand out are refused; malformed ones always are
    devices: int  # invited
    quorum: int  # of answers, for the run to go on
    timeout_s: float
