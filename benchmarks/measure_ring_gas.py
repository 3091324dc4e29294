"""Measure gas by ring size again, and keep the result that reports plot."""

import argparse
import sys

from isletguard.ledger import ring_gas, ring_gas_record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="write nothing; fail if the kept result is stale"
    )
    check = parser.parse_args().check
    measured = list(ring_gas.measure())
    if not check:
        ring_gas_record.save(measured)
        return
    kept = ring_gas_record.load()
    if len(kept) != len(measured) or not all(map(ring_gas_record.agree, kept, measured)):
        sys.exit(f"{ring_gas_record.PATH.name} is stale. Run this script without --check.")


if __name__ == "__main__":
    main()
