"""Print the gas of finished runs beside its projection, the projected gas for each update, and the fees.

python -m benchmarks.measure_gas RUN...
"""

import argparse
from pathlib import Path

from benchmarks.markdown_tables import print_markdown
from isletguard import api
from isletguard.ledger.chain.gas import PAPER_GAS, PAPER_GAS_PRICE_WEI
from isletguard.ledger.rewards import costs
from isletguard.onchain.projection import project
from isletguard.report.cost_tables import Prices, projected_settings, run_costs
from isletguard.run.summary import Summary

PARTS = {
    "deployment": "Deployment, which runs can share",
    "records": "Records of the rounds",
    "funding": "Committing to the rewards and funding them",
    "claims": "Claims",
    "run": "**Total without deployment**",
}
DEVICES, ROUNDS, POOL_SIZES = (5, 20, 200), (1, 2, 5, 20, 50), (16, 64, 256)


def column_of(summary: Summary) -> list[str]:
    """Return a run's gas by part, its projection, and its gas for each update."""
    gas = {row.item: row.gas for row in run_costs(summary, Prices()).rows}
    figures = *(gas[part] for part in PARTS), project(summary.config).run_gas, summary.gas_per_update
    return [f"{each:,.0f}" for each in figures]


def print_runs(summaries: list[Summary]) -> None:
    """Print a column for each run, all of whose notes must be claimed."""
    header = [
        f"{'Private' if each.private else 'Open'}, {each.clients:,} devices, {each.rounds} rounds a tier"
        for each in (summary.config for summary in summaries)
    ]
    names = *PARTS.values(), "That total as projected", "Gas for each accepted update"
    print_markdown("gas-of-runs", ["Gas", *header], zip(names, *map(column_of, summaries), strict=True))


def print_per_update() -> None:
    """Print the projected gas for each update, beside the paper's mean for an update and its reward."""
    rows = []
    for devices in DEVICES:
        runs = [project(projected_settings(devices, rounds, None)) for rounds in ROUNDS]
        rows.append([f"{devices} devices", *(f"{each.run_gas / each.updates:,.0f}" for each in runs)])
    paper_gas = PAPER_GAS["PET1"][1] + PAPER_GAS["GVR1"][1]
    rows.append(["Rahmadika et al., as published", *[f"{paper_gas:,}"] * len(ROUNDS)])
    print_markdown("gas-per-update", ["Rounds a tier", *map(str, ROUNDS)], rows)


def print_fees() -> None:
    """Print the default fee of each default pool size, and the fee that pays for a claim alone."""
    rows = []
    for size in POOL_SIZES:
        fees_gas = costs.fee_gas(size), costs.claim_gas_limit(size)
        ether = (f"{gas * PAPER_GAS_PRICE_WEI / 10**18:.4f}" for gas in fees_gas)
        rows.append([size, costs.fee_batch_size(size), *ether])
    header = "Notes in the pool", "Smallest batch covered", "The pool's fee, ether", "Fee alone, ether"
    print_markdown("claim-fees", header, rows, text_columns=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    print_runs([api.open_run(each).summary for each in parser.parse_args().runs])
    print_per_update()
    print_fees()


if __name__ == "__main__":
    main()
