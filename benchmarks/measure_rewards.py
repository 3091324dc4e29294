"""Measures what one cheat among five devices earns under each reward rule, and the worst-paid honest device.

    python -m benchmarks.measure_rewards [--config FILE] [--seed S]

Each row is a whole federation of the same five devices, to whose stored rounds every rule is applied.
"""

import argparse
from pathlib import Path

from benchmarks.federations import federations
from benchmarks.markdown_tables import print_markdown
from benchmarks.measure_poisoning import ATTACKS
from isletguard.clients.free_riding import ECHO_COSINES
from isletguard.ledger.rewards.allocation import allocate
from isletguard.run.config import read_settings
from isletguard.run.devices import device_name
from isletguard.run.folder import RunFolder
from isletguard.run.pay import open_rounds, validation_sha256
from isletguard.run.settings import Settings
from isletguard.server.contributions import Contributions, RoundContributions
from isletguard.server.outcome import FederationResult, model_cids
from isletguard.server.rewards import RULES, weigh

CHEATS = [f"`{poison}`" for poison in (*ECHO_COSINES, "inflate-at-enrolment")]
NOTES = 16


def cells(settings: Settings, folder: RunFolder, outcome: FederationResult) -> list[str]:
    """Return, for each rule, the first device's notes and the least that one of the others gets."""
    cids = model_cids(outcome.initial_models, outcome.rounds)
    stored = open_rounds(settings, folder, validation_sha256(folder), cids)
    rounds = [RoundContributions(each.tier, each.round, each.accepted, stored) for each in outcome.rounds]
    names = [device_name(index) for index in range(settings.clients)]
    work = Contributions(dict.fromkeys(names, 1), rounds, settings.seed)
    allocations = (allocate(weigh(rule, work), NOTES) for rule in RULES)
    paid = ([notes.get(name, 0) for name in names] for notes in allocations)
    return [f"{first}, {min(others)}" for first, *others in paid]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--seed", type=int)
    given = parser.parse_args()
    runs = [(cheat, True) for cheat in ("None", *CHEATS)] + [(cheat, False) for cheat in CHEATS]
    variants = [ATTACKS[cheat] | {"screening": screening} for cheat, screening in runs]
    finished = federations(read_settings(given.config, seed=given.seed), variants)
    rows = [
        [cheat, "On" if screening else "Off", *cells(*each)]
        for (cheat, screening), each in zip(runs, finished, strict=True)
    ]
    print_markdown("rule-by-cheat", ["Cheat", "Screening", *(f"`{rule}`" for rule in RULES)], rows, 2)


if __name__ == "__main__":
    main()
