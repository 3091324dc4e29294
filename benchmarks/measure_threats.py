"""Times the solver of `isletguard threats` in CPU seconds, and prints a Markdown table.

A query finds the attack with the fewest sensors and the smallest change for one row and one target, or proves
that there is none. With --acceptance it measures instead what the hulls accept of held-out rows, over seeds.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine

from isletguard.analyses.threats.analysis import FormalAnalysis
from isletguard.analyses.threats.config import FormalAnalysisConfig
from isletguard.analyses.threats.dosing_case import dosing_readings
from isletguard.analyses.threats.fitting import Fitted, accepted_share
from isletguard.analyses.threats.readings import Readings
from isletguard.analyses.threats.results import AnomalyKind, DecisionKind
from isletguard.analyses.threats.smallest import smallest_attack
from isletguard.analyses.threats.solving import SolverQuery
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats, Integers

ROWS = 17_000
LABELS = 6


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
    "made-up-8": partial(vital_signs, 8),
    "made-up-30": partial(vital_signs, 30),
    "breast-cancer": lambda _: readings(*load_breast_cancer(return_X_y=True)),
    "wine": lambda _: readings(*load_wine(return_X_y=True)),
    "built-in": dosing_readings,
}


def line(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*cells: str) -> None:
    """Print the header of a Markdown table."""
    line(*cells)
    print("|---" * len(cells) + "|")


def time_queries(options: argparse.Namespace) -> None:
    """Print the verdicts and the CPU time of queries, by data set, model and limit."""
    head(
        "Data",
        "Fit, s",
        "Model",
        "Limit",
        "Attack",
        "None",
        "Undecided",
        "Not minimal",
        "Median, s",
        "Most, s",
    )
    for name in options.sets:
        data, started = SETS[name](options.seed), time.process_time()
        config = FormalAnalysisConfig(seed=options.seed, rows=options.queries)
        analysis = FormalAnalysis(data, config, lambda *_: nullcontext(lambda: None))
        fit_s = time.process_time() - started
        goals = [goal for _, goal in analysis.goals()]
        chosen = stream(options.seed, "queries").permutation(len(goals))[: options.queries]
        for kind in options.models:
            system = analysis.fitted.system(kind)
            for change in options.changes:
                seconds, outcomes = [], Counter[str]()
                for goal in (goals[index] for index in chosen):
                    if not system.passes_as(goal.source, np.atleast_2d(goal.true))[0]:
                        continue
                    query = SolverQuery(
                        system, goal, replace(analysis.capability, change=change), config.timeout_s
                    )
                    started = time.process_time()
                    finding = smallest_attack(query)
                    seconds.append(time.process_time() - started)
                    outcomes[finding.status] += 1
                    outcomes["open"] += finding.status == "attack" and not finding.is_minimal(
                        query.capability
                    )
                counts = (
                    outcomes["attack"],
                    outcomes["none"],
                    outcomes["timeout"] + outcomes["rounding"],
                    outcomes["open"],
                )
                line(
                    name,
                    f"{fit_s:.0f}",
                    kind,
                    f"{change:.0%}",
                    *counts,
                    f"{np.median(seconds):.2f}",
                    f"{max(seconds):.2f}",
                )


def measure_acceptance(options: argparse.Namespace) -> None:
    """Print the share of held-out rows that each kind of hull accepts, over seeds."""
    head("Data", "Hulls", "Own rows accepted: mean", "Lowest of the seeds", "Other labels' rows accepted")
    for name in options.sets:
        tables = {seed: SETS[name](seed) for seed in range(options.seed, options.seed + options.acceptance)}
        for kind in get_args(AnomalyKind):
            own, others = [], []
            for seed, data in tables.items():
                labels = Fitted.of(data, kind, FormalAnalysisConfig().accept, seed, lambda: None).labels()
                own.append(accepted_share(labels))
                others.append(np.mean([each.others_accepted_share for each in labels]))
            line(name, kind, f"{np.mean(own):.1%}", f"{min(own):.1%}", f"{np.mean(others):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sets", nargs="+", choices=SETS, default=["made-up-8", "made-up-30", "breast-cancer"]
    )
    parser.add_argument("--models", nargs="+", choices=get_args(DecisionKind), default=["tree"])
    parser.add_argument("--changes", nargs="+", type=float, default=[0.1, 0.3])
    parser.add_argument("--queries", type=int, default=40)
    parser.add_argument("--acceptance", type=int, metavar="SEEDS")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    (measure_acceptance if options.acceptance else time_queries)(options)


if __name__ == "__main__":
    main()
