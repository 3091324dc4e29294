"""Measures the forecast of readiness on seeded logs whose parameters are known."""

import argparse
import time
from collections.abc import Callable

import numpy as np
from scipy import stats

from benchmarks.synthetic_logs import counted, draw_times
from isletguard.analyses.readiness.compliance import Criterion, DeviceCompliance, assess
from isletguard.analyses.readiness.forecast import ReliabilityGoal, forecast
from isletguard.analyses.readiness.histories import FailureHistory, FailureTimes
from isletguard.analyses.readiness.results import ReadinessForecast
from isletguard.core.seeds import stream
from isletguard.display.table import Table
from isletguard.display.terminal import print_tables

Draw = Callable[[np.random.Generator], FailureHistory]

LAMBDA0, END = 1.0, 10_000.0
LEARNING: dict[str, tuple[float, Draw]] = {
    "Times, about 100": (0.065, lambda rng: draw_times(LAMBDA0, 0.065, END, rng)),
    "Times, about 1,000": (0.0036, lambda rng: draw_times(LAMBDA0, 0.0036, END, rng)),
    "The same in 20 intervals": (0.0036, lambda rng: counted(draw_times(LAMBDA0, 0.0036, END, rng), 20)),
    "The same in bursts of 5": (0.0036, lambda rng: draw_times(LAMBDA0, 0.0036, END, rng, burst=5)),
}


def stalling(rng: np.random.Generator) -> FailureTimes:
    """Draw a log that learns for the first quarter, and then keeps the rate that it had reached."""
    early = draw_times(LAMBDA0, 0.0036, END / 4, rng)
    late = draw_times(LAMBDA0 / (1 + LAMBDA0 * 0.0036 * early.end), 0, END - early.end, rng)
    return FailureTimes(np.concatenate([early.times, early.end + late.times]), END)


NOT_LEARNING: dict[str, Draw] = {
    "Constant, about 1,000": lambda rng: draw_times(0.1, 0, END, rng),
    "Constant, in bursts of 5": lambda rng: draw_times(0.1, 0, END, rng, burst=5),
    "Stalls after a quarter": stalling,
}


def recovery(theta: float, forecasts: list[ReadinessForecast], target: float) -> list[str]:
    """Format each parameter's median error, and the share of intervals that hold the truth."""
    truths = {"lambda0": LAMBDA0, "theta": theta, "target_time": (LAMBDA0 / target - 1) / (LAMBDA0 * theta)}
    cells = []
    for name, truth in truths.items():
        made = [each for each in forecasts if name in each.intervals]
        error = np.median([abs(getattr(each, name) / truth - 1) for each in made])
        covered = np.mean(
            [low <= truth <= (high or np.inf) for low, high in (f.intervals[name] for f in made)]
        )
        cells.append(f"{error:.1%}, {covered:.0%}")
    return cells


def second_half(forecasts: list[ReadinessForecast]) -> list[str]:
    """Format the backtests' median errors, and the share of intervals that hold the count."""
    tests = [each.backtest for each in forecasts if each.backtest and each.backtest.observed]
    errors = [[abs(each.error or 0) for each in (test, *test.baselines.values())] for test in tests]
    covered = np.mean([test.interval[0] <= test.observed <= test.interval[1] for test in tests])
    return [*(f"{error:.0%}" for error in np.median(errors, axis=0)), f"{covered:.0%}"]


def answers(forecasts: list[ReadinessForecast]) -> list[str]:
    """Format how often each verdict was given."""
    flags = [
        (not each.improving, each.reason == "stalled", each.verdict == "ready", each.verdict == "halt",
         each.baselines["early_stopping"].verdict == "halt")
        for each in forecasts
    ]  # fmt: skip
    return [f"{share:.1%}" for share in np.mean(flags, axis=0)]


def risks(seeds: range) -> Table:
    """Tabulate the estimated risks against the true ones, in 400 windows.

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
    return Table(
        "Mean estimates of compliance", ("Risk", "Truth", *results[0].estimators, "Held by beta"), rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=200)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.seeds)
    recovered, halves, verdicts = [], [], []
    for name, (theta, draw) in LEARNING.items():
        target = LAMBDA0 / (1 + LAMBDA0 * theta * 3 * END)
        forecasts = [forecast(draw(stream(seed, "log")), ReliabilityGoal(target)) for seed in seeds]
        recovered.append([name, *recovery(theta, forecasts, target)])
        halves.append([name, *second_half(forecasts)])
        verdicts.append([name, *answers(forecasts)])
    for name, draw in NOT_LEARNING.items():
        forecasts = [forecast(draw(stream(seed, "log")), ReliabilityGoal(0.03)) for seed in seeds]
        halves.append([name, *second_half(forecasts)])
        verdicts.append([name, *answers(forecasts)])
    print_tables(
        [
            Table(
                "Median error, and intervals that hold the truth", ("Log", "λ₀", "θ", "Target met"), recovered
            ),
            Table(
                "Median error on the second half", ("Log", "Model", "Mean rate", "Last rate", "Held"), halves
            ),
            Table(
                "Answers",
                ("Log", "No improvement", "Stalled", "Ready", "Halt", "Early stopping halts"),
                verdicts,
            ),
            risks(seeds),
        ]
    )
    log, started = draw_times(1000, 3.6e-6, END, stream(arguments.seed, "large")), time.process_time()
    forecast(log, ReliabilityGoal())
    print(f"\n{len(log):,} times: {time.process_time() - started:.1f} CPU seconds")


if __name__ == "__main__":
    main()
