"""A table of text, and how counts, shares and ether are spelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def percent(share: float) -> str:
    return f"{share:.2%}"


def ether(amount_wei: float | str) -> str:
    return f"{Decimal(amount_wei) / 10**18:.6f}"
