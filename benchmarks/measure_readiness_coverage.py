"""Measures how often the forecast's 95% intervals hold the truth when all cycles share their test events."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.markdown_tables import print_markdown
from benchmarks.synthetic_logs import draw_tests
from isletguard.analyses.intervals import TAILS
from isletguard.analyses.readiness import experiment
from isletguard.analyses.readiness.compliance import Criterion
from isletguard.analyses.readiness.forecast import ReliabilityGoal
from isletguard.analyses.readiness.growth import GrowthCurves, fit
from isletguard.analyses.readiness.histories import FailureCounts, SharedEvents
from isletguard.analyses.readiness.pipeline import RUN_BURST
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats
from isletguard.display.progress import StageTimer

Draw = Callable[[np.random.Generator], Floats]
"""Returns misclassifications by day and cycle."""
DAYS, EVENTS_PER_DAY, CYCLES = 100, 252, 10


def figures(curves: GrowthCurves, end: float, target: float) -> list[Floats]:
    """Return λ₀, θ, the last rate and the time at which the target is met."""
    return [curves.lambda0, curves.theta, curves.rate(end), curves.time_of(target)]


def coverage(expected: FailureCounts, draw: Draw, seeds: range) -> Iterator[str]:
    """Format the lowest coverage among the figures' intervals, for each way to fit.

    The true figures are those of the expected counts.
    """
    best = fit(expected).best
    target = float(best.rate(2 * expected.end))
    truths, drawn = figures(best, expected.end, target), [draw(stream(seed, "tests")) for seed in seeds]
    for shared_of in (lambda _: None, SharedEvents, lambda _: SharedEvents(burst=RUN_BURST)):
        held = []
        for by_day in drawn:
            plausible = fit(replace(expected, counts=by_day.sum(axis=0), shared=shared_of(by_day))).plausible
            ends = [np.quantile(each, TAILS) for each in figures(plausible, expected.end, target)]
            held.append([low <= truth <= high for (low, high), truth in zip(ends, truths, strict=True)])
        yield f"{np.mean(held, axis=0).min():.0%}"


def made_up(burst: int, persistence: float) -> tuple[FailureCounts, Draw]:
    """Return the expected counts of a rate that falls from 6% to 2%, and a way to draw them."""
    tested = np.full(CYCLES, float(DAYS * EVENTS_PER_DAY))
    history = FailureCounts(np.arange(CYCLES + 1.0), tested, tested)
    expected = replace(history, counts=0.06 * history.unit_counts(0.2))
    return expected, lambda rng: draw_tests(
        expected.rates, DAYS, EVENTS_PER_DAY // burst, burst, persistence, rng
    )


def resampled(days: Floats, rng: np.random.Generator) -> Floats:
    """Draw as many days again, with replacement."""
    return rng.choice(days, len(days))


def of_experiment(seed: int) -> Iterator[tuple[str, tuple[FailureCounts, Draw]]]:
    """Yield two of the experiment's classifiers, each with a way to draw its test days anew."""
    config = experiment.ReadinessConfig(seed, Criterion(), ReliabilityGoal())
    testbed = experiment.Testbed(config, StageTimer())
    for name in ("RF", "GB"):
        cycles = range(1, config.cycles + 1)
        trials = [
            testbed.test(testbed.train(name, c, "none"), c, "none", experiment.RECKLESS)[0] for c in cycles
        ]
        days = np.column_stack([each.errors for each in trials])
        yield name, (experiment.history_of(trials), partial(resampled, days))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=400)
    arguments = parser.parse_args()
    cases = {
        "Single errors that persist": made_up(1, 1),
        "Bursts of six that persist": made_up(6, 1),
        "Bursts of six that partly persist": made_up(6, 0.9),
        **{f"The experiment's {name}": case for name, case in of_experiment(arguments.seed)},
    }
    seeds = range(arguments.seed, arguments.seed + arguments.seeds)
    header = ("Errors", "As for a log", "As in the experiment", "As for a run")
    print_markdown(
        "readiness-coverage", header, [(name, *coverage(*case, seeds)) for name, case in cases.items()]
    )


if __name__ == "__main__":
    main()
