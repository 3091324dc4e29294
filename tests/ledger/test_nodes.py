"""Nodes that fail, and retries that must not act twice."""

import traceback

import pytest

from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import deploy
from isletguard.ledger.chain.sender import Call, Sender
from isletguard.ledger.errors import LedgerError, PendingError, RevertError
from isletguard.ledger.registry import Record, Registry
from isletguard.ledger.rewards.notes import RewardTerms
from tests.ledger.fake_node import HANG_UP, error, fake_node, serve
from tests.ledger.world import World, new_address, new_wallet, refused, rpc

SEND = "eth_sendRawTransaction"


@pytest.fixture
def node():
    with fake_node() as node:
        yield node


def transfer(to, value_wei=5, name=b""):
    return Call("transfer", to, b"", 21_000, value_wei, intent=name)


def record_of(world, round=1):
    return Record(world.run_id, "estimator", round, b"m" * 32)


def test_a_node_that_is_down_is_named_without_the_secrets_in_its_address(no_server_url):
    url = no_server_url.replace("//", "//user:hunter2@") + "/v3/apitoken"
    with pytest.raises(LedgerError, match=f"{no_server_url} is down") as caught:
        Chain.connect(url)
    told = "".join(traceback.format_exception(caught.value))
    assert "hunter2" not in told and "apitoken" not in told


@pytest.mark.parametrize(
    "url", ["", "127.0.0.1:7545", "ws://127.0.0.1:1", "http://", "http://127.0.0.1:port"]
)
def test_a_bad_address_shows_a_good_one(url):
    with pytest.raises(LedgerError, match="looks like http"):
        Chain.connect(url)


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((200, b"<html>"), "JSON-RPC"),
        ((200, b"{}"), "JSON-RPC"),
        ((200, b"[1]"), "JSON-RPC"),
        ((200, b"\xff"), "JSON-RPC"),
        ((401, b""), "HTTP 401"),
    ],
)
def test_a_server_that_is_no_node(response, cause):
    with serve(lambda *_: response) as url, pytest.raises(LedgerError, match=cause):
        Chain.connect(url)


@pytest.mark.parametrize("arrives", [True, False])
def test_a_connection_lost_while_funding_pays_once(node, tmp_path, arrives):
    world = World(tmp_path, node.url)
    notes, payees = {"a": 4}, {"a": new_wallet().meta_address}
    node.faults[SEND] = lambda raw: (arrives and node.honest(SEND, raw), HANG_UP)[1]
    with pytest.raises(LedgerError, match="down"):
        world.pools.reward(world.provider, world.run_id, notes, payees, RewardTerms(4))
    node.faults.clear()
    restarted = Sender(world.chain, world.provider_account, tmp_path / "provider")
    funding = world.pools.reward(restarted, world.run_id, notes, payees, RewardTerms(4))
    assert world.pools.balance_wei() == 4 * RewardTerms().note_wei
    assert restarted.receipts() == [*world.deploy_receipts, *funding.receipts]


def test_the_transaction_is_on_disk_before_it_is_sent(node, tmp_path):
    seen = []

    def look(raw):
        seen.append(any(raw[2:] in path.read_text() for path in tmp_path.glob("*.json")))
        return node.honest(SEND, raw)

    node.faults[SEND] = look
    Sender(Chain.connect(node.url), new_account(), tmp_path).send(transfer(new_address()))
    assert seen == [True]


def test_a_lost_transaction_whose_nonce_was_taken_is_signed_again(node, tmp_path):
    chain, payee = Chain.connect(node.url), new_address()
    sender = Sender(chain, new_account(), tmp_path)
    node.faults[SEND] = lambda _: HANG_UP
    with pytest.raises(LedgerError):
        sender.send(transfer(payee))
    node.faults.clear()
    sender.send(transfer(new_address()))
    assert sender.send(transfer(payee)) == sender.send(transfer(payee))
    assert chain.balance_wei(payee) == 5


def test_a_stuck_transaction_is_outbid_under_its_own_nonce(node, tmp_path):
    chain, payee, held = Chain.connect(node.url), new_address(), []
    chain.timeout_s = 0
    sender = Sender(chain, new_account(), tmp_path)
    node.faults[SEND] = lambda raw: held.append(raw) or {"result": "0x" + "00" * 32}
    with pytest.raises(PendingError, match="pending"):
        sender.send(transfer(payee))
    node.faults = {"eth_gasPrice": lambda: {"result": hex(50 * 10**9)}}
    assert sender.send(transfer(payee)).gas_price_wei == 50 * 10**9
    assert "nonce" in node.honest(SEND, held[0])["error"]["message"]
    assert chain.balance_wei(payee) == 5


def test_a_revert_after_the_dry_run_is_reported(node, tmp_path, monkeypatch):
    world = World(tmp_path, node.url)
    world.registry.record(world.provider, record_of(world))
    again = world.new_sender(world.provider_account)
    node.faults["eth_call"] = lambda *_: {"result": "0x"}
    with monkeypatch.context() as patch, pytest.raises(RevertError, match=r"mined as 0x\w+ but reverted"):
        # Unlike the embedded chain behind it, a node mines what reverts.
        patch.setattr("isletguard.ledger.chain.embedded._require_success", lambda _: None)
        world.registry.record(again, record_of(world))
    node.faults.clear()
    with refused("AlreadyRecorded"):
        world.registry.record(again, record_of(world))
    assert again.receipts() == []


def test_logs_come_whole_from_a_node_that_limits_their_range(node, tmp_path):
    world = World(tmp_path, node.url)
    records = [record_of(world, round) for round in range(7)]
    for record in records:
        world.registry.record(world.provider, record)

    def limited(query):
        too_wide = int(query["toBlock"], 16) - int(query["fromBlock"], 16) >= 3
        return error("exceed maximum block range: 3") if too_wide else node.honest("eth_getLogs", query)

    node.faults["eth_getLogs"] = limited
    assert [mined.record for mined in world.registry.records(world.run_id)] == records
    for message, cause in (
        ("limit exceeded", "limits log queries"),
        ("pruned history", "refused.*pruned history"),
    ):
        node.faults["eth_getLogs"] = lambda _, message=message: error(message)
        with pytest.raises(LedgerError, match=cause):
            world.registry.records(world.run_id)


def test_a_public_chain_needs_a_budget_and_keeps_to_it(node, tmp_path):
    account, payee = new_account(), new_address()
    development = Chain.connect(node.url)
    assert development.is_development
    node.turn_public()
    chain = Chain.connect(node.url)
    with pytest.raises(LedgerError, match="Confirm a budget"):
        Sender(chain, account, tmp_path)
    with pytest.raises(LedgerError, match="gives no ether"):
        chain.give(account.address, 1)
    each_wei = 21_000 * chain.gas_price_wei() + 5
    with pytest.raises(LedgerError, match=f"{account.address} lacks"):
        Sender(chain, account, tmp_path, 2 * each_wei).send(transfer(payee))

    development.give(account.address, 10**18)
    Sender(chain, account, tmp_path, each_wei).send(transfer(payee, name=b"first"))
    with pytest.raises(LedgerError, match="larger budget"):
        Sender(chain, account, tmp_path, 2 * each_wei - 1).send(transfer(payee, name=b"second"))
    Sender(chain, account, tmp_path, 2 * each_wei).send(transfer(payee, name=b"second"))
    assert chain.balance_wei(payee) == 10


def test_a_new_budget_is_not_spent_on_what_was_paid_before(tmp_path):
    chain, account, payee = Chain.embedded(), new_account(), new_address()
    each_wei = 21_000 * chain.gas_price_wei() + 5
    first = Sender(chain, account, tmp_path, each_wei).send(transfer(payee, name=b"first"))
    resumed = Sender(chain, account, tmp_path, each_wei)
    resumed.forget_spending()
    assert resumed.send(transfer(payee, name=b"first")) == first
    resumed.send(transfer(payee, name=b"second"))
    with pytest.raises(LedgerError, match="larger budget"):
        resumed.send(transfer(payee, name=b"third"))
    assert chain.balance_wei(payee) == 10


def test_a_real_node_that_holds_a_transaction_and_then_restarts(own_node, tmp_path):
    world = World(tmp_path, own_node.url)
    pause, resume = {
        "ganache": (["miner_stop"], ["miner_start"]),
        "anvil": (["evm_setAutomine", False], ["evm_mine"]),
    }[own_node.kind]
    rpc(own_node.url, *pause)
    world.chain.timeout_s = 0
    for _ in range(2):
        with pytest.raises(PendingError, match="pending"):
            world.registry.record(world.provider, record_of(world))
    world.chain.timeout_s = 60
    rpc(own_node.url, *resume)
    receipt = world.registry.record(world.provider, record_of(world))
    assert [mined.transaction for mined in world.registry.records(world.run_id)] == [receipt.hash]
    assert world.chain.nonce(world.provider.address) == len(world.deploy_receipts) + 1

    own_node.stop()
    with pytest.raises(LedgerError, match="is down"):
        world.registry.holds(record_of(world))
    own_node.start()
    with pytest.raises(LedgerError, match="restarted without its data"):
        world.registry.record(world.provider, record_of(world, 2))
    assert world.deployment.foreign_code(world.chain) == list(world.deployment.contracts)

    # Deploying again, with the old key and journal, starts afresh.
    deployment, _ = deploy(world.provider)
    registry = Registry(world.chain, deployment)
    registry.record(world.provider, record_of(world))
    assert registry.holds(record_of(world))
