"""Times a round in one process, under `federate`, and under plain `flwr run`; fails if their models differ.

It needs a development chain, and Linux, whose /proc gives each process's CPU time. All binds to loopback.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

from benchmarks.markdown_tables import print_markdown
from isletguard.distributed.folders import LinkFolder, NodeFolder
from isletguard.distributed.supervisor import ChildProcess, vacant_port
from isletguard.run.folder import RunFolder

CHECKOUT = Path(__file__).resolve().parents[1]
ROUNDS = ("estimator-001", "estimator-002", "classifier-001", "classifier-002")


@dataclass(frozen=True)
class Moment:
    """The clock and the CPU time used, at one moment."""

    wall_s: float
    cpu_s: float


def cpu_s(pid: int) -> float:
    """Return the CPU time of a process and all its descendants, living or ended."""
    stats = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            stats[int(path.parent.name)] = path.read_text().rpartition(")")[2].split()
    family = {pid}
    while more := {child for child, stat in stats.items() if int(stat[1]) in family} - family:
        family |= more
    ticks = sum(int(each) for member in family for each in stats[member][11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


@contextmanager
def running(*command: object, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
    """Run a command with these further environment variables, and end it with the block."""
    environment = os.environ | variables
    with subprocess.Popen(list(map(str, command)), env=environment, stdout=sys.stderr) as process:
        try:
            yield process
        finally:
            process.terminate()


def finish(*command: object, **variables: str) -> None:
    """Run a command to its end, and exit if it fails."""
    with running(*command, **variables) as process:
        if process.wait():
            sys.exit(f"{command[0]} {command[1]} failed")


def follow(folder: RunFolder, process: subprocess.Popen[bytes]) -> list[Moment]:
    """Return the moment at which each round is done. The CPU time leaves out this script's own."""
    moments = []
    for name in ROUNDS:
        while not (folder.checkpoints / f"{name}.json").exists():
            if process.poll() is not None:
                sys.exit(f"the run ended before {name}")
            time.sleep(0.02)
        moments.append(Moment(time.monotonic(), cpu_s(os.getpid()) - time.process_time()))
    if process.wait():
        sys.exit("the run failed")
    return moments


def by_isletguard(command: str) -> Callable[[RunFolder, str, list[object]], list[Moment]]:
    """Return the function that times the rounds of `isletguard COMMAND`."""

    def way(folder: RunFolder, _: str, options: list[object]) -> list[Moment]:
        with running("isletguard", command, *options) as process:
            return follow(folder, process)

    return way


def by_flwr_run(folder: RunFolder, rpc: str, options: list[object]) -> list[Moment]:
    """Time the rounds under Flower's own commands, by the steps in docs/guides/deployment.md."""
    finish("isletguard", "federate", "--set-up-only", *options)
    link, port, flwr_home = LinkFolder(folder), vacant_port(), folder.root.with_name("flwr")
    address = f"127.0.0.1:{port}"
    connection = {"address": address, "root-certificates": str(link.authority)}
    flwr_home.mkdir()
    (flwr_home / "config.toml").write_text(
        tomli_w.dumps({"superlink": {"default": "ours", "ours": connection}})
    )
    with ExitStack() as services:
        superlink = running(
            *("flower-superlink", "--host", "127.0.0.1", "--port", port, "--enable-supernode-auth"),
            *("--ssl-certfile", link.certificate, "--ssl-keyfile", link.key),
            *("--ssl-ca-certfile", link.authority, "--disable-runtime-dependency-installation"),
            FLWR_HOME=str(flwr_home),
            ISLETGUARD_RUN=str(folder.root),
            ISLETGUARD_RPC=rpc,
        )
        ChildProcess("the SuperLink", services.enter_context(superlink), link.log).listens(port)
        for node in map(NodeFolder, sorted(folder.devices.glob("device-*"))):
            finish("flwr", "supernode", "register", node.public_key, FLWR_HOME=str(flwr_home))
            config = {"home": str(node.root), "deployment": str(node.deployment), "rpc": rpc}
            (node.root / "node.toml").write_text(tomli_w.dumps(config))
            supernode = running(
                *("flower-supernode", "--superlink", address, "--root-certificates", node.authority),
                *("--auth-supernode-private-key", node.key, "--node-config", node.root / "node.toml"),
                *("--host", "127.0.0.1", "--port", vacant_port()),
                FLWR_HOME=str(node.root / "flwr"),
            )
            services.enter_context(supernode)
        flwr_run = ("flwr", "run", CHECKOUT, "--run-config", link.run_config, "--stream")
        moments = follow(folder, services.enter_context(running(*flwr_run, FLWR_HOME=str(flwr_home))))
    finish("isletguard", "federate", "--resume", *options)
    return moments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rpc", required=True, metavar="URL")
    parser.add_argument("--config", type=Path, metavar="FILE")
    parser.add_argument("--clients", type=int, default=2)
    given = parser.parse_args()
    ways = {"run": by_isletguard("run"), "federate": by_isletguard("federate"), "flwr run": by_flwr_run}
    rows, hashes = [], set()
    for name, way in ways.items():
        with TemporaryDirectory() as scratch:
            folder = RunFolder(Path(scratch, "run"))
            options = ["--out", folder.root, "--rpc", given.rpc, "--clients", given.clients, "--rounds", 2]
            options += ["--no-claim", *(("--config", given.config) if given.config else ())]
            moments = way(folder, given.rpc, options)
            summary = json.loads(folder.summary.read_text())
        hashes.add((summary["detector"]["sha256"], *(each["model_sha256"] for each in summary["rounds"])))
        spans = [(b.cpu_s - a.cpu_s, b.wall_s - a.wall_s) for a, b in (moments[:2], moments[2:])]
        rows.append((f"`{name}`", *(f"{seconds:.1f}" for span in spans for seconds in span)))
    header = [f"{tier}, {clock} s" for tier in ("Estimator", "Classifier") for clock in ("CPU", "wall")]
    print_markdown("round-time", ["Command", *header], rows)
    if len(hashes) > 1:
        sys.exit("The models differ.")
    print("All gave the same models and detector.")


if __name__ == "__main__":
    main()
