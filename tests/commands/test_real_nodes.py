"""The commands on nodes that forget, fail or limit requests, and the audit without a node."""

import json
import os
import shutil
import ssl
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from pathlib import Path
from threading import Thread

import httpx
import pytest
import requests

from isletguard.core.process import configure_process
from isletguard.distributed.credentials import certify, tls_names
from isletguard.distributed.folders import LinkFolder
from isletguard.distributed.link_clock import clock_fault
from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.embedded import EmbeddedProvider
from isletguard.ledger.errors import NodeError
from isletguard.onchain import deployments
from isletguard.run.folder import RunFolder
from tests.commands.folders import change_json, failures, moved, passed_audit, public_part, summary_of
from tests.commands.invoke import isletguard, small_run
from tests.conftest import Node
from tests.ledger.fake_node import error, fake_node, serve

QUICK = "rewards.claim_window_s = 0\n"


@pytest.fixture
def run(unclaimed_run, tmp_path):
    """A run whose chain a node serves."""
    folder = moved(unclaimed_run, tmp_path)
    shutil.move(folder / "public/chain.jsonl", tmp_path / "chain.jsonl")
    change_json(folder / "summary.json", lambda summary: summary["ledger"].update(embedded=False))
    return folder


@pytest.fixture
def node(run, tmp_path):
    with fake_node() as node:
        node.provider = EmbeddedProvider(tmp_path / "chain.jsonl")
        yield node


def not_made(run, *arguments):
    result = isletguard("audit", run, "--json", *arguments)
    verdict = json.loads(result.out)
    assert (result.status, verdict["ok"], verdict["verdict"]) == (3, False, "incomplete")
    return {each["name"]: each["meaning"] for each in verdict["checks"] if each["result"] == "not made"}


@pytest.mark.slow
def test_an_old_geth_fails_no_claim_and_no_audit_and_hides_no_lie(run, node):
    rpc = ("--rpc", node.url)
    node.unindex()
    assert isletguard("wallet", "claim", run, *rpc, "--window", 0, "--json").json()["claimed"] == 16
    assert summary_of(run)["rewards"]["pools"][0]["claimed"] == 16
    node.unindex()
    assert {each["result"] for each in passed_audit(run, *rpc)["checks"]} == {"passed"}
    change_json(run / "summary.json", lambda summary: summary["transactions"][5].update(gas_used=1))
    assert [each["check"] for each in failures(run, *rpc)] == ["summary"]
    change_json(run / "public/deployment.json", lambda each: each.update(first_block=each["first_block"] + 1))
    assert failures(run, *rpc)[0]["check"] == "code"


def test_a_node_without_old_blocks_costs_no_claim_and_leaves_checks_unmade(run, node):
    rpc, method = ("--rpc", node.url), "eth_getBlockByNumber"
    node.unindex()
    node.faults[method] = lambda tag, whole: {"result": None} if whole else node.honest(method, tag, whole)
    unmade = not_made(run, *rpc)
    assert unmade.keys() == {"code", "summary"} and "no longer has" in unmade["summary"]
    with pytest.raises(NodeError, match="no longer has"):
        deployments.load_on(Chain.connect(node.url), RunFolder(run))  # as a device does before it trains
    claimed = isletguard("wallet", "claim", run, *rpc, "--window", 0, "--json")
    assert claimed.json()["claimed"] == 16 and "not brought up to date" in claimed.err
    change_json(run / "summary.json", lambda summary: summary["rounds"][0].update(model_sha256="00" * 32))
    assert [each["check"] for each in failures(run, *rpc)] == ["models"]


@pytest.mark.parametrize(
    ("method", "answer", "check"),
    [
        ("eth_getLogs", error("pruned history unavailable", 4444), "rounds"),
        ("eth_call", error("missing trie node", -32000, data={}), "funds"),
        ("eth_blockNumber", {"result": "0x1"}, "chain"),
    ],
)
def test_a_failing_node_leaves_the_audit_incomplete(run, node, tmp_path, method, answer, check):
    node.turn_public()
    node.faults[method] = lambda *_: answer
    assert "The node at" in not_made(run, "--rpc", node.url, "--export", tmp_path / "e.json")[check]
    assert not (tmp_path / "e.json").exists()


@pytest.mark.slow
def test_an_outsider_audits_exported_evidence_without_a_node(run, node, tmp_path):
    file, rpc = tmp_path / "evidence.json", ("--rpc", f"{node.url}/v3/5ecre7t0ken")
    assert isletguard("wallet", "claim", run, *rpc, "--window", 0).status == 0
    node.limit_logs(3, error("range too large"))
    assert not passed_audit(run, *rpc, "--export", file)["offline"]
    assert "already exists" in isletguard("audit", run, *rpc, "--export", file).refusal()
    assert "drop --rpc" in isletguard("audit", run, *rpc, "--evidence", file).refusal()
    assert "5ecre7t0ken" not in file.read_text()

    node.asked.clear()
    handed = public_part(run, tmp_path)
    verdict = passed_audit(handed, "--evidence", file)
    assert [each["name"] for each in verdict["checks"] if each["result"] != "passed"] == ["evidence", "pay"]
    assert "word of whoever exported it" in verdict["limits"][1] and not node.asked
    believed = {each["name"] for each in verdict["checks"] if "exporter's word" in each["meaning"]}
    assert verdict["offline"] and {"code", "funds"} <= believed and "authorship" not in believed
    assert "exporter's word" in isletguard("audit", handed, "--evidence", file).out.splitlines()[-1]

    # Someone without the provider's key changes a round's root, in its log and its transaction alike.
    sent = Chain.connect(node.url).transaction(summary_of(run)["rounds"][0]["tx"])
    file.write_text(file.read_text().replace(sent.data[-32:].hex(), "ab" * 32))
    assert [(each["check"], each["round"]) for each in failures(handed, "--evidence", file)] == [
        ("authorship", 1)
    ]
    change_json(file, lambda each: each.update(answers=each["answers"][:1]))
    assert "holds no answer" in not_made(handed, "--evidence", file)["chain"]
    file.write_text("[" * 10_000)
    assert "damaged" in isletguard("audit", handed, "--evidence", file).refusal()


@pytest.mark.parametrize("kind", ["anvil"])
def test_a_run_on_berlin_without_web3_methods_behind_rate_and_range_limits(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ISLETGUARD_PRIVATE_KEY", (account := new_account()).key.hex())
    with Node(kind, "--hardfork", "berlin", "--block-time", "0.2") as anvil, fake_node(anvil.url) as node:
        node.honest("anvil_setBalance", account.address, hex(10**19))
        node.faults["web3_clientVersion"] = lambda: error("Method not enabled", -32604)
        node.limit_logs(
            100, error("You can make eth_getLogs requests with up to a 100 block range.", status=400)
        )
        answer, busy = node.answer, error("Too Many Requests", status=429)
        node.answer = lambda *request: (
            answer(*request) if len(node.asked) % 50 != 49 else node.asked.append("") or busy
        )
        summary = small_run(Path("run"), "--rounds", 1, "--rpc", node.url, "--budget", 5, settings=QUICK)
        assert summary["rewards"]["unclaimed_wei"] == "0"
        blocks = [each["block"] for each in summary["transactions"]]
        assert min(b - a for a, b in pairwise(blocks)) >= 3
        passed_audit("run", "--rpc", node.url, "--export", "evidence.json")
    passed_audit("run", "--evidence", "evidence.json")


@pytest.mark.parametrize("kind", ["ganache"])
def test_ganache_as_documented_outlives_a_restart(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key = isletguard("wallet", "new", "--out", "wallet.json", "--json").json()["member_key"]
    node = Node(kind, "--database.dbPath", str(tmp_path / "ganache"), "--wallet.deterministic")
    with node:
        first = isletguard("deploy", "--rpc", node.url, "--json").json()
    with node:
        assert isletguard("deploy", "--rpc", node.url, "--json").json() == first | {"reused": True}
        assert isletguard("members", "add", "--key", key, "--rpc", node.url).status == 0
        Chain.connect(node.url).give(new_account().address, 10**18)


def test_loopback_is_reached_past_a_proxy(monkeypatch):
    with serve(lambda *_: (403, b"")) as proxy, serve(lambda *_: (200, b"")) as url:
        others = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        monkeypatch.setattr(os, "environ", others | {"HTTP_PROXY": proxy, "NO_PROXY": "intranet"})
        assert httpx.post(url).status_code == 403
        configure_process()
        assert httpx.post(url).status_code == requests.post(url, timeout=60).status_code == 200
        assert os.environ["NO_PROXY"].startswith("intranet,")


@pytest.mark.parametrize(("ahead_s", "told"), [(60, "ahead of"), (-600, "behind"), (-200, None)])
def test_a_clock_that_flower_turns_away_is_named(tmp_path, ahead_s, told):
    class Link(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response_only(404)
            self.send_header("Date", formatdate(time.time() - ahead_s, usegmt=True))
            self.end_headers()

    certify(link := LinkFolder(RunFolder(tmp_path)), tls_names([], "link_name"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(link.certificate, link.key)
    with HTTPServer(("127.0.0.1", 0), Link) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.handle_request, daemon=True).start()
        fault = clock_fault(f"127.0.0.1:{server.server_port}", link.authority)
    assert f"s {told} the SuperLink's" in fault if told else fault is None
