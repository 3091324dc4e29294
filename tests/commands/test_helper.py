"""The helper as a party of its own, and what real sites demand. Only the last test starts a SuperLink."""

import json
import shutil
import ssl
import stat
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from isletguard.core.errors import FederationError
from isletguard.distributed import helper_service
from isletguard.distributed.credentials import read_node_key, read_public_keys
from isletguard.distributed.folders import HelperFolder, NodeFolder
from isletguard.distributed.helper_client import HelperClient
from isletguard.distributed.helper_service import serving
from isletguard.distributed.helper_setup import HelperAccess
from isletguard.distributed.node_setup import choose_training
from isletguard.distributed.site_keys import sign_enrolment, site_weights
from isletguard.fl.messages import Action, Enrolment, Instruction, Recorded
from isletguard.fl.network import Tier
from isletguard.ledger.chain.deployment import CONTRACTS, Deployment
from isletguard.records.traces import trace_frame
from isletguard.server.exchange import body_of
from isletguard.server.private.helper_api import FinalRequest
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.loop import start_loop
from tests.commands.folders import passed_audit
from tests.commands.invoke import isletguard
from tests.commands.test_federate import descendants, hashes, living, wait_until
from tests.commands.test_sites import RUN_ID, ask, node_config
from tests.conftest import free_port
from tests.ledger.fake_node import fake_node
from tests.ledger.world import new_address

# The names that `run` gives, since a device's randomness follows from its name.
SITES = ("device-0001", "device-0002", "device-0003")
CARDS, KEYS = ([f"{name}/{file}" for name in SITES] for file in ("member.json", "node.pub"))
RECORDS = ("ward", "2.csv", "3.csv")
DEPLOYMENT = Deployment(
    chain_id=1,
    provider=new_address(),
    first_block=0,
    contracts={name: new_address() for name in CONTRACTS},
    transactions=(),
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Three sites' records and folders. The first has two patients."""
    root = tmp_path_factory.mktemp("sites")
    loop = start_loop([f"adult#00{index}" for index in (2, 3, 4, 5)], EVERYDAY, 5, 0, "")
    loop.advance()
    (root / "ward").mkdir()
    for row, file in enumerate(("ward/anna.csv", "ward/ben.csv", "2.csv", "3.csv")):
        trace_frame(loop.seen[row]).to_csv(root / file, index=False)
    for name, records in zip(SITES, RECORDS, strict=True):
        assert isletguard("node", "init", root / name, "--site", root / records).status == 0
    return root


@pytest.fixture(autouse=True)
def sites(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "sites"))


def new_helper(name="helper", *options):
    address = f"127.0.0.1:{free_port()}"
    assert isletguard("helper", "init", name, *CARDS, "--address", address, *options).status == 0
    return HelperFolder(Path(name))


def client_of(helper, remarks=None, timeout_s=30, **changes):
    access = HelperAccess.read(helper.access).model_copy(update=changes)
    return HelperClient(access, len(SITES), timeout_s, (remarks if remarks is not None else []).append)


def test_the_helper_answers_its_own_provider_alone_and_logs_no_secret(monkeypatch):
    monkeypatch.setattr(helper_service, "max_request_bytes", lambda _: 2000)
    helper, other, log = new_helper("helper", "--weights", "3,1,1"), new_helper("other"), []
    access, others = (HelperAccess.read(each.access) for each in (helper, other))
    with serving(helper, "127.0.0.1", None, log.append) as url:
        assert client_of(helper).connect(DEPLOYMENT).weights == dict(zip(SITES, (3, 1, 1), strict=True))
        with pytest.raises(FederationError, match=r"refused reveal: .*has agreed to no run"):
            client_of(helper).reveal(FinalRequest(tier=Tier.ESTIMATOR))
        with pytest.raises(FederationError, match="does not know this provider"):
            client_of(helper, token=others.token).connect(DEPLOYMENT)
        with pytest.raises(FederationError, match="does not have the certificate"):
            client_of(helper, authority=others.authority).connect(DEPLOYMENT)

        def status(name, body, token=access.token):
            headers = {"Authorization": f"Bearer {token.hex()}"} if token else {}
            tls = ssl.create_default_context(cadata=access.authority)
            return httpx.post(f"{url}/v1/{name}", content=body, headers=headers, verify=tls).status_code

        assert status("reveal", b"{}", token=None) == 401
        assert [status(*each) for each in (("open", b"{"), ("_begin", b"{}"), ("open", bytes(2001)))] == [
            400,
            404,
            413,
        ]
        with pytest.raises(httpx.TransportError):
            httpx.post(url.replace("https", "http") + "/v1/connect")
        assert "another process" in isletguard("helper", "start", "helper").refusal()
    assert len(log) == 2 and access.token.hex() not in "".join(log) + repr(access)
    readable = [path for path in helper.root.rglob("?*.*") if stat.S_IMODE(path.stat().st_mode) & 0o077]
    assert {path.name for path in readable} <= {"helper.json", "ca.pem", "helper.pem", "deployment.json"}


def test_the_provider_waits_for_a_helper_that_is_down_and_then_stops():
    helper, remarks = new_helper(), []
    with pytest.raises(FederationError, match="is down or cannot be reached"):
        client_of(helper, remarks, timeout_s=1.5).connect(DEPLOYMENT)
    assert len(remarks) == 1 and remarks[0].startswith("Waiting")
    with ExitStack() as later:

        def start_it(_):
            later.enter_context(serving(helper, "127.0.0.1", None, print))

        client = HelperClient(HelperAccess.read(helper.access), len(SITES), 60, start_it)
        assert set(client.connect(DEPLOYMENT).weights) == set(SITES)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (CARDS[:2], "needs 3 members"),
        ([*CARDS, CARDS[0]], "the same name"),
        (KEYS, "not of format"),
        ([*CARDS, "--weights", "1,2"], "2 numbers for 3 members"),
        ([*CARDS, "--weights", "1,0,1"], "whole numbers from 1"),
        ([*CARDS, "--quorum", 2], "from 3 to 3"),
        ([*CARDS, "--address", "https://helper"], "--address must look like"),
    ],
)
def test_a_bad_helper_is_named_and_leaves_no_folder(arguments, cause):
    assert cause in isletguard("helper", "init", "helper", *arguments).refusal()
    assert not Path("helper").exists()


def test_real_sites_need_a_helper_and_send_nothing_in_clear_on_the_providers_word():
    helper, site = new_helper(), Path(SITES[0]).resolve()
    with fake_node() as node:
        rpc = "--rpc", node.url
        federate = "federate", "--out", "run", *rpc, "--set-up-only"
        refusal = isletguard(*federate, "--sites", *KEYS).refusal()
        assert "isletguard helper init" in refusal and "--no-private" in refusal
        assert "format" in isletguard(*federate, "--helper", helper.public_keys, "--sites", *KEYS).refusal()
        assert "simulated" in isletguard(*federate, "--private", "--helper", helper.access).refusal()
        assert not Path("run").exists()
        assert isletguard(*federate, "--helper", helper.access, "--sites", *KEYS).status == 0
        again = *federate, "--resume", "--weights"
        assert isletguard(*again, "1,1,1").status == 0 and "weights" in isletguard(*again, "2,1,1").refusal()
        shutil.copytree("run/public", site / "public")

        start = "node", "start", site, "--link", "127.0.0.1:1", *rpc
        # A folder of 0.2.0 has no card yet.
        (site / "member.json").unlink()
        assert "holds real patients" in isletguard(*start).refusal() and (site / "member.json").exists()
        assert "format" in isletguard(*start, "--helper", helper.access).refusal()
        config, terms = (
            node_config(site, rpc),
            tomllib.loads(Path("run/provider/link/run-config.toml").read_text()),
        )
        order = Instruction(run_id=RUN_ID, rounds=1, models={"estimator": Recorded(round=0, root=bytes(32))})
        for message in ((), (Action.TRAIN, order)):
            assert "has pinned no helper" in ask(config, terms, *message).error.reason

        choose_training(NodeFolder(site), helper.public_keys, private=True)
        enrolment = body_of(ask(config, terms).content, Enrolment)
        assert (enrolment.patients, set(enrolment.samples.values())) == (2, {1})
        assert site_weights(RUN_ID, [(*read_public_keys([site / "node.pub"]), 7)], [enrolment]) == {
            SITES[0]: 7
        }
        assert "private" in ask(config, terms, Action.TRAIN, order).error.reason
        assert choose_training(NodeFolder(site), None, private=False) is None


def test_a_weight_goes_with_a_sites_key_and_not_with_the_name_that_it_gives():
    def enrolment(name, site, run_id=RUN_ID):
        stated = Enrolment(name=name, samples=dict.fromkeys(Tier, 10**6), meta_address="", patients=1000)
        return sign_enrolment(stated, run_id, read_node_key(NodeFolder(Path(site))))

    heavy, light, stranger = SITES
    weights = list(zip(read_public_keys(list(map(Path, KEYS[:2]))), (9, 1), strict=True))
    assert site_weights(RUN_ID, weights, [enrolment(heavy, light)]) == {heavy: 1}
    for forged in (
        [enrolment(heavy, stranger)],
        [enrolment(heavy, heavy, b"another run's id")],
        [enrolment(heavy, heavy).model_copy(update={"meta_address": "another"})],
        [enrolment(heavy, heavy).model_copy(update={"signature": None})],
        [enrolment(heavy, heavy), enrolment(light, heavy)],
    ):
        with pytest.raises(FederationError, match="did not enrol with a site's key"):
            site_weights(RUN_ID, weights, forged)


@pytest.mark.slow
def test_sites_and_a_helper_train_the_models_of_one_process_though_each_party_is_killed(ganache_url):
    helper, rpc, port = new_helper("helper", "--weights", "2,1,1"), ("--rpc", ganache_url), free_port()
    settings = "--rounds", 2, "--weights", "2,1,1", "--no-claim", "--json"
    # Without screening, no node spends its time on deriving the reference change.
    settings += "--set", "round_examples=2048", "--set", "screening=false"
    parties = "--helper", helper.access, "--set-up-only", "--sites", *KEYS
    assert isletguard("federate", "--out", "run", *rpc, *settings, *parties).status == 0
    commands = {"provider": ("federate", "--resume", "--out", "run", *rpc, "--port", port, "--json")}
    commands["helper"] = "helper", "start", "helper"
    for name in SITES:
        shutil.copytree("run/public", Path(name, "public"))
        link = "--link", f"127.0.0.1:{port}", "--helper", helper.public_keys
        commands[name] = "node", "start", name, *link, *rpc
    processes = {}

    def start(name):
        with Path(f"{name}.out").open("w") as out, Path(f"{name}.log").open("w") as log:
            arguments = [sys.executable, "-m", "isletguard", *map(str, commands[name])]
            processes[name] = subprocess.Popen(arguments, stdout=out, stderr=log)

    def kill(name):
        family = descendants(processes[name].pid)
        processes[name].kill()
        processes[name].wait()
        wait_until(lambda: not family & living().keys())

    def wait_for(name, text):
        def has_logged():
            assert processes["provider"].poll() is None, Path("provider.log").read_text()
            return text in Path(f"{name}.log").read_text()

        wait_until(has_logged)

    try:
        for name in commands:
            start(name)
        wait_for("helper", "Signed estimator round 1")
        kill("helper")
        wait_for("provider", "Waiting up to")
        start("helper")
        wait_for("helper", "Signed classifier round 0")
        for name in ("provider", SITES[0]):
            kill(name)
            start(name)
        assert processes["provider"].wait(900) == 0, Path("provider.log").read_text()
    finally:
        for name in processes:
            kill(name)

    summary = json.loads(Path("provider.out").read_text())
    alone = isletguard("run", "--out", "alone", *settings, "--sites", *RECORDS).json()
    assert hashes(summary) == hashes(alone)
    assert (summary["people"], summary["helper"]) == (
        4,
        json.loads(helper.public_keys.read_text())["address"],
    )
    passed_audit("run", *rpc, "--helper", "helper")
    said = Path(f"{SITES[1]}.log").read_text()
    assert f"The finished detector is in {SITES[1]}/detector" in said
    assert "Connecting again" in said
    assert "401 Unauthorized" not in said
    assert isletguard("detect", f"{SITES[0]}/detector", "2.csv", "--out", "scores.csv").status == 0
    token = HelperAccess.read(helper.access).token.hex().encode()
    holders = {str(path) for path in Path().rglob("*") if path.is_file() and token in path.read_bytes()}
    assert holders == {"helper/access.json", "run/provider/link/helper-access.json"}
