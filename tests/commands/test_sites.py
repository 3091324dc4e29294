"""What each host of a federation is given, and what it lets out. No SuperLink runs here."""

import json
import shutil
import stat
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest
from cryptography import x509
from flwr.app import Array, ArrayRecord, ConfigRecord, Context, Message, RecordDict

from isletguard.clients.app import FAULT
from isletguard.distributed.node_app import app
from isletguard.fl.messages import BODY, Action, Enrolment, Instruction, Invitation, Recorded
from isletguard.flower.internals import set_task_identity
from isletguard.server.exchange import body_of
from tests.commands.invoke import ROOT, SMALL, isletguard, python
from tests.ledger.fake_node import fake_node

pytestmark = pytest.mark.slow

RUN_ID = bytes(16)


@pytest.fixture(scope="module")
def rpc():
    with fake_node() as node:
        yield ("--rpc", node.url)


@pytest.fixture(scope="module")
def run(rpc, tmp_path_factory):
    """Set up for three simulated devices."""
    folder = tmp_path_factory.mktemp("set-up") / "run"
    (config := folder.with_suffix(".toml")).write_text(SMALL)
    options = ("--config", config, "--link-name", "link.example.org", "--set-up-only", "--json")
    assert len(isletguard("federate", "--out", folder, *rpc, *options).json()["nodes"]) == 3
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    assert isletguard("simulate", "--days", 8, "--out", folder / "record.csv").status == 0
    assert isletguard("node", "init", folder / "north", folder / "record.csv").status == 0
    return folder / "north"


def node_config(node, rpc):
    return {"home": str(node), "deployment": str(node / "public/deployment.json"), "rpc": rpc[1]}


def run_config(run):
    return tomllib.loads((run / "provider/link/run-config.toml").read_text())


def ask(config, terms, action=Action.ENROL, body=None, **attached):
    set_task_identity(run_id=1, node_id=1, task_id=1)
    record = ConfigRecord({"json": (body or Invitation(run_id=RUN_ID)).model_dump_json()})
    message = Message(RecordDict({BODY: record, **attached}), 2, action)
    return app(message, Context(1, 2, config, RecordDict(), terms))


def test_the_bundle_holds_no_key_or_record_and_enrols_without_tensorflow(run, rpc, tmp_path):
    project = tmp_path / "project"
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]
    for package in packages["wheel"]["only-include"]:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / package, project / package, symlinks=True, ignore=ignore)
    for name in ("pyproject.toml", "LICENSE"):
        shutil.copy(ROOT / name, project)
    ours = {path.relative_to(project).as_posix() for path in project.rglob("*")}
    for inside in ("my-run", "clients/my-run"):
        shutil.copytree(run, project / inside)
        assert isletguard("wallet", "new", "--out", project / inside / "wallet.json").status == 0

    flwr = ("-c", "import os; os.environ['FLWR_HOME'] = 'home'; from flwr.cli.app import app; app()")
    built = python(*flwr, "build", "--app", project, cwd=tmp_path)
    assert built.status == 0, built.out + built.err
    with zipfile.ZipFile(next(tmp_path.glob("*.fab"))) as bundle:
        assert set(bundle.namelist()) - ours == {".info/CONTENT"}
        bundle.extractall(tmp_path / "unpacked")

    node = shutil.copytree(run / "devices/device-0002", tmp_path / "device-0002")
    enrol = (
        "import json, pkgutil, sys, tomllib\n"
        "from flwr.app import Context, RecordDict\n"
        "apps = tomllib.load(open('pyproject.toml', 'rb'))['tool']['flwr']['app']['components']\n"
        "from isletguard.distributed import node_app\n"
        "assert pkgutil.resolve_name(apps['clientapp']) is node_app.app\n"
        "config, terms = map(json.loads, sys.argv[1:])\n"
        "device = node_app._device_of(Context(1, 2, config, RecordDict(), terms))\n"
        "print(node_app.__file__, device.enrol().name, 'tensorflow' in sys.modules)\n"
    )
    configs = map(json.dumps, (node_config(node, rpc), run_config(run)))
    enrolled = python("-c", enrol, *configs, cwd=tmp_path / "unpacked")
    file, *facts = enrolled.out.split()
    assert Path(file).is_relative_to(tmp_path / "unpacked"), enrolled.err
    assert facts == ["device-0002", "False"]


def test_a_devices_folder_is_all_that_its_host_needs_and_is_not_made_twice(run, rpc, tmp_path):
    assert set(run_config(run)) == {"design", "seed"}
    certificate = x509.load_pem_x509_certificate((run / "provider/link/link.pem").read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert x509.DNSName("link.example.org") in names
    for secret in ("provider/link/link.key", "devices/device-0001/node.key"):
        assert stat.S_IMODE((run / secret).stat().st_mode) == 0o600

    copy = shutil.copytree(run, tmp_path / "run")
    node = shutil.move(copy / "devices/device-0001", tmp_path / "device-0001")
    assert body_of(ask(node_config(node, rpc), run_config(run)).content, Enrolment).name == "device-0001"
    again = ("federate", "--resume", "--out", copy, *rpc)
    assert len(isletguard(*again, "--set-up-only", "--json").json()["nodes"]) == 2
    assert "give --port" in isletguard(*again).refusal()
    assert "is set up already" in isletguard(*again, "--link-name", "other").refusal()
    assert "another seed" in isletguard(*again, "--seed", 1).refusal()


def test_a_real_site_gives_the_provider_its_public_key_and_no_more(site, rpc, tmp_path):
    run = tmp_path / "run"
    options = ("--set-up-only", "--json", "--no-private", "--sites", site / "node.pub")
    assert isletguard("federate", "--out", run, *rpc, *options).json()["nodes"] == []
    assert [path.name for path in (run / "devices").iterdir()] == [".gitignore"]
    assert (run / "provider/link/nodes/site-0001.pub").read_text() == (site / "node.pub").read_text()

    start = ("node", "start", site, "--no-private", *rpc, "--link")
    assert "copy it from the public/" in isletguard(*start, "127.0.0.1:1").refusal()
    assert "--link must look like" in isletguard(*start, "https://link").refusal()
    shutil.copytree(run / "public", site / "public")
    allowed = node_config(site, rpc) | {"open_training": True}
    assert body_of(ask(allowed, run_config(run)).content, Enrolment).name == "north"


def test_a_refusal_reaches_the_provider_as_it_is(run, rpc, tmp_path):
    node = shutil.copytree(run / "devices/device-0003", tmp_path / "device-0003")
    order = Instruction(run_id=RUN_ID, rounds=1, models={"estimator": Recorded(round=0, root=bytes(32))})
    unrecorded = ArrayRecord({"kernel": Array(np.zeros(3, np.float32))})
    reply = ask(node_config(node, rpc), run_config(run), Action.TRAIN, order, estimator=unrecorded)
    assert reply.error.reason.startswith("the chain does not record the estimator that was sent for round 0")
    reply = ask(node_config(node, rpc), {"design": '{"design": "another"}', "seed": 0})
    assert reply.error.reason.startswith("the run config holds no design")


def test_a_nodes_own_troubles_stay_in_its_log_without_its_token(run, rpc, tmp_path, no_server_url, caplog):
    node = shutil.copytree(run / "devices/device-0003", tmp_path / "device-0003")
    (node / "trace.csv").write_text("time,glucose_mg_dl\n2026-03-14T00:00,private\n")
    good, secret_url = node_config(node, rpc), f"{no_server_url}/5ecre7t0ken12345"
    for config, cause in (
        (good, "trace.csv"),
        (good | {"rpc": secret_url}, "is down"),
        ({"url": secret_url}, "must give home, deployment and rpc"),
    ):
        assert ask(config, run_config(run)).error.reason == FAULT
        assert cause in caplog.text
    assert "5ecre7" not in caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sites"], "needs at least one file"),
        (["--sites", "north/node.key"], "is not a node's public key"),
        (["--sites", "north/node.pub", "north/../north/node.pub"], "has the same key"),
        (["--no-private", "--sites", "north/node.pub"], "give --port"),
        (["--clients", 2, "--sites", "north/node.pub"], "--clients is for simulated devices"),
        (["--clients", 17], "at most 16 nodes"),
        (["--one-window"], "is for a finished run"),
        (["--link-name", "https://link"], "must be a host's name"),
    ],
)
def test_a_bad_federation_is_named_and_leaves_no_folder(arguments, cause, site, rpc, tmp_path, monkeypatch):
    monkeypatch.chdir(site.parent)
    refused = isletguard("federate", "--out", tmp_path / "run", *rpc, *arguments)
    assert cause in refused.refusal()
    assert not (tmp_path / "run").exists()


def test_a_site_is_not_made_over_another_or_under_a_name_that_cannot_enrol(site):
    record = site.with_name("record.csv")
    assert "already exists" in isletguard("node", "init", site, record).refusal()
    assert "cannot name a device" in isletguard("node", "init", site.with_name("St. Mary"), record).refusal()
    assert not site.with_name("St. Mary").exists()
