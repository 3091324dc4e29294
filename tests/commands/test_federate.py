"""A federation in real processes on loopback: a SuperLink, SuperNodes, a relayer and Ganache."""

import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from isletguard.distributed.credentials import make_node_key
from isletguard.distributed.folders import NodeFolder
from isletguard.ledger.chain.connection import Chain
from tests.commands.folders import change_json, passed_audit
from tests.commands.invoke import isletguard, python
from tests.conftest import free_port

SHORT = "clients = 2\nrounds = 1\ndata_scale = 0.25\ndetector.design = 'paper'\nrewards.claim_window_s = 1\n"
TOKEN = "5ecre7t0ken12345"


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("short.toml").write_text(SHORT)


def living():
    """Each process's parent, by id."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    rows = map(str.split, table.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def descendants(pid):
    parents, found = living(), {pid}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found - {pid}


def wait_until(condition, process=None):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, Path("err").read_text()
        time.sleep(0.5)


def heed_ctrl_c():
    """Tests that a shell started in the background ignore it, and so would their children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def started(*arguments):
    with Path("out").open("w") as out, Path("err").open("w") as err:
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=out, stderr=err, preexec_fn=heed_ctrl_c
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def hashes(summary):
    models = (*summary["initial_models"], *summary["rounds"])
    return [*(each["model_sha256"] for each in models), summary["detector"]["sha256"]]


def test_two_nodes_train_the_models_of_one_process_even_after_ctrl_c(ganache_url):
    rpc, port = ganache_url.replace("//", f"//user:{TOKEN}@"), free_port()
    federate = ("-m", "isletguard", "federate", "--out", "run", "--rpc", rpc, "--port", port, "--json")

    with started(*federate, "--config", "short.toml") as provider:
        # The SuperLink, and for each device a ClientApp and its SuperNode.
        wait_until(lambda: len(descendants(provider.pid)) == 5, provider)
        family = descendants(provider.pid)
        provider.send_signal(signal.SIGINT)
        assert provider.wait(60) != 0
    assert not family & living().keys()
    assert "isletguard federate --resume --out run --rpc URL" in Path("err").read_text()
    assert "`isletguard federate --resume`" in isletguard("run", "--resume", "--out", "run").refusal()

    make_node_key(NodeFolder(shutil.copytree(Path("run/devices/device-0001"), Path("stranger"))))
    with started(*federate, "--resume") as provider:
        wait_until(lambda: "SuperLink at" in Path("err").read_text(), provider)
        link = ("--link", f"127.0.0.1:{port}", "--rpc", rpc, "--retries", 0)
        stranger = python("-m", "isletguard", "node", "start", "stranger", *link, timeout=600)
        family = descendants(provider.pid)
        assert provider.wait(900) == 0, Path("err").read_text()
    assert not family & living().keys()
    assert stranger.status == 1
    assert "could not join the SuperLink" in stranger.err
    assert "Failed to activate SuperNode" in stranger.err

    summary = json.loads(Path("out").read_text())
    alone = isletguard("run", "--config", "short.toml", "--out", "alone", "--no-claim", "--json").json()
    assert hashes(summary) == hashes(alone)
    assert [each["accepted"] for each in summary["rounds"]] == [2, 2]
    passed_audit("run", "--rpc", rpc)

    claims = [each["hash"] for each in summary["transactions"] if each["operation"] == "claim"]
    senders = {Chain.connect(rpc).transaction(each).sender for each in claims}
    assert (len(claims), len(senders), summary["rewards"]["unclaimed_wei"]) == (1, 1, "0")
    assert summary["ledger"]["provider"] not in senders
    assert [pool["one_window"] for pool in summary["rewards"]["pools"]] == [True]

    # As it is after a relayer on another host has sent the claims.
    change_json(Path("run/summary.json"), lambda old: old["rewards"]["pools"][0].update(one_window=False))
    assert isletguard(*federate[2:], "--resume", "--one-window").json() == summary
    assert not any(TOKEN.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_children_end_when_their_parent_is_killed():
    Path("stubborn.py").write_text(
        "import pathlib, signal, time\n"
        "def stay():\n"
        "    signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "    pathlib.Path('ready').touch()\n"
        "    time.sleep(3600)\n"
    )
    parent = (
        "import os, pathlib\n"
        "from isletguard.distributed.supervisor import supervise\n"
        "os.environ['PYTHONPATH'] = '.'\n"
        "with supervise() as started:\n"
        "    started.start('it', 'stubborn:stay', [], pathlib.Path('log')).process.wait()\n"
    )
    with started("-c", f"import tempfile; tempfile.tempdir = '.'\n{parent}") as process:
        wait_until(Path("ready").exists, process)
        (child,) = descendants(process.pid)
    wait_until(lambda: child not in living())
