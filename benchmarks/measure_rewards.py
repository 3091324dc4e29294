"""Measures what one cheat among five devices earns under each reward rule, and the worst-paid honest device.

    python -m benchmarks.measure_rewards [--config FILE] [--seed S] [--screened-only]

Each row is a whole federation of the same five devices, to whose stored rounds every rule is applied.
"""

import argparse
import logging
import tempfile
from pathlib import Path

from benchmarks.measure_poisoning import ATTACKS, cell_of, federation
from isletguard.clients.free_riding import ECHO_COSINES
from isletguard.display.terminal import say
from isletguard.ledger.rewards.allocation import allocate
from isletguard.run.config import read_settings
from isletguard.run.devices import device_name, initialize_devices
from isletguard.run.folder import RunFolder
from isletguard.run.pay import open_rounds, validation_sha256
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings
from isletguard.server.contributions import Contributions, RoundContributions
from isletguard.server.outcome import FederationResult, model_cids
from isletguard.server.rewards import RULES, weigh

CHEATS = ("none", *ECHO_COSINES, "inflate-at-enrolment")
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
    parser.add_argument("--screened-only", action="store_true")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    base = read_settings(given.config, seed=given.seed)
    runs = [(cheat, True) for cheat in CHEATS] + [
        (cheat, False) for cheat in CHEATS[1:] if not given.screened_only
    ]
    print(
        f"| Cheat | Screening | {' | '.join(f'`{rule}`' for rule in RULES)} |\n|---|---|{'--:|' * len(RULES)}"
    )
    with tempfile.TemporaryDirectory() as root:
        initialized = RunFolder(Path(root))
        initialize_devices(RunPlan(settings=base), initialized, (), lambda: None)
        for cheat, screening in runs:
            settings = base.model_copy(update=ATTACKS[cheat] | {"screening": screening})
            with federation(settings, initialized) as (folder, outcome):
                row = [f"`{cheat}`", "On" if screening else "Off", *cells(settings, folder, outcome)]
            print(f"| {' | '.join(row)} |", flush=True)
            say(f"As a cell of measure_poisoning: {cell_of(settings, outcome)}")


if __name__ == "__main__":
    main()
