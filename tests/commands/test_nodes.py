"""The commands against nodes by RPC: real ones, and one that a test makes misbehave."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from eth_account import Account

from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from tests.commands.folders import change_byte, failures, passed_audit, public_part, summary_of
from tests.commands.invoke import ROOT, SMALL, isletguard, python
from tests.ledger.fake_node import HANG_UP, error, fake_node

MAIN = ("-c", "from isletguard.cli import main; main()")
QUICK = "rewards.claim_window_s = 0\n"
TOKEN = "5ecre7t0ken12345"


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("small.toml").write_text(SMALL + QUICK)


@pytest.fixture
def node():
    with fake_node() as served:
        yield served


@pytest.fixture
def account(monkeypatch):
    own = new_account()
    monkeypatch.setenv("ISLETGUARD_PRIVATE_KEY", own.key.hex())
    return own


def run(out, *arguments):
    return isletguard("run", "--config", "small.toml", "--rounds", 1, "--out", out, "--json", *arguments)


def all_written():
    return b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_runs_share_a_deployment_and_an_outsider_audits_them(rpc_url, kubo, tmp_path):
    rpc = ("--rpc", rpc_url)
    deployed = python(ROOT / "scripts/deploy_contracts.py", *rpc, "--json").json()
    assert isletguard("deploy", *rpc, "--json").json() == deployed | {"reused": True}
    results = [run("first", *rpc, "--ipfs", kubo.url), run("second", *rpc, "--no-claim")]
    for result in results:
        assert "Reusing the deployment" in result.err
        assert result.json()["ledger"]["contracts"] == deployed["contracts"]
    first, second = ({each["hash"] for each in result.json()["transactions"]} for result in results)
    assert (len(first), len(second), first & second) == (5 + 2 + 1 + 1, 5 + 2 + 1, set())
    pinned = kubo.run("pin", "ls").decode()
    assert all(path.name in pinned for path in Path("first/public/store").iterdir())

    handed = public_part(Path("second"), tmp_path)
    later = Path(shutil.move("second", "elsewhere"))
    assert isletguard("wallet", "claim", later, *rpc, "--window", 0, "--json").json()["claimed"] == 16
    assert summary_of(later)["rewards"]["unclaimed_wei"] == "0"
    assert "1 transaction of the run came later" in passed_audit(handed, *rpc)["limits"][-1]

    assert isletguard("members", "add", later, *rpc).status == 0
    report = (
        "--wallet",
        later / "devices/device-0003/wallet.json",
        "--kind",
        "pump",
        "--description",
        "leak",
    )
    assert isletguard("incident", "file", *report, *rpc, "--out", "report.json").status == 0
    assert isletguard("relay", "report.json", *rpc, "--window", 0, "--json").json()["sent"] == 1
    assert "leak" in isletguard("incident", "decrypt", "first", *rpc).out
    assert isletguard("incident", "reward", "--fill", *rpc, "--json").json()["answered"] == 1

    passed_audit(later, *rpc)
    assert "--rpc" in isletguard("audit", "first").refusal()
    change_byte(Path("first", summary_of(Path("first"))["rounds"][0]["model_file"]), 0)
    assert [(each["tier"], each["round"]) for each in failures("first", *rpc)] == [("estimator", 1)]


def test_a_node_that_is_down_or_restarted_is_named(own_node):
    rpc = ("--rpc", own_node.url)
    old = isletguard("deploy", *rpc, "--json").json()
    own_node.stop()
    assert "is down" in isletguard("members", "list", *rpc).err
    own_node.start()
    for result in (isletguard("members", "list", *rpc), run("run", *rpc, "--deployment", old["folder"])):
        assert result.status == 1
        assert "restarted with an empty chain" in result.err
    assert not Path("run").exists()
    again = isletguard("deploy", *rpc, "--json")
    assert "restarted with an empty chain" in again.err
    assert again.json()["folder"] != old["folder"]
    assert isletguard("members", "list", *rpc).status == 0


@pytest.mark.slow
def test_processes_take_turns_at_one_account(node):
    rpc = ("--rpc", node.url)
    home = Path(isletguard("deploy", *rpc, "--json").json()["folder"])
    keys = [
        isletguard("wallet", "new", "--out", f"{n}.json", "--json").json()["member_key"] for n in range(9)
    ]
    assert isletguard("members", "add", "--key", keys.pop(), *rpc).status == 0

    def add(name, own):
        shutil.copytree(home / "public", Path(name, "public"))
        return python(*MAIN, "members", "add", name, *(f"--key={key}" for key in own), *rpc)

    with ThreadPoolExecutor() as threads:
        assert [(each.status, each.err) for each in threads.map(add, "ab", (keys[:4], keys[4:]))] == [
            (0, "")
        ] * 2
    assert len(isletguard("members", "list", *rpc, "--json").json()["members"]) == 9


@pytest.mark.slow
def test_a_users_key_pays_for_a_run_within_its_budget_and_no_secret_is_kept(node, account):
    rpc = ("--rpc", f"{node.url}/v3/{TOKEN}")
    chain = Chain.connect(node.url)
    chain.give(account.address, 10**17)
    donor = Chain.connect(node.url)
    assert donor.is_development
    node.turn_public()
    assert "more than the --budget" in run("run", *rpc, "--budget", "0.5").refusal()
    assert "has only 0.1 ether" in run("run", *rpc, "--budget", "2").refusal()
    assert not Path("run").exists()

    donor.give(account.address, 2 * 10**18)
    before_wei, result = chain.balance_wei(account.address), run("run", *rpc, "--budget", "2")
    summary = result.json()
    assert (summary["ledger"]["provider"], summary["rewards"]["unclaimed_wei"]) == (account.address, "0")
    gas_wei = sum(each["gas_used"] * int(each["gas_price_wei"]) for each in summary["transactions"])
    assert before_wei - chain.balance_wei(account.address) == gas_wei + int(summary["rewards"]["paid_wei"])
    everything = all_written() + (result.out + result.err + json.dumps(passed_audit("run", *rpc))).encode()
    assert TOKEN.encode() not in everything
    assert account.key.hex().encode() not in everything


def test_a_node_that_limits_log_queries_is_asked_in_parts_or_named(node):
    rpc = ("--rpc", node.url)
    key = isletguard("wallet", "new", "--out", "wallet.json", "--json").json()["member_key"]
    assert isletguard("deploy", *rpc).status == isletguard("members", "add", "--key", key, *rpc).status == 0
    node.faults["eth_getLogs"] = lambda query: (
        node.honest("eth_getLogs", query)
        if query["fromBlock"] == query["toBlock"]
        else error("range too large")
    )
    assert key in isletguard("members", "list", *rpc).out
    node.faults["eth_getLogs"] = lambda _: error("range too large")
    assert "limits log queries" in isletguard("members", "list", *rpc).err


def test_a_key_needs_a_budget_even_where_the_node_claims_to_be_for_development(node, account):
    assert "needs --budget" in isletguard("deploy", "--rpc", node.url).refusal()
    for budget in ("0", "nan", "-1", "much", "1e999"):
        assert "above zero" in isletguard("deploy", "--rpc", node.url, "--budget", budget).refusal()
    assert "more than the --budget" in isletguard("deploy", "--rpc", node.url, "--budget", "0.001").refusal()
    assert Chain.connect(node.url).block_number() == 0
    assert not Path("deployments").exists()


def test_a_public_chain_needs_a_key(node):
    node.turn_public()
    assert "not a development chain" in run("run", "--rpc", node.url).refusal()


def test_a_keystore_deploys_and_no_other_key_is_the_provider(node, monkeypatch):
    own = new_account()
    Path("key.json").write_text(json.dumps(Account.encrypt(own.key, "right", kdf="pbkdf2", iterations=2)))
    rpc, key = ("--rpc", node.url), ("--keystore", "key.json", "--budget", "1")
    monkeypatch.setenv("ISLETGUARD_PASSWORD", "wrong")
    assert "password is wrong" in isletguard("deploy", *rpc, *key).refusal()
    monkeypatch.setenv("ISLETGUARD_PASSWORD", "right")
    assert isletguard("deploy", *rpc, *key, "--json").json()["provider"] == own.address
    assert "does not hold the key" in run("run", *rpc).refusal()
    monkeypatch.setenv("ISLETGUARD_PRIVATE_KEY", new_account().key.hex())
    assert f"the provider is {own.address}" in isletguard("wallet", "refund", *rpc, "--budget", "1").refusal()


def test_an_interrupted_deployment_is_taken_up_and_not_repeated(node):
    def mine_and_hang_up(raw):
        node.honest("eth_sendRawTransaction", raw)
        return HANG_UP

    node.faults["eth_sendRawTransaction"] = mine_and_hang_up
    assert isletguard("deploy", "--rpc", node.url).status == 1
    node.faults.clear()
    provider = isletguard("deploy", "--rpc", node.url, "--json").json()["provider"]
    assert Chain.connect(node.url).nonce(provider) == 3


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--rpc", "--ipfs"])
def test_a_bad_or_dead_address_fails_before_tensorflow_and_leaves_no_folder(option, no_server_url):
    assert TOKEN not in run("run", option, f"ftp://{TOKEN}@127.0.0.1").refusal()
    done = python("-X", "importtime", *MAIN, "run", "--out", "run", option, no_server_url)
    assert done.status == 1
    assert "is down or cannot be reached" in done.err
    assert "tensorflow" not in done.err
    assert not Path("run").exists()


def test_a_node_that_quotes_the_token_is_not_quoted(node):
    node.faults["eth_chainId"] = lambda: error(f"unknown key {TOKEN}\x1b[2J")
    result = isletguard("deploy", "--rpc", f"{node.url}/?key={TOKEN}")
    assert "unknown key" in result.err
    assert TOKEN not in result.err
    assert "\x1b" not in result.err
