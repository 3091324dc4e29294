"""Measures the forecast of readiness on seeded logs whose parameters are known."""

import argparse
from collections.abc import Callable

import numpy as np
from scipy import stats

from benchmarks.markdown_tables import print_markdown
from benchmarks.synthetic_logs import counted, draw_times
from isletguard.analyses.readiness.compliance import Criterion, DeviceCompliance, assess
from isletguard.analyses.readiness.forecast import ReliabilityGoal, forecast
from isletguard.analyses.readiness.histories import FailureHistory, FailureTimes
from isletguard.analyses.readiness.results import ReadinessForecast
from isletguard.core.seeds import stream

Draw = Callable[[np.random.Generator], FailureHistory]

LAMBDA0, END = 1.0, 10_000.0
LEARNING: dict[str, tuple[float, Draw]] = {
    "About 100 errors": (0.065, lambda rng: draw_times(LAMBDA0, 0.065, END, rng)),
    "About 1,000 errors": (0.0036, lambda rng: draw_times(LAMBDA0, 0.0036, END, rng)),
    "1,000 errors, in 20 intervals": (0.0036, lambda rng: counted(draw_times(LAMBDA0, 0.0036, END, rng), 20)),
    "1,000 errors, in bursts of five": (0.0036, lambda rng: draw_times(LAMBDA0, 0.0036, END, rng, burst=5)),
}


def stalling(rng: np.random.Generator) -> FailureTimes:
    """Draw a log that learns for the first quarter, and then keeps the rate that it had reached."""
    early = draw_times(LAMBDA0, 0.0036, END / 4, rng)
    late = draw_times(LAMBDA0 / (1 + LAMBDA0 * 0.0036 * early.end), 0, END - early.end, rng)
    return FailureTimes(np.concatenate([early.times, early.end + late.times]), END)


NOT_LEARNING: dict[str, Draw] = {
    "Constant rate": lambda rng: draw_times(0.1, 0, END, rng),
    "Constant rate, in bursts of five": lambda rng: draw_times(0.1, 0, END, rng, burst=5),
    "Stalls after a quarter": stalling,
}


def recovery(theta: float, forecasts: list[ReadinessForecast], target: float) -> list[str]:
    """Format the median error of the target's time, and the share of its intervals that hold the truth."""
    truth = (LAMBDA0 / target - 1) / (LAMBDA0 * theta)
    error = np.median([abs(each.target_time / truth - 1) for each in forecasts if each.target_time])
    intervals = [each.intervals["target_time"] for each in forecasts if each.target_time]
    return [f"{error:.1%}", f"{np.mean([low <= truth <= (high or np.inf) for low, high in intervals]):.0%}"]


def halts(forecasts: list[ReadinessForecast]) -> list[str]:
    """Format how often the growth model and early stopping gave the verdict to halt."""
    verdicts = np.array([(each.verdict, each.baselines["early_stopping"].verdict) for each in forecasts])
    return [f"{share:.1%}" for share in np.mean(verdicts == "halt", axis=0)]


def print_risks(seeds: range) -> None:
    """Print the estimated risks against the true ones, in 400 windows.

    The good device's compliance is Beta(20, 1.5), and the bad one's is Beta(3, 4).
    """
    criterion, shapes, results = Criterion(), ((20.0, 1.5), (3.0, 4.0)), []
    for rng in (stream(seed, "compliance") for seed in seeds):
        histories = [rng.random((400, criterion.window)) < rng.beta(*each, (400, 1)) for each in shapes]
        results.append(assess(*(DeviceCompliance(each, criterion, rng) for each in histories)))
    good, bad = (
        stats.betabinom.cdf(criterion.threshold * criterion.window, criterion.window, *each)
        for each in shapes
    )
    rows = []
    for name, truth in (("p_fn", 1 - bad), ("p_fp", good)):
        means = np.mean([[getattr(r, name) for r in each.estimators.values()] for each in results], axis=0)
        covered = np.mean(
            [low <= truth <= (high or 0) for low, high in (each.intervals[name] for each in results)]
        )
        rows.append([name, *(f"{value:.3f}" for value in (truth, *means)), f"{covered:.0%}"])
    names = (f"`{name}`" for name in results[0].estimators)
    print_markdown("readiness-estimators", ("Risk", "Truth", *names, "Coverage of `beta`"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=200)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.seeds)
    rows = []
    for name, (theta, draw) in LEARNING.items():
        target = LAMBDA0 / (1 + LAMBDA0 * theta * 3 * END)
        forecasts = [forecast(draw(stream(seed, "log")), ReliabilityGoal(target)) for seed in seeds]
        rows.append([name, *recovery(theta, forecasts, target), *halts(forecasts)])
    for name, draw in NOT_LEARNING.items():
        forecasts = [forecast(draw(stream(seed, "log")), ReliabilityGoal(0.03)) for seed in seeds]
        rows.append([name, "–", "–", *halts(forecasts)])
    header = ("Log", "Median error of the forecast time", "Coverage", "Halted", "Halted by early stopping")
    print_markdown("readiness-synthetic", header, rows)
    print_risks(seeds)


if __name__ == "__main__":
    main()
