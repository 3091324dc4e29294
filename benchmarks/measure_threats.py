"""Times the solver of `isletguard threats` in CPU seconds of one thread, with its default models.

A query finds the attack with the fewest sensors and the smallest change for one row and one target, or proves
that there is none.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.datasets import load_breast_cancer

from benchmarks.markdown_tables import print_markdown
from isletguard.analyses.threats.analysis import FormalAnalysis
from isletguard.analyses.threats.config import FormalAnalysisConfig
from isletguard.analyses.threats.fitting import accepted_share
from isletguard.analyses.threats.readings import Readings
from isletguard.analyses.threats.smallest import smallest_attack
from isletguard.analyses.threats.solving import SolverQuery
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats, Integers

ROWS = 17_000
LABELS = 6
CHANGES = (0.1, 0.3)


def readings(values: Floats, labels: Integers) -> Readings:
    """Wrap arrays as readings whose sensors and labels are numbered."""
    sensors, names = range(values.shape[1]), range(labels.max() + 1)
    return Readings(list(map(str, sensors)), list(map(str, names)), values, labels, np.arange(len(labels)))


def vital_signs(sensors: int, seed: int) -> Readings:
    """Make up readings of the size of the paper's HealthGuard set. Each label is two correlated clouds."""
    rng = stream(seed, "vital signs", sensors)
    clouds = rng.integers(2 * LABELS, size=ROWS)
    centres = np.repeat(rng.normal(0, 1.5, (LABELS, sensors)), 2, axis=0) + rng.normal(
        0, 0.7, (2 * LABELS, sensors)
    )
    shared = rng.normal(size=(ROWS, 3)) @ rng.normal(0, 0.45, (3, sensors))
    deviations = centres[clouds] + shared + rng.normal(0, 0.6, (ROWS, sensors))
    return readings((rng.uniform(20, 150, sensors) * (1 + 0.07 * deviations)).round(2), clouds // 2)


SETS: dict[str, Callable[[int], Readings]] = {
    "synthetic-8": partial(vital_signs, 8),
    "synthetic-30": partial(vital_signs, 30),
    "breast-cancer": lambda _: readings(*load_breast_cancer(return_X_y=True)),
}


def timed_queries(analysis: FormalAnalysis, config: FormalAnalysisConfig) -> Iterator[Sequence[object]]:
    """Yield the verdicts and the CPU time of the same queries, for each limit on the change."""
    goals = [goal for _, goal in analysis.goals()]
    chosen = stream(config.seed, "queries").permutation(len(goals))[: config.rows_per_label]
    for change in CHANGES:
        capability, seconds, verdicts = replace(analysis.capability, change=change), [], Counter[str]()
        for index in chosen:
            query = SolverQuery(analysis.system, goals[index], capability, config.timeout_s)
            started = time.process_time()
            verdicts[smallest_attack(query).status] += 1
            seconds.append(time.process_time() - started)
        counts = verdicts["attack"], verdicts["none"], verdicts["timeout"] + verdicts["rounding"]
        yield f"{change:.0%}", *counts, f"{np.median(seconds):.2f}", f"{max(seconds):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["synthetic-8", "breast-cancer"])
    parser.add_argument("--queries", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    config, fits, queries = FormalAnalysisConfig(seed=given.seed, rows=given.queries), [], []
    for name in given.sets:
        data, started = SETS[name](given.seed), time.process_time()
        analysis = FormalAnalysis(data, config, lambda *_: nullcontext(lambda: None))
        fit_s, labels = time.process_time() - started, analysis.fitted.labels()
        shares = (
            accepted_share(labels),
            min(each.accepted_share for each in labels),
            np.mean([each.others_accepted_share for each in labels]),
        )
        size = f"{len(data.labels):,}", len(data.sensors)
        fits.append((name, *size, f"{fit_s:.0f}", *(f"{share:.1%}" for share in shares)))
        queries += [(name, *cells) for cells in timed_queries(analysis, config)]
    accepted = "Own rows accepted", "Lowest for a label", "Other labels' rows accepted"
    print_markdown("threats-hulls", ("Data", "Rows", "Sensors", "Fit, s", *accepted), fits)
    verdicts = "Attack found", "Proved impossible", "Undecided"
    print_markdown(
        "threats-solver", ("Data", "Largest change", *verdicts, "Median, s", "Longest, s"), queries
    )


if __name__ == "__main__":
    main()
