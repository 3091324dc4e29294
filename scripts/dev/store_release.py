"""Write tests/stored/VERSION.tar.xz, which holds each of this release's stored formats for the tests.

Run it once, just before a release. It takes about three minutes. Every person in the archive is simulated,
and every key is made for it and used only on an embedded chain.
"""

import io
import json
import shutil
import signal
import subprocess
import sys
import tarfile
import tomllib
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from isletguard import cli
from isletguard.monitor import open_monitor

ROOT = Path(__file__).resolve().parents[2]
SHORT = "--rounds 2 --no-claim --set claim_window_s=0"
PAPER = "--set design=paper"
SITES = {"north": (2, 3), "south": (4,), "east": (5,)}
"""The numbers of each site's simulated adults."""
WATCHED_STEPS = 450
"""The monitor's states are saved after this many steps of the trace, in the middle of its attack."""


def isletguard(command: str, *more: str) -> str:
    """Run a command in this process and return its output. A failure ends the script."""
    print("isletguard", command, file=sys.stderr)
    with redirect_stdout(io.StringIO()) as out:
        try:
            cli.main([*command.split(), *more])
        except SystemExit as end:
            if end.code:
                raise
    return out.getvalue()


def make_open_run() -> None:
    """Make a run with one wallet claimed, a rewarded report, the other wallets' claims and its export."""
    isletguard(f"run --out run --clients 3 --set data_scale=0.03 --set pool_size=8 {SHORT}")
    isletguard("wallet claim run --device device-0001 --without-anonymity --window 0")
    isletguard("members add run")
    isletguard("incident file run --device device-0002 --kind pump --description", "It stopped at night.")
    isletguard("incident reward run --fill")
    Path("notes.json").write_text(isletguard("wallet scan run --json"))
    relayer = isletguard("relay --folder run --address").strip()
    isletguard(f"wallet sign run --relayer {relayer} --out claims")
    isletguard("audit run --export chain.json")


def make_traces() -> None:
    """Make a trace with every column, its verdicts, the monitor's two kinds of state, and a data set."""
    isletguard("simulate --days 2 --attack overdose --out trace.csv")
    trace = pd.read_csv("trace.csv")
    trace.loc[100:101, ["glucose_mg_dl", "out_of_range"]] = None, "low"
    trace.loc[[102, WATCHED_STEPS - 1], "meter_mg_dl"] = trace.true_glucose_mg_dl.round()
    trace.loc[200, "long_acting_u"] = 10
    trace.to_csv("trace.csv", index=False)
    isletguard("detect run trace.csv --out verdicts.csv")

    lines = trace[:WATCHED_STEPS].to_json(orient="records", lines=True)
    watch = [sys.executable, "-m", "isletguard", "watch", "run", "--state", "watch.json"]
    subprocess.run(watch, input=lines, text=True, stdout=subprocess.DEVNULL, check=True)
    monitor = open_monitor("run")
    for line in lines.splitlines():
        monitor.step(**json.loads(line))
    monitor.save("monitor.state")
    isletguard("dataset --out dataset --patients 2 --days 3 --attack overdose")


def make_analyses() -> None:
    """Keep the smallest result of each analysis in the open run."""
    isletguard("evaluate run --patients 1 --days 1 --episodes 1 --no-retrain")
    isletguard("evaluate run --traces trace.csv")
    isletguard("readiness run")
    isletguard("drift run --phase-days 3")
    isletguard("classifiers run --only ridge --sample 200")
    isletguard("threats run --patients 1 --hours 1 --generations 0")


def make_sites() -> None:
    """Make three sites' records, their nodes' folders, and the folder of their helper."""
    Path("nodes").mkdir()
    for site, adults in SITES.items():
        Path("records", site).mkdir(parents=True)
        for adult in adults:
            path = f"records/{site}/{adult}.csv"
            isletguard(f"simulate --patient adult#00{adult} --days 4 --out {path}")
            columns = ["time", "glucose_mg_dl", "basal_u", "bolus_u", "carbs_g"]
            pd.read_csv(path)[columns].to_csv(path, index=False)
        isletguard(f"node init nodes/{site} --site records/{site}")
    isletguard("helper init helper " + " ".join(f"nodes/{site}/member.json" for site in SITES))


def make_private_runs() -> None:
    """Make a private run of the sites, as it was when killed in its last round and as it finished."""
    sites = " ".join(f"records/{site}" for site in SITES)
    run = f"run --out stopped --sites {sites} {SHORT} --set round_examples=1024"
    kill = "kill isletguard.server.private.protocol:PrivateProtocol._validate 4 before"
    done = subprocess.run([sys.executable, ROOT / "tests/commands/breakdown.py", *f"{kill} {run}".split()])
    if done.returncode != -signal.SIGKILL:
        sys.exit("The private run did not reach the point at which it is killed.")
    # A site makes its cache of examples again, and it is large.
    for cache in Path("stopped/devices").glob("*/cache"):
        shutil.rmtree(cache)
    shutil.copytree("stopped", "private")
    isletguard(f"run --resume --out private --sites {sites}")


def make_noisy_run() -> None:
    """Make a differentially private run."""
    isletguard(f"run --out noisy --clients 3 --epsilon 8 --set data_scale=0.1 {PAPER} {SHORT}")


def make_sweep() -> None:
    """Make a sweep of one run, whose strategy is a plug-in that keeps state."""
    shutil.copy(ROOT / "examples/strategy.py", "stored_strategy.py")
    grid = "--vary strategy=stored_strategy:Lookahead --jobs 1"
    isletguard(f"sweep --out sweep {grid} --clients 3 --set data_scale=0.1 {PAPER} {SHORT}")


def pack(folder: Path, archive_path: Path) -> None:
    """Pack the folder without its pages and locks, and refuse a file that holds a path of this machine."""
    left_out = (".html", ".lock", ".pyc")
    files = sorted(each for each in folder.rglob("*") if each.is_file() and not each.name.endswith(left_out))
    local_paths = [f"{each}/".encode() for each in (folder, ROOT, Path.home(), sys.prefix, sys.base_prefix)]
    for file in files:
        if any(path in file.read_bytes() for path in local_paths):
            sys.exit(f"{file.relative_to(folder)} holds a path of this machine.")

    def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(archive_path, "x:xz", preset=8) as archive:
        for file in files:
            archive.add(file, file.relative_to(folder), filter=without_owner)


def main() -> None:
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    if (archive_path := ROOT / f"tests/stored/{version}.tar.xz").exists():
        sys.exit(f"{archive_path.name} exists, and a released archive must never change.")
    with TemporaryDirectory() as folder, chdir(folder):
        make_open_run()
        make_traces()
        make_analyses()
        make_sites()
        make_private_runs()
        make_noisy_run()
        make_sweep()
        pack(Path(folder), archive_path)


if __name__ == "__main__":
    main()
