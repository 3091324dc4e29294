"""Measures a run's time by stage, the ledger's share of it, its peak memory, and one monitor step.

python -m benchmarks.measure_run --out FOLDER [--table thousand-devices | OPTIONS OF `isletguard run`]
"""

import argparse
import resource
import shlex
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.markdown_tables import print_markdown

STARTED = time.perf_counter()
LEDGER_STAGES = ("deploy", "fund", "scan", "claim")
STAGES = {
    "Load, s": ("load",),
    "Simulate and enrol, s": ("simulate", "enrol"),
    "Train the estimator, s": ("estimator",),
    "Train the classifier, s": ("classifier",),
    "Choose the threshold, export and test, s": ("export", "test"),
    "Fund, scan and claim, s": ("fund", "scan", "claim"),
}
TABLES = {
    "runs": {
        "Default": "",
        "`--private`": "--private",
        "`configs/paper.toml`": "--config configs/paper.toml",
    },
    "thousand-devices": {"1,000 devices": "--clients 1000 --set participation=0.02"},
}


class Stopwatch:
    """Sums the time spent in the functions that it wraps."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def timing(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a function so that its calls are timed."""

        def timed(*arguments: Any, **named: Any) -> Any:
            started = time.perf_counter()
            try:
                return function(*arguments, **named)
            finally:
                self.seconds += time.perf_counter() - started

        return timed


def monitor_step_ms(run: Path) -> float:
    """Return the mean time of a monitor step, over a week after five days of baseline."""
    import numpy as np

    from isletguard.core.signals import CHANNELS, STEPS_PER_DAY
    from isletguard.monitor import Monitor, load_detector
    from isletguard.simulator.conditions import EVERYDAY
    from isletguard.simulator.loop import start_loop

    loop = start_loop(["adult#010"], EVERYDAY, 12, 0, "benchmark")
    loop.advance()
    monitor, times_ms = Monitor(load_detector(run), loop.seen[0, : 5 * STEPS_PER_DAY]), []
    for step in range(5 * STEPS_PER_DAY, loop.seen.steps):
        readings = {name: getattr(loop.seen, name)[0, step].item() for name in CHANNELS}
        started = time.perf_counter()
        monitor.step(**readings)
        times_ms.append(1000 * (time.perf_counter() - started))
    return float(np.mean(times_ms))


def measure(options: list[str]) -> dict[str, str]:
    """Do a run in this process, and return its figures by the name of their row."""
    from isletguard.cli import app
    from isletguard.ledger.registry import Registry
    from isletguard.run.folder import RunFolder
    from isletguard.run.summary import Summary
    from isletguard.server.evidence import EvidenceFolder
    from isletguard.server.publisher import Publisher

    # The ledger's work within the rounds: evidence, storing and recording models, and devices' checks.
    in_rounds = Stopwatch()
    for owner, name in ((EvidenceFolder, "keep"), (Publisher, "publish"), (Registry, "holds")):
        setattr(owner, name, in_rounds.timing(getattr(owner, name)))
    with redirect_stdout(sys.stderr):
        app(["run", *options], standalone_mode=False)
    total_s, usage = time.perf_counter() - STARTED, resource.getrusage(resource.RUSAGE_SELF)
    folder = RunFolder(Path(options[options.index("--out") + 1]))
    summary = Summary.load(folder)
    seconds = summary.seconds
    ledger_s = in_rounds.seconds + sum(seconds.get(name, 0) for name in LEDGER_STAGES)
    pools, episodes = summary.rewards.pools, summary.episodes
    claimed, notes = sum(each.claimed for each in pools), sum(each.notes for each in pools)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    alerts = {"detector": episodes, "thresholds": episodes.baselines["threshold"]} if episodes else {}
    return {
        **{row: f"{sum(seconds.get(name, 0) for name in names):.0f}" for row, names in STAGES.items()},
        "**In all, s**": f"**{total_s:.0f}**",
        "CPU time, s": f"{usage.ru_utime + usage.ru_stime:.0f}",
        "The ledger's share of the time": f"{ledger_s / total_s:.0%}",
        "Peak memory, GB": f"{peak_bytes / 1e9:.1f}",
        "Notes claimed": f"{claimed:,} of {notes:,}",
        **{
            f"Caught by the {name} (false alerts a day)": (
                f"{each.episode_recall:.1%} ({each.false_alerts_per_day:.2f})"
            )
            for name, each in alerts.items()
        },
        "A step of the monitor, ms": f"{monitor_step_ms(folder.root):.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--table", choices=TABLES, default="runs")
    parser.add_argument("--out", type=Path, required=True, help="A new folder for the runs.")
    given, options = parser.parse_known_args()
    cases = {"Given options": shlex.join(options)} if options else TABLES[given.table]
    columns = {}
    for number, (name, case) in enumerate(cases.items(), 1):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            arguments = [*shlex.split(case), "--out", str(given.out / str(number))]
            columns[name] = fresh.submit(measure, arguments).result()
    names = max(columns.values(), key=len)
    rows = [[name, *(each.get(name, "") for each in columns.values())] for name in names]
    print_markdown("given-run" if options else given.table, ["", *columns], rows)


if __name__ == "__main__":
    main()
