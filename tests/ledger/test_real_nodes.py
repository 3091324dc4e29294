"""What geth, Besu, Nethermind and hosted nodes answer, from a node or a proxy on loopback."""

import json

import pytest

from isletguard.ledger.chain import confirmations, rpc
from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import deploy, new_run_id
from isletguard.ledger.chain.fees import Fees
from isletguard.ledger.chain.sender import Call, Sender
from isletguard.ledger.errors import LedgerError, NodeError, PendingError, RevertError
from isletguard.ledger.registry import Record, Registry
from tests.conftest import Node
from tests.ledger.fake_node import HANG_UP, error, fake_node
from tests.ledger.world import new_address

GWEI, ETHER = 10**9, 10**18
RECEIPT = "eth_getTransactionReceipt"
SELECTOR = bytes.fromhex("12345678")


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(rpc, "_FIRST_PAUSE_S", 0.001)


@pytest.fixture
def node():
    with fake_node() as node:
        yield node


@pytest.fixture(params=["anvil"])
def geth():
    """anvil, which says that it is geth."""
    with Node("anvil") as anvil, fake_node(anvil.url) as node:
        node.turn_public()
        yield node


def funded_sender(node, journal, confirmations=1, budget_wei=ETHER):
    account, said = new_account(), []
    donor = node.honest("eth_accounts")["result"][0]
    gift = {"from": donor, "to": account.address, "value": hex(2 * ETHER), "gas": hex(21_000)}
    assert "result" in node.honest("eth_sendTransaction", gift)

    def start(confirmations=confirmations):
        chain = Chain.connect(node.url, confirmations=confirmations)
        sender = Sender(chain, account, journal, budget_wei, remark=said.append)
        sender.said, sender.restart = said, start
        return sender

    return start()


def transfer(to, name=b""):
    return Call("transfer", to, b"", 21_000, 5, intent=name)


def mine_while_polled(node, before_block=lambda number: None):
    """Make a block each time that the head is asked for."""

    def head():
        before_block(int(node.honest("eth_blockNumber")["result"], 16) + 1)
        node.honest("evm_mine")
        return node.honest("eth_blockNumber")

    node.faults["eth_blockNumber"] = head


def test_besu_without_web3_methods_takes_transactions_and_is_final_at_once(node, tmp_path, monkeypatch):
    node.turn_besu()
    node.amend(RECEIPT, effectiveGasPrice=None)
    monkeypatch.setattr(confirmations, "_LEAST_IDLE_S", 1000)
    sender = funded_sender(node, tmp_path, confirmations=None)
    sender.chain.timeout_s = 0
    assert not sender.chain.is_development
    assert sender.send(transfer(new_address())).gas_price_wei == 25 * GWEI


@pytest.mark.parametrize(
    "answer",
    [
        error("Too Many Requests", status=429, data={"rate": {"backoff_seconds": 0.01}}),
        error("Your app has exceeded its compute units per second capacity", 429),
        error("block range extends beyond current head block", -32602),
        error("Bad Gateway", status=502),
        HANG_UP,
    ],
)
def test_a_query_that_is_put_off_is_repeated_and_not_split(node, answer):
    chain, ranges = Chain.connect(node.url), []
    for _ in range(3):
        node.provider.skip(1)
    node.fail("eth_getLogs", answer, times=2)
    failing = node.faults["eth_getLogs"]
    node.faults["eth_getLogs"] = lambda query: ranges.append(query["toBlock"]) or failing(query)
    assert chain.logs(new_address(), [], 0) == []
    assert ranges == ["0x3"] * 3


def test_the_pause_that_a_node_asks_for_is_kept_or_named(node, monkeypatch):
    chain, pauses = Chain.connect(node.url), []
    monkeypatch.setattr(rpc.time, "sleep", pauses.append)
    node.fail("eth_blockNumber", error("Too Many Requests", status=429, data={"backoff_seconds": 30}))
    assert (chain.block_number(), pauses) == (0, [30])
    node.fail("web3_clientVersion", error("Too Many Requests", status=429, data={"backoff_seconds": 3600}))
    with pytest.raises(NodeError, match="keeps putting off web3_clientVersion"):
        assert chain.is_development
    assert chain.is_development


@pytest.mark.parametrize(
    "answer",
    [
        error("You can make eth_getLogs requests with up to a 500 block range.", -32600, 400),
        error("request timed out"),
    ],
)
def test_a_range_that_is_too_wide_is_split_and_remembered(node, tmp_path, answer):
    sender = funded_sender(node, tmp_path)
    registry, run_id = Registry(sender.chain, deploy(sender)[0]), new_run_id()
    sent = [registry.record(sender, Record(run_id, "estimator", n, b"m" * 32)).hash for n in range(5)]
    node.limit_logs(2, answer)
    assert [each.transaction for each in registry.records(run_id)] == sent
    node.asked.clear()
    registry.records(run_id)
    assert node.asked.count("eth_getLogs") == 4


def test_a_geth_that_is_indexing_takes_transactions(node, tmp_path):
    for method in (RECEIPT, "eth_getTransactionByHash"):
        node.faults[method] = lambda sent, method=method: (
            answer
            if (answer := node.honest(method, sent))["result"]
            else error(
                "transaction indexing is in progress", -32000, data="transaction indexing is in progress"
            )
        )
    assert funded_sender(node, tmp_path).send(transfer(new_address())).gas_used == 21_000


@pytest.mark.parametrize(
    ("answer", "data"),
    [
        (error("execution reverted", 3, data="0x12345678"), SELECTOR),
        (error("VM execution error", -32015, data="Reverted 0x12345678"), SELECTOR),
        (error("VM Exception: revert", -32000, data={"result": "0x12345678"}), SELECTOR),
        (error("VM execution error", -32015, data="revert"), b""),
        (error("Execution reverted", -32000), b""),
        (error("Internal error", -32603, data="System.NullReferenceException: at Revert()"), None),
        (error("Internal error", -32603, data={"originalError": {}}), None),
        (error("missing trie node", -32000, data=None), None),
    ],
)
def test_a_revert_is_told_from_a_failure_of_the_node(node, answer, data):
    node.faults["eth_call"] = lambda *_: answer
    with pytest.raises(NodeError if data is None else RevertError) as caught:
        Chain.connect(node.url).call(new_address(), b"", gas=50_000)
    assert getattr(caught.value, "data", None) == data


def test_an_estimate_raises_the_gas_limit_within_the_budget_and_a_bound(node, tmp_path):
    sender = funded_sender(node, tmp_path, budget_wei=400_000 * 20 * GWEI)

    def send(estimate, gas=70_000):
        node.faults["eth_estimateGas"] = lambda *_: {"result": hex(estimate)}
        receipt = sender.send(Call("call", new_address(), b"data", gas))
        return int(sender.chain.transaction(receipt.hash).fields["gas"], 16)

    assert (send(30_000), send(129_625)) == (70_000, 145_828)
    with pytest.raises(LedgerError, match="larger budget"):
        send(400_000)
    with pytest.raises(LedgerError, match="estimates 600,000 gas"):
        send(600_000)
    node.asked.clear()
    with pytest.raises(LedgerError, match="larger budget"):
        send(30_000, gas=500_000)
    assert not {"eth_estimateGas", "eth_call"} & set(node.asked)


def test_the_fee_for_the_first_layer_counts_against_the_budget(node, tmp_path):
    node.amend(RECEIPT, l1Fee=hex(ETHER))
    sender = funded_sender(node, tmp_path)
    sender.send(transfer(new_address()))
    with pytest.raises(LedgerError, match="larger budget"):
        sender.send(transfer(new_address()))


def test_an_unindexed_transaction_is_not_sent_again(node, tmp_path):
    sender, payee = funded_sender(node, tmp_path), new_address()
    first = sender.send(transfer(payee))
    node.unindex()
    assert sender.restart().send(transfer(payee)) == first
    assert sender.chain.balance_wei(payee) == 5


def test_a_replacement_outbids_both_parts_of_a_fee():
    assert Fees(100, 1).outbidding(Fees(80, 16)) == Fees(100, 19)
    assert Fees(100, 1).outbidding(Fees(96)) == Fees(109, 109)


def test_a_chain_that_mines_on_demand_is_waited_for_once_unless_blocks_are_asked_for(
    node, tmp_path, monkeypatch
):
    node.turn_public()
    monkeypatch.setattr(confirmations, "_LEAST_IDLE_S", 0.2)
    monkeypatch.setattr(confirmations, "_MOST_IDLE_S", 0.2)
    sender = funded_sender(node, tmp_path, confirmations=None)
    sender.send(transfer(new_address()))
    sender.chain.timeout_s = 0
    sender.send(transfer(new_address()))
    sender.chain.confirmations, payee = 2, new_address()
    for _ in range(2):
        with pytest.raises(PendingError, match="unconfirmed"):
            sender.send(transfer(payee))
    node.provider.skip(1)
    sender.send(transfer(payee))
    assert sender.chain.balance_wei(payee) == 5


@pytest.mark.parametrize("written_by", ["0.2.0", "this release"])
def test_a_stuck_transaction_is_replaced_at_the_first_retry_of_any_call(geth, tmp_path, written_by):
    sender, payee = funded_sender(geth, tmp_path), new_address()
    geth.pool_like_geth()
    geth.least_price_wei = 80 * GWEI
    if written_by == "0.2.0":
        geth.amend("eth_getBlockByNumber", baseFeePerGas=None)
    sender.chain.timeout_s = 0
    with pytest.raises(PendingError, match="fee is too low"):
        sender.send(transfer(payee, b"first"))
    if geth.faults.pop("eth_getBlockByNumber", None):
        (path,) = tmp_path.glob("*.json")
        path.write_text(
            json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "confirmed"})
        )
    geth.honest("anvil_setNextBlockBaseFeePerGas", hex(100 * GWEI))
    geth.honest("evm_mine")
    assert sender.chain.balance_wei(payee) == 0

    again = sender.restart()
    receipt = again.send(transfer(payee, b"second"))
    assert (again.chain.balance_wei(payee), again.chain.nonce(again.address)) == (10, 2)
    fields = again.chain.transaction(receipt.hash).fields
    assert fields["type"] == "0x2" and receipt.gas_price_wei < int(fields["maxFeePerGas"], 16)
    assert ["Replacing" in line for line in sender.said] == [True]


def test_a_transaction_that_is_undone_before_it_is_confirmed_is_sent_again(geth, tmp_path):
    sender, payee = funded_sender(geth, tmp_path, confirmations=None), new_address()
    snapshot, undone = geth.honest("evm_snapshot")["result"], []

    def reorganise(_):
        if not undone:
            undone.append(geth.honest("evm_revert", snapshot))
            geth.honest("evm_mine")

    mine_while_polled(geth, reorganise)
    receipt = sender.send(transfer(payee))
    assert (receipt.block, sender.chain.balance_wei(payee)) == (4, 5)
    assert sender.chain.latest_block().number >= receipt.block + 2
    assert ["reorganisation" in line for line in sender.said] == [True]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_deep_reorganisation_is_repaired_with_the_same_transactions(geth, tmp_path, restarts):
    sender, run_id = funded_sender(geth, tmp_path), new_run_id()
    registry = Registry(sender.chain, deploy(sender)[0])
    records = [Record(run_id, "estimator", number, b"m" * 32) for number in range(3)]
    sent = [registry.record(sender, each).hash for each in records[:2]]
    assert "error" not in geth.honest("anvil_reorg", 5, [])
    assert not sender.chain.code(registry.contract.address)
    sent.append(registry.record(sender.restart() if restarts else sender, records[2]).hash)
    assert [each.transaction for each in registry.records(run_id)] == sent
    assert sum("reorganisation" in line for line in sender.said) == 5


def test_earlier_transactions_that_are_undone_during_a_wait_are_sent_again(geth, tmp_path):
    sender, payee = funded_sender(geth, tmp_path), new_address()
    snapshot = geth.honest("evm_snapshot")["result"]
    sender.send(transfer(payee, b"first"))

    def lose_both(_):
        del geth.faults["eth_sendRawTransaction"]
        geth.honest("evm_revert", snapshot)
        return {"result": "0x" + "00" * 32}

    geth.faults["eth_sendRawTransaction"] = lose_both
    sender.send(transfer(payee, b"second"))
    assert sender.chain.balance_wei(payee) == 10
    assert ["reorganisation" in line for line in sender.said] == [True]
