"""Measures the drift detector beside River's, on made-up disagreements and on simulated APS streams.

With --run it also measures that run's monitor, and with --records on real people's records too.
"""

import argparse
import pickle
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from isletguard.analyses.drift.baselines import DETECTORS, signal_rows
from isletguard.analyses.drift.config import KNOWN_ATTACKS, PHASES, DriftConfig
from isletguard.analyses.drift.experiment import compare_detectors, prepare, run_experiment, try_monitor
from isletguard.analyses.drift.monitoring import monitored
from isletguard.analyses.drift.pair import OpenSetRegression, Trees
from isletguard.analyses.drift.results import DriftExperiment, SignalCounts
from isletguard.analyses.drift.streams import Streams, simulate
from isletguard.analyses.drift.tables import NAMES
from isletguard.analyses.evaluate.cases import RECORD_BASELINE_STEPS
from isletguard.core.errors import InputError
from isletguard.core.seeds import stream
from isletguard.core.signals import CHANNELS, STEPS_PER_DAY, Signals
from isletguard.display.table import Table
from isletguard.display.terminal import print_tables
from isletguard.fl.detectors.manifest import Detector
from isletguard.monitor import load_detector
from isletguard.monitor.monitor import Monitor
from isletguard.records.people import read_people
from isletguard.simulator.attacks import KINDS
from isletguard.simulator.patients import patient_name

STEADY_ROWS, RISEN_ROWS, SOON_ROWS = 10_000, 2_000, 300
MONTH_ROWS = 30 * STEPS_PER_DAY
CONFIGS_AT_ONCE = 50
FIRST_PATIENT = 5  # the first that a default run leaves out


def step_up(seeds: range) -> Table:
    """Tabulate each detector's delay and false signals when disagreement rises from 5% to 30%."""
    shares = np.repeat([0.05, 0.3], [STEADY_ROWS, RISEN_ROWS])
    streams = [(stream(seed, "step up").random(len(shares)) < shares).tolist() for seed in seeds]
    rows = []
    for name, new in DETECTORS.items():
        counts = [
            SignalCounts.of(signal_rows(new(), each), {"rise": range(STEADY_ROWS, len(shares))})
            for each in streams
        ]
        delays = [(each.delay_rows["rise"], each.false_signals) for each in counts]
        found = [delay + 1 for delay, _ in delays if delay is not None]
        met = sum(delay is not None and delay < SOON_ROWS and not false for delay, false in delays)
        figures = len(found), np.median(found), max(found), sum(false for _, false in delays), met
        rows.append((NAMES[name], *(f"{figure:,.0f}" for figure in figures)))
    header = (
        "Detector",
        "Found",
        "Median delay, rows",
        "Longest",
        "False signals",
        "In 300 rows, none false",
    )
    return Table(f"From 5% to 30% after {STEADY_ROWS:,} rows, {len(seeds)} seeds", header, rows)


def cost() -> Table:
    """Tabulate each detector's CPU time for a row, and the size of its state."""
    disagreements = (stream(0, "cost").random(1_000_000) < 0.05).tolist()
    rows = []
    for name, new in DETECTORS.items():
        young, old = new(), new()
        signal_rows(young, disagreements[:STEADY_ROWS])
        started = time.process_time()
        signal_rows(old, disagreements)
        row_us = 1e6 * (time.process_time() - started) / len(disagreements)
        rows.append(
            (NAMES[name], f"{row_us:.2f}", *(f"{len(pickle.dumps(each)):,}" for each in (young, old)))
        )
    return Table("Cost", ("Detector", "CPU µs a row", "Pickled bytes at 10⁴ rows", "At 10⁶ rows"), rows)


def in_runs(seed: int, mean_rows: int, share: float) -> list[bool]:
    """Draw a month of rows from a Markov chain, whose runs of disagreement have geometric lengths."""
    lengths = stream(seed, "runs").geometric(
        [share / (1 - share) / mean_rows, 1 / mean_rows], (MONTH_ROWS, 2)
    )
    return np.repeat(np.tile([False, True], MONTH_ROWS), lengths.ravel())[:MONTH_ROWS].tolist()


def false_signals(title: str, streams: Sequence[Sequence[bool]]) -> Table:
    """Tabulate each detector's signals on streams that have no drift."""
    rows = []
    for name, new in DETECTORS.items():
        signals = [np.array(signal_rows(new(), each)) for each in streams]
        rate = sum(map(len, signals)) * MONTH_ROWS / sum(map(len, streams))
        worst = [
            np.max(np.searchsorted(each, each + MONTH_ROWS) - np.arange(len(each)), initial=0)
            for each in signals
        ]
        rows.append((NAMES[name], f"{rate:.2f}", str(max(worst)), str(sum(each <= 1 for each in worst))))
    header = ("Detector", "False signals in 30 days", "Most in any 30 days", "Streams with at most one")
    return Table(f"{title}, {len(streams)} seeds", header, rows)


def config_for(seed: int, **changes: object) -> DriftConfig:
    """Configure a seed's stream, on a patient whom a default run leaves out."""
    return DriftConfig.model_validate(
        {"seed": seed, "patient": patient_name(FIRST_PATIENT + seed % 1000), **changes}
    )


def simulated(configs: Sequence[DriftConfig]) -> Iterator[tuple[DriftConfig, Streams]]:
    """Yield each configuration with its streams, simulating them in batches."""
    for first in range(0, len(configs), CONFIGS_AT_ONCE):
        batch = configs[first : first + CONFIGS_AT_ONCE]
        yield from zip(batch, simulate(batch), strict=True)


def found_and_delay(counts: Sequence[SignalCounts]) -> tuple[str, str]:
    """Format how many changes were found, and their median delay in days."""
    delays = [delay for each in counts for delay in each.delay_rows.values()]
    days = [(delay + 1) / STEPS_PER_DAY for delay in delays if delay is not None]
    return f"{len(days)} of {len(delays)}", f"{np.median(days):.1f}" if days else "-"


def aps(seeds: range, kind_seeds: int) -> Iterator[Table]:
    """Yield the tables of the simulated artificial-pancreas streams.

    Each change has streams of its own, so that a late signal for one is not credited to the other.
    """
    default, others = DriftConfig().new_attack, [kind for kind in KINDS if kind not in KNOWN_ATTACKS]
    configs = []
    for seed in seeds:
        kinds = others if seed in seeds[:kind_seeds] else [default]
        configs += [config_for(seed), config_for(seed, new_attack=None)]
        configs += [config_for(seed, new_attack=kind, sensitivity=1) for kind in (None, *kinds)]
    experiments, steady, pairs = [], [], {}
    counts: dict[str | None, list[dict[str, SignalCounts]]] = {}
    for config, streams in simulated(configs):
        if len(config.changes) == 2:
            experiments.append(run_experiment(config, streams))
            continue
        training, watched = prepare(streams)
        if config.seed not in pairs:
            pairs = {config.seed: (Trees(training, config.seed), OpenSetRegression(training))}
        first, second = (each.predict(watched.features) for each in pairs[config.seed])
        if config.changes:
            counts.setdefault(config.new_attack, []).append(
                compare_detectors(config, (first != second).tolist())
            )
        else:
            steady.append((first != second).tolist())

    yield false_signals(f"APS streams without drift ({np.mean(steady):.1%} disagreement)", steady)
    rows = [
        (
            NAMES[name],
            *(
                cell
                for kind in (default, None)
                for cell in found_and_delay([each[name] for each in counts[kind]])
            ),
        )
        for name in DETECTORS
    ]
    header = ("Detector", "New attack found", "Median days", "New physiology found", "Median days")
    yield Table("APS streams with one change", header, rows)
    rows = [
        (kind, *found_and_delay([each["isletguard"] for each in counts[kind][:kind_seeds]]))
        for kind in others
    ]
    yield Table("By new attack", ("Kind", "Found", "Median days"), rows)
    yield accuracy(experiments)


def accuracy(experiments: Sequence[DriftExperiment]) -> Table:
    """Tabulate each retraining policy's accuracy and cost over the seeds."""
    rows = []
    for policy in experiments[0].policies:
        outcomes = [each.policies[policy] for each in experiments]
        shares = np.array([list(each.accuracy.by_phase.values()) for each in outcomes])
        cells = [f"{100 * each.mean():.1f} ± {100 * each.std(ddof=1):.1f}" for each in shares.T]
        costs = np.mean([(each.retrainings, each.labelled_rows / STEPS_PER_DAY) for each in outcomes], axis=0)
        rows.append((NAMES[policy], *cells, *(f"{each:.1f}" for each in costs)))
    header = ("First classifier", *(NAMES[phase] for phase in PHASES), "Retrainings", "Days labelled")
    return Table("Accuracy in %, mean and standard deviation over seeds", header, rows)


def monitor(detector: Detector, seeds: range) -> Table:
    """Tabulate the drift signals of a run's monitor when the physiology changes."""
    found = []
    for config, streams in simulated([config_for(seed).without_attacks() for seed in seeds]):
        found.append(try_monitor(config, streams, detector))
    counts = [each.tally for each in found]
    false = [each.false_signals for each in counts]
    shares = np.mean(
        [
            [each.disagreement.by_phase["steady"], each.disagreement.by_phase["new_physiology"]]
            for each in found
        ],
        axis=0,
    )
    row = (
        str(sum(false)),
        str(max(false)),
        *found_and_delay(counts),
        *(f"{each:.1%}" for each in shares),
        f"{step_ms(detector, streams):.2f}",
    )
    header = (
        "False signals",
        "Most for one",
        "Found",
        "Median days",
        "Disagreement before",
        "After",
        "CPU ms a step",
    )
    return Table(f"The monitor: 30 ordinary days, then a new physiology, {len(seeds)} seeds", header, [row])


def step_ms(detector: Detector, streams: Streams) -> float:
    """Measure the monitor's CPU milliseconds for one step."""
    running, signals = Monitor(detector, streams.baseline), streams.watched.signals[:MONTH_ROWS]
    steps: list[dict[str, Any]] = [
        {name: float(getattr(signals, name)[step]) for name in CHANNELS} for step in range(signals.steps)
    ]
    started = time.process_time()
    for readings in steps:
        running.step(**readings)
    return 1000 * (time.process_time() - started) / len(steps)


def on_records(detector: Detector, people: Mapping[str, Signals]) -> Table:
    """Tabulate the monitor's disagreement and drift signals on real records."""
    rows = []
    for name, signals in people.items():
        disagreed, drifts = monitored(
            detector, signals[:RECORD_BASELINE_STEPS], signals[RECORD_BASELINE_STEPS:]
        )
        days = np.count_nonzero(~np.isnan(disagreed)) / STEPS_PER_DAY
        rows.append((Path(name).stem, f"{days:.1f}", f"{np.nanmean(disagreed):.1%}", str(len(drifts))))
    header = ("Record", "Days checked", "Disagreement", "Signals")
    return Table("The monitor on records, with the first week as baseline", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--seeds", type=int, default=20, help="of simulated streams; made-up ones get 5 times more"
    )
    parser.add_argument("--kind-seeds", type=int, default=5, help="how many of them try every new attack")
    parser.add_argument("--only", choices=("made-up", "aps", "monitor"))
    parser.add_argument("--run", type=Path)
    parser.add_argument("--records", type=Path, nargs="+", default=[])
    given = parser.parse_args()
    if given.seeds < 2 or given.kind_seeds < 1:
        parser.error("--seeds must be at least 2, and --kind-seeds at least 1")
    if (given.records or given.only == "monitor") and not given.run:
        parser.error("the monitor needs --run")
    try:
        detector, people = load_detector(given.run) if given.run else None, read_people(given.records)
    except InputError as error:
        parser.error(str(error))
    seeds, more = (range(given.seed, given.seed + times * given.seeds) for times in (1, 5))
    if given.only in (None, "made-up"):
        print_tables([step_up(more), cost()])
        for mean_rows, share in ((12, 0.05), (48, 0.05), (24, 0.2)):
            title = f"{share:.0%} disagreement in runs of {mean_rows} rows on average"
            print_tables([false_signals(title, [in_runs(seed, mean_rows, share) for seed in more])])
    if given.only in (None, "aps"):
        print_tables(aps(seeds, given.kind_seeds))
    if given.only in (None, "monitor") and detector:
        print_tables([monitor(detector, seeds), *([on_records(detector, people)] if people else [])])


if __name__ == "__main__":
    main()
