"""Measures what one Byzantine device of five costs, and earns, under each defence.

    python -m benchmarks.measure_poisoning [--config FILE] [--seed S] [--default-only] [--private]

Each cell is a whole federation of the same five devices, whose test data score its exported classifier.
"""

import argparse
import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from isletguard.clients.byzantine import Poison
from isletguard.clients.free_riding import ECHO_COSINES
from isletguard.display.progress import StageTimer
from isletguard.display.table import Table
from isletguard.display.terminal import print_tables, say
from isletguard.onchain.connection import open_ledger
from isletguard.pipeline.local import train
from isletguard.run.config import read_settings
from isletguard.run.devices import device_name, initialize_devices
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings
from isletguard.server.outcome import FederationResult
from isletguard.server.strategies import STRATEGIES

ATTACKS: dict[str, dict[str, Any]] = {
    "none": {},
    **{poison: {"poisoned": 1, "poison": poison} for poison in get_args(Poison)},
    "times-minus-2 from round 6": {"poisoned": 1, "poisoned_from_round": 6},
}
# A device that has passed the reference test of private training is held to the other limits alone.
LATE_FREE_RIDERS: dict[str, dict[str, Any]] = {
    f"{poison} from round 6": {"poisoned": 1, "poison": poison, "poisoned_from_round": 6}
    for poison in ECHO_COSINES
}
DEFENCES: dict[str, dict[str, Any]] = {
    "default": {},
    **{
        f"{strategy} alone": {"strategy": strategy, "screening": False}
        for strategy, spec in STRATEGIES.items()
        if not spec.lasting
    },
}


@contextmanager
def federation(settings: Settings, initialized: RunFolder) -> Iterator[tuple[RunFolder, FederationResult]]:
    """Run one federation on a copy of the initialized devices, which lasts as long as the block."""
    with tempfile.TemporaryDirectory() as root:
        plan = RunPlan(settings=settings)
        folder = plan.begin(Path(root))
        shutil.copytree(initialized.devices, folder.devices)
        if not settings.private:
            shutil.copytree(initialized.reference, folder.reference)
        yield folder, train(plan, folder, open_ledger(folder), StageTimer())


def cell_of(settings: Settings, outcome: FederationResult) -> str:
    """Return a federation's cell of the table."""
    first = device_name(0)
    others_refused = sum(name != first for each in outcome.rounds for name in each.refused)
    cell = f"{100 * outcome.scores.confusions['exported'].f1:.1f} / {outcome.notes.get(first, 0)}"
    if settings.screening:
        cell += f" / {sum(first in each.refused for each in outcome.rounds)} / {others_refused}"
    return cell


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--default-only", action="store_true")
    parser.add_argument("--private", action="store_true", help="private training, which has one defence")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    base = read_settings(given.config, seed=given.seed, private=given.private or None)
    defences = dict(list(DEFENCES.items())[: 1 if given.default_only or base.private else None])
    rows = []
    with tempfile.TemporaryDirectory() as root:
        initialized = RunFolder(Path(root))
        initialize_devices(RunPlan(settings=base), initialized, (), lambda: None)
        for name, attack in (ATTACKS | (LATE_FREE_RIDERS if base.private else {})).items():
            cells = []
            for settings in (base.model_copy(update=attack | each) for each in defences.values()):
                with federation(settings, initialized) as (_, outcome):
                    cells.append(cell_of(settings, outcome))
            rows.append([name, *cells])
            say(" | ".join(rows[-1]))
    note = "F1 in % / the first device's notes; with screening also / its refusals / the others' refusals."
    print_tables([Table("One hostile device", ["Attack", *defences], rows, note)])


if __name__ == "__main__":
    main()
