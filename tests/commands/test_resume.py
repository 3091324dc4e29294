"""One run is broken again and again in real processes, each time a little later, and must end as if whole."""

import json
import signal
from pathlib import Path

import pytest

from isletguard.core.errors import FederationError
from isletguard.core.locks import locked
from isletguard.onchain.access import ChainAccess
from isletguard.pipeline.launching import lock_run
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings
from tests.commands.invoke import SMALL, isletguard, python

SENT = "isletguard.ledger.chain.connection:Chain.broadcast"
# Calls are counted anew in each process. After SENT, a transaction is out and its receipt is not back.
EMBEDDED = [
    ("kill", SENT, 2, "after"),  # deploying
    ("kill", "isletguard.clients.storage:DeviceFolder.initialize", 2, "after"),
    ("ctrl-c", "isletguard.clients.device:Device.train", 2, "before"),
    ("kill", SENT, 1, "after"),  # the record of round 1
    ("full-disk", "isletguard.server.evidence:EvidenceFolder.keep", 2, "before"),  # in the second tier
    ("kill", "isletguard.server.publisher:Publisher.publish_detector", 1, "after"),
    ("kill", SENT, 1, "after"),  # committing to the allocation
    ("kill", SENT, 1, "after"),  # funding
    ("kill", SENT, 1, "after"),  # claiming
]
ON_A_NODE = [
    ("kill", SENT, 6, "before"),  # the record of round 1 is signed and kept, but never sent
    ("lost-chain", SENT, 2, "after"),
]


def broken(folder, breakdown, *arguments):
    how = breakdown[0]
    done = python(Path(__file__).with_name("breakdown.py"), *breakdown, "run", "--out", folder, *arguments)
    assert done.status == {"kill": -signal.SIGKILL, "ctrl-c": 130}.get(how, 1), (breakdown, done.err)
    assert "Traceback" not in done.err
    assert ("isletguard run --resume" in done.err) == (how != "kill")
    assert {"full-disk": "No space left", "lost-chain": "cannot be reached"}.get(how, "") in done.err


def assert_whole(folder, unbroken, *node):
    summary = isletguard("run", "--resume", "--out", folder, "--json", *node).json()
    expected = json.loads((unbroken / "summary.json").read_text())

    def essence(each):
        hashes = [model["model_sha256"] for model in each["rounds"]], each["detector"]["sha256"]
        operations = [transaction["operation"] for transaction in each["transactions"]]
        return hashes, operations, each["classifier"], each["rewards"]["paid_wei"], each["conduct"]

    assert essence(summary) == essence(expected)
    assert summary["rewards"]["unclaimed_wei"] == "0"
    assert isletguard("audit", folder, *node).status == 0
    assert not list(folder.rglob("*.part"))
    return summary


@pytest.fixture
def config(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL + "rewards.claim_window_s = 0\n")
    return tmp_path / "small.toml"


@pytest.mark.slow
def test_a_run_broken_at_each_stage_ends_as_an_unbroken_one(finished_run, config, tmp_path):
    folder = tmp_path / "run"
    broken(folder, EMBEDDED[0], "--config", config)
    assert "add --resume" in isletguard("run", "--out", folder).refusal()
    for breakdown in EMBEDDED[1:]:
        broken(folder, breakdown, "--resume")
    summary = assert_whole(folder, finished_run)
    assert assert_whole(folder, finished_run) == summary


def test_a_run_on_a_node_goes_on_after_losing_it(finished_run, config, tmp_path, ganache_url):
    folder, node = tmp_path / "run", ("--rpc", ganache_url)
    broken(folder, ON_A_NODE[0], "--config", config, *node)
    assert "name it with --rpc" in isletguard("run", "--resume", "--out", folder).refusal()
    broken(folder, ON_A_NODE[1], "--config", config, "--resume", *node)
    assert_whole(folder, finished_run, *node)


@pytest.mark.slow
def test_two_processes_cannot_work_on_one_run(tmp_path):
    folder = RunPlan(settings=Settings()).begin(tmp_path)
    with locked(folder.lock):
        done = python("-m", "isletguard", "run", "--resume", "--out", tmp_path)
    assert "another process is working on" in done.refusal()
    assert not folder.public.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--seed", 1], "begun with another seed"),
        (["--strategy", "median"], "begun with another strategy"),
        (["--rpc", "URL"], "begun on the embedded chain"),
    ],
)
def test_going_on_changes_no_setting(tmp_path, options, message):
    RunPlan(settings=Settings()).begin(tmp_path)
    assert message in isletguard("run", "--resume", "--out", tmp_path, *options).refusal()


def test_only_a_run_that_was_begun_can_go_on(tmp_path):
    assert "no run was begun" in isletguard("run", "--resume", "--out", tmp_path).refusal()
    assert "needs the stopped run's folder" in isletguard("run", "--resume").refusal()
    assert not RunFolder(tmp_path).plan.exists()


def test_the_command_that_resumes_a_federation_keeps_its_port(tmp_path, capsys):
    access = ChainAccess("http://127.0.0.1:7545")
    with pytest.raises(FederationError), lock_run(RunFolder(tmp_path), access, "federate", 8000):
        raise FederationError("the helper is down")
    assert capsys.readouterr().err.endswith("--rpc URL --port 8000\n")
