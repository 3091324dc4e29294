"""Measures the CPU time and the memory of each answer of a site with many patients.

The patients are simulated, and read from one table as records are. The models are untrained, which costs the
same. Each step opens the site anew, as a new process would.
"""

import argparse
import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.markdown_tables import print_markdown

_COLUMNS = ["time", "glucose_mg_dl", "basal_u", "bolus_u", "carbs_g"]


def write_table(path: Path, patients: int, days: int) -> None:
    """Write the records of simulated patients into one table."""
    from isletguard.records.traces import trace_frame
    from isletguard.simulator.conditions import EVERYDAY
    from isletguard.simulator.loop import start_loop
    from isletguard.simulator.patients import patient_name

    loop = start_loop([patient_name(index) for index in range(patients)], EVERYDAY, days, 1000, "site")
    loop.advance()
    for row in range(patients):
        rows = trace_frame(loop.seen[row])[_COLUMNS].assign(patient=row)
        rows.to_csv(path, mode="a", header=not row, index=False)


def measure(table: Path, node: Path) -> list[tuple[str, str, str]]:
    """Make a node from the table, and take it through the steps of a run."""
    from isletguard.clients.storage import DeviceFolder
    from isletguard.distributed.node_setup import create_node
    from isletguard.fl.detectors.dataset import Models
    from isletguard.fl.detectors.episodes.spec import EpisodeSpec
    from isletguard.fl.export import export_tiers
    from isletguard.fl.network import Tier
    from isletguard.fl.runtime import LiteModel
    from isletguard.fl.training import initial_weights, trainer
    from isletguard.records import ReadOptions, each_person
    from isletguard.run.sites import SiteReader

    design, rng, options = EpisodeSpec(), np.random.default_rng(0), ReadOptions()
    weights = {tier: initial_weights(design.architecture(tier), rng) for tier in Tier}
    estimator, classifier = (partial(trainer(design.architecture(t)).predict, weights[t]) for t in Tier)
    files = export_tiers(design, weights)
    exported = Models(LiteModel(files[Tier.ESTIMATOR]), LiteModel(files[Tier.CLASSIFIER]), 0)
    site = partial(DeviceFolder(node).dataset, design, 0)

    def initialize() -> None:
        create_node(node, SiteReader(options, lambda _: None).read(each_person(table, options)).patients)

    def examples(tier: Tier) -> None:
        first_tier = estimator if tier is Tier.CLASSIFIER else None
        site().training(first_tier, rng)
        site().validation(first_tier)

    steps: dict[str, Callable[[], object]] = {"`node init`": initialize}
    for tier in Tier:
        steps |= {
            f"Examples for the {tier}'s {each} round": partial(examples, tier) for each in ("first", "next")
        }
    steps["Counts for the alert threshold"] = lambda: site().sweep(estimator, classifier)
    steps["Test"] = lambda: site().test(Models(estimator, classifier, 0), exported)
    rows = []
    for name, step in steps.items():
        started = time.process_time()
        step()
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        rows.append((name, f"{time.process_time() - started:.1f}", f"{peak_mb:,.0f}"))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=40)
    parser.add_argument("--days", type=int, default=30)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        write_table(table := Path(scratch, "patients.csv"), given.patients, given.days)
        rows = measure(table, Path(scratch, "site"))
    step = f"Step, for {given.patients} patients of {given.days} days"
    print_markdown("site-cost", (step, "CPU s", "Peak memory so far, MB"), rows)


if __name__ == "__main__":
    main()
