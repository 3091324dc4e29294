"""Measures the drift detector beside River's, on synthetic disagreements and on simulated patients.

With --run it also measures that run's monitor, and with --records on real people's records too.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.markdown_tables import print_markdown
from isletguard.analyses.drift.baselines import DETECTORS, signal_rows
from isletguard.analyses.drift.config import KNOWN_ATTACKS, PHASES, DriftConfig
from isletguard.analyses.drift.experiment import compare_detectors, prepare, run_experiment
from isletguard.analyses.drift.monitoring import monitored
from isletguard.analyses.drift.pair import OpenSetRegression, Trees
from isletguard.analyses.drift.results import DriftExperiment, SignalCounts
from isletguard.analyses.drift.streams import Streams, simulate
from isletguard.analyses.drift.tables import NAMES
from isletguard.analyses.evaluate.cases import RECORD_BASELINE_STEPS
from isletguard.core.errors import InputError
from isletguard.core.seeds import stream
from isletguard.core.signals import STEPS_PER_DAY, Signals
from isletguard.fl.detectors.manifest import Detector
from isletguard.monitor import load_detector
from isletguard.records.people import read_people
from isletguard.simulator.attacks import KINDS
from isletguard.simulator.patients import patient_name

STEADY_ROWS, RISEN_ROWS = 10_000, 2_000
RUNS = ((12, 0.05), (48, 0.05), (24, 0.2))  # their mean length in rows, and the share of disagreement
MONTH_ROWS = 30 * STEPS_PER_DAY
CONFIGS_AT_ONCE = 50
FIRST_PATIENT = 5  # the first that a default run leaves out


def in_runs(seed: int, mean_rows: int, share: float) -> list[bool]:
    """Draw a month of rows from a Markov chain, whose runs of disagreement have geometric lengths."""
    lengths = stream(seed, "runs").geometric(
        [share / (1 - share) / mean_rows, 1 / mean_rows], (MONTH_ROWS, 2)
    )
    return np.repeat(np.tile([False, True], MONTH_ROWS), lengths.ravel())[:MONTH_ROWS].tolist()


def false_signals(name: str, streams: Sequence[Sequence[bool]]) -> str:
    """Format a detector's mean number of signals in 30 days, on streams that have no drift."""
    signals = sum(len(signal_rows(DETECTORS[name](), each)) for each in streams)
    return f"{signals * MONTH_ROWS / sum(map(len, streams)):.1f}"


def print_synthetic(seeds: range) -> None:
    """Print each detector's delay after a rise in disagreement, and its false signals on runs of it."""
    shares = np.repeat([0.05, 0.3], [STEADY_ROWS, RISEN_ROWS])
    rising = [(stream(seed, "step up").random(len(shares)) < shares).tolist() for seed in seeds]
    steady = [[in_runs(seed, *runs) for seed in seeds] for runs in RUNS]
    rows, rise = [], {"rise": range(STEADY_ROWS, len(shares))}
    for name, new in DETECTORS.items():
        delays = [SignalCounts.of(signal_rows(new(), each), rise).delay_rows["rise"] for each in rising]
        found = [delay + 1 for delay in delays if delay is not None]
        false = (false_signals(name, streams) for streams in steady)
        rows.append((NAMES[name], len(found), f"{np.median(found):.0f}", *false))
    runs = (f"False signals, {share:.0%} in runs of {mean_rows}" for mean_rows, share in RUNS)
    print_markdown("drift-synthetic", ("Test", "Rises found", "Median delay, rows", *runs), rows)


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
    return f"{len(days)} of {len(delays)}", f"{np.median(days):.1f}" if days else "–"


def print_simulated(seeds: range, kind_seeds: int) -> None:
    """Print the tables of the simulated patients' streams.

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

    rows = [
        (
            NAMES[name],
            false_signals(name, steady),
            *found_and_delay([each[name] for each in counts[default]]),
            *found_and_delay([each[name] for each in counts[None]]),
        )
        for name in DETECTORS
    ]
    changes = "New attack found", "Median delay, days", "New physiology found", "Median delay, days"
    print_markdown("drift-simulated", ("Test", "False signals", *changes), rows)
    by_found: dict[str, list[str]] = {}
    for kind in others:
        found, _ = found_and_delay([each["isletguard"] for each in counts[kind][:kind_seeds]])
        by_found.setdefault(found, []).append(f"`{kind}`")
    groups = [(found, ", ".join(names)) for found, names in sorted(by_found.items(), reverse=True)]
    print_markdown("drift-by-attack", ("Found", "New attack"), groups, text_columns=2)
    print_retraining(experiments)


def print_retraining(experiments: Sequence[DriftExperiment]) -> None:
    """Print each retraining policy's accuracy and cost over the seeds."""
    rows = []
    for policy in experiments[0].policies:
        outcomes = [each.policies[policy] for each in experiments]
        shares = np.array([list(each.accuracy.by_phase.values()) for each in outcomes])
        cells = [f"{100 * each.mean():.1f} ± {100 * each.std(ddof=1):.1f}" for each in shares.T]
        costs = np.mean([(each.retrainings, each.labelled_rows / STEPS_PER_DAY) for each in outcomes], axis=0)
        rows.append((NAMES[policy], *cells, *(f"{each:.1f}" for each in costs)))
    header = ("First classifier", *(NAMES[phase] for phase in PHASES), "Retrainings", "Days labelled")
    print_markdown("drift-retraining", header, rows)


def print_monitor(detector: Detector, seeds: range, people: Mapping[str, Signals]) -> None:
    """Print a monitor's drift signals on simulated patients whose physiology changes, and on real records."""
    counts, days = [], 0
    for config, streams in simulated([config_for(seed).without_attacks() for seed in seeds]):
        _, drifts = monitored(detector, streams.baseline, streams.watched.signals)
        counts.append(SignalCounts.of(drifts, config.changes))
        days += config.physiology_row // STEPS_PER_DAY
    false = sum(each.false_signals for each in counts)
    rows = [(f"{len(seeds)} simulated", days, false, *found_and_delay(counts))]
    if people:
        watched = [
            monitored(detector, signals[:RECORD_BASELINE_STEPS], signals[RECORD_BASELINE_STEPS:])
            for signals in people.values()
        ]
        steps = sum(int(np.count_nonzero(~np.isnan(disagreed))) for disagreed, _ in watched)
        signalled = sum(len(drifts) for _, drifts in watched)
        rows.append((f"{len(people)} real", round(steps / STEPS_PER_DAY), signalled, "–", "–"))
    header = ("Days with no known change", "Signals in them", "New physiology found", "Median delay, days")
    print_markdown("drift-monitor", ("People", *header), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--seeds", type=int, default=20, help="of simulated streams; synthetic ones get 5 times more"
    )
    parser.add_argument("--kind-seeds", type=int, default=5, help="how many of them try every new attack")
    parser.add_argument("--only", choices=("synthetic", "simulated", "monitor"))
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
    if given.only in (None, "synthetic"):
        print_synthetic(more)
    if given.only in (None, "simulated"):
        print_simulated(seeds, given.kind_seeds)
    if given.only in (None, "monitor") and detector:
        print_monitor(detector, seeds, people)


if __name__ == "__main__":
    main()
