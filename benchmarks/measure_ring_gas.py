"""Measure gas by ring size again, and keep the result that reports plot."""

import argparse
import sys
from collections.abc import Iterable

from benchmarks.markdown_tables import print_markdown
from isletguard.ledger import ring_gas, ring_gas_record
from isletguard.ledger.ring_gas import RingGas

TOLERANCE = 0.005
"""Zero bytes in calldata are cheaper, and their number in a signature is chance."""


def agree(one: RingGas, other: RingGas) -> bool:
    """Return whether two measurements of a ring size are equal within the tolerance."""
    figures = [
        (
            ring.ring_size,
            ring.batches,
            ring.fund_gas,
            ring.alone_gas,
            ring.claims.mean_gas,
            ring.claims.max_gas,
        )
        for ring in (one, other)
    ]
    return all(abs(first - second) <= TOLERANCE * first for first, second in zip(*figures, strict=True))


def print_rings(rings: Iterable[RingGas]) -> None:
    """Print the gas to fund a pool of each size, and to claim its notes in batches or alone."""
    header = ("Notes in the pool", "Funding", "Batches", "A claim in a batch, mean", "A claim sent alone")
    rows = [
        (r.ring_size, f"{r.fund_gas:,}", r.batches, f"{r.claims.mean_gas:,.0f}", f"{r.alone_gas:,}")
        for r in rings
    ]
    print_markdown("gas-by-pool-size", header, rows, text_columns=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="write nothing; fail if the kept result is stale"
    )
    check = parser.parse_args().check
    measured = list(ring_gas.measure())
    print_rings(measured)
    if not check:
        ring_gas_record.save(measured)
        return
    kept = ring_gas_record.load()
    if len(kept) != len(measured) or not all(map(agree, kept, measured)):
        sys.exit(f"{ring_gas_record.PATH.name} is stale. Run this script without --check.")


if __name__ == "__main__":
    main()
