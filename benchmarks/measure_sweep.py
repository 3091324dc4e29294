"""Times sweeps of 12 small runs against the same runs as 12 commands, and checks that their hashes agree.

python -m benchmarks.measure_sweep [--grid NAME]... [--design paper] [--commands N] [--jobs N]

With --commands under 12, only that many commands are run, and their mean stands for each of the 12.
"""

import argparse
import json
import subprocess
import sys
import time
from itertools import chain, product
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory

from benchmarks.markdown_tables import print_markdown
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary

SEEDS = "seed=1000,1001,1002"
GRIDS = {
    "strategies": (SEEDS, "strategy=fedavg,fedprox,fedadam,median"),
    "rewards": (SEEDS, "reward=samples,equal,leave-one-out,shapley"),
    "learning-rates": (SEEDS, "learning_rate=0.003,0.01,0.02,0.03"),
    "poisons": (SEEDS, "poison=flip-labels,times-minus-2,noise,echo-global", "poisoned=1"),
    "seeds": ("seed=" + ",".join(map(str, range(1000, 1012))),),
}
SMALL = {"episodes": "data_scale=0.1", "paper": "data_scale=0.25"}


def timed(*arguments: object) -> tuple[float, float, str]:
    """Run a command, and return its wall time and CPU time in seconds, and its output."""
    cpu_s, started = sum(getrusage(RUSAGE_CHILDREN)[:2]), time.perf_counter()
    command = [sys.executable, "-m", "isletguard", *map(str, arguments), "--json"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.perf_counter() - started, sum(getrusage(RUSAGE_CHILDREN)[:2]) - cpu_s, printed


def hashes(run: Path) -> list[str]:
    summary = Summary.load(RunFolder(run))
    return [*(each.model_sha256 for each in summary.rounds), summary.detector.sha256]


def measure(name: str, design: str, commands: int, jobs: int | None, folder: Path) -> list[str]:
    """Return one grid's row of the table."""
    small = ["--clients", 3, "--rounds", 2, "--set", f"detector={design}", "--set", SMALL[design]]
    varied = [word for each in GRIDS[name] for word in ("--vary", each)]
    processes = ["--jobs", jobs] if jobs else []
    wall_s, cpu_s, printed = timed("sweep", *small, *varied, *processes, "--out", folder / "sweep")
    swept = [folder / "sweep" / each["name"] for each in json.loads(printed)["runs"]]
    axes = (each.split("=") for each in GRIDS[name])
    points = list(product(*([f"--set={key}={value}" for value in values.split(",")] for key, values in axes)))
    alone_wall_s = alone_cpu_s = 0.0
    # Steps of five, from the end, reach each point once and change both settings every time.
    for index in ((-1 - 5 * step) % len(points) for step in range(commands)):
        one_wall_s, one_cpu_s, _ = timed("run", *small, *points[index], "--out", folder / str(index))
        alone_wall_s += one_wall_s * len(points) / commands
        alone_cpu_s += one_cpu_s * len(points) / commands
        if hashes(folder / str(index)) != hashes(swept[index]):
            sys.exit(f"{swept[index].name} differs from the same run as a command")
    wall, cpu = (wall_s, alone_wall_s), (cpu_s, alone_cpu_s)
    cells = ((f"{ours:.0f}", f"{alone:.0f}", f"{ours / alone:.2f}") for ours, alone in (wall, cpu))
    return [f"`{name}`", *chain.from_iterable(cells)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grid", action="append", choices=GRIDS)
    parser.add_argument("--design", choices=SMALL, default="episodes")
    parser.add_argument("--commands", type=int, choices=range(1, 13), default=12)
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    rows = []
    for name in given.grid or GRIDS:
        with TemporaryDirectory() as folder:
            rows.append(measure(name, given.design, given.commands, given.jobs, Path(folder)))
    header = ["Grid", "Sweep, s", "Commands, s", "Ratio", "Sweep, CPU s", "Commands, CPU s", "Ratio"]
    print_markdown("sweep", header, rows)


if __name__ == "__main__":
    main()
