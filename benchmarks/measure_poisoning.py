"""Measures what one Byzantine device of five costs, and earns, under each defence.

    python -m benchmarks.measure_poisoning [open] [private] [strategies] [--seed S]

Each row or cell is a whole federation of the same five devices, whose test data score its classifier.
"""

import argparse
from pathlib import Path
from typing import Any, get_args

from benchmarks.federations import federations
from benchmarks.markdown_tables import print_markdown
from isletguard.clients.byzantine import Poison
from isletguard.run.config import read_settings
from isletguard.run.devices import device_name
from isletguard.run.settings import Settings
from isletguard.server.outcome import FederationResult

PAPER = Path(__file__).parents[1] / "configs/paper.toml"
HOSTILE = device_name(0)
ATTACKS: dict[str, dict[str, Any]] = {
    "None": {},
    **{f"`{poison}`": {"poisoned": 1, "poison": poison} for poison in get_args(Poison)},
    **{
        f"`{poison}` from round 6": {"poisoned": 1, "poison": poison, "poisoned_from_round": 6}
        for poison in ("times-minus-2", "noise")
    },
}
AGAINST_STRATEGIES = ("None", "`flip-labels`", "`times-minus-2`", "`times-10`")
DEFENCES: dict[str, dict[str, Any]] = {
    "Screening, then `fedavg`": {},
    **{
        f"`{strategy}`": {"strategy": strategy, "screening": False}
        for strategy in ("fedavg", "median", "trimmed-mean", "multi-krum")
    },
}


def f1(outcome: FederationResult) -> str:
    """Return the exported classifier's F1 on the test steps, in %."""
    return f"{100 * outcome.scores.confusions['exported'].f1:.1f}"


def print_attacks(table: str, base: Settings) -> None:
    """Print a row for each attack under the default defence."""
    # A private run sends no counts.
    attacks = {name: each for name, each in ATTACKS.items() if not (base.private and "inflate" in name)}
    rows = []
    for name, (_, _, outcome) in zip(attacks, federations(base, list(attacks.values())), strict=True):
        refused = [device for each in outcome.rounds for device in each.refused]
        own, rounds = refused.count(HOSTILE), len(outcome.rounds)
        others = f"{len(refused) - own} of {rounds * (base.clients - 1)}"
        rows.append([name, f1(outcome), outcome.notes.get(HOSTILE, 0), f"{own} of {rounds}", others])
    header = ["Attack", "F1, %", "The device's notes", "Its updates refused", "Others' updates refused"]
    print_markdown(table, header, rows)


def print_strategies(base: Settings) -> None:
    """Print the F1 for some attacks under each defence."""
    variants = [ATTACKS[name] | defence for name in AGAINST_STRATEGIES for defence in DEFENCES.values()]
    cells = iter([f1(outcome) for _, _, outcome in federations(base, variants)])
    rows = [[name, *(next(cells) for _ in DEFENCES)] for name in AGAINST_STRATEGIES]
    print_markdown("poisoning-strategies", ["Attack", *DEFENCES], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["open", "private", "strategies"])
    parser.add_argument("--seed", type=int)
    given = parser.parse_args()
    if "open" in given.tables:
        print_attacks("poisoning-open", read_settings(None, seed=given.seed))
    if "private" in given.tables:
        print_attacks("poisoning-private", read_settings(None, seed=given.seed, private=True))
    if "strategies" in given.tables:
        print_strategies(read_settings(PAPER, seed=given.seed))


if __name__ == "__main__":
    main()
