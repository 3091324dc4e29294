"""Defines a table of text, and formats counts, shares and ether."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Table:
    """Holds formatted cells, which the terminal and the pages both show."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    @property
    def holds_words(self) -> list[bool]:
        """For each column, whether it holds words or hashes, which are set to the left, or else figures."""
        columns = enumerate(zip(self.header, *self.rows, strict=True))
        return [
            at == 0 or all(cell[0].isalpha() for cell in cells if cell) or any("0x" in cell for cell in cells)
            for at, (_, *cells) in columns
        ]


def counted(count: int, noun: str) -> str:
    """Return the count with its noun in the singular or the plural: "1 note", "2 notes"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def percent(share: float) -> str:
    """Format a share from 0 to 1 as a percentage with two decimals."""
    return f"{share:.2%}"


def ether(amount_wei: float | str) -> str:
    """Format an amount of wei as ether, with six decimals and no unit."""
    return f"{Decimal(amount_wei) / 10**18:.6f}"
