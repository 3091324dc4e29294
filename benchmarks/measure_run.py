"""Measures a run's time by stage, the ledger's share of it, its peak memory, and one monitor step.

python -m benchmarks.measure_run --out RUN [OPTIONS OF `isletguard run`]
"""

import resource
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

STARTED = time.perf_counter()
LEDGER_STAGES = ("deploy", "fund", "scan", "claim")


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


def monitor_step_ms(run: Path) -> tuple[float, float]:
    """Return the mean and 99th percentile of a monitor step, over a week after five days of baseline."""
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
    return float(np.mean(times_ms)), float(np.quantile(times_ms, 0.99))


def main() -> None:
    if "--out" not in sys.argv:
        sys.exit(__doc__)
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
        app(["run", *sys.argv[1:]], standalone_mode=False)
    total_s, usage = time.perf_counter() - STARTED, resource.getrusage(resource.RUSAGE_SELF)
    folder = RunFolder(Path(sys.argv[sys.argv.index("--out") + 1]))
    summary = Summary.load(folder)
    seconds = summary.seconds
    ledger_s = in_rounds.seconds + sum(seconds.get(name, 0) for name in LEDGER_STAGES)
    print("| Stage | Seconds |\n|---|--:|")
    for name, each in seconds.items():
        print(f"| {name} | {each:.1f} |")
    print()
    print(f"In all {total_s:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s")
    print(f"Ledger {ledger_s:.1f} s, {ledger_s / total_s:.1%}")
    print(f"Peak memory {usage.ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e9:.2f} GB")
    paid, pools = sum(each.notes > 0 for each in summary.devices), summary.rewards.pools
    claimed, notes = sum(each.claimed for each in pools), sum(each.notes for each in pools)
    print(f"{paid:,} simulated devices paid, {claimed:,} of {notes:,} notes claimed")
    print(
        "A monitor step takes {:.2f} ms on average, and 99% under {:.2f} ms".format(
            *monitor_step_ms(folder.root)
        )
    )


if __name__ == "__main__":
    main()
