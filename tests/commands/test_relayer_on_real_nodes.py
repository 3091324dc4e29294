"""A relay service keeps its claims through a node's failures and a rise in the price of gas."""

import pytest

from isletguard.ledger.chain import rpc
from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.errors import LedgerError, PendingError
from isletguard.ledger.relay.messages import AddressedClaim
from isletguard.ledger.relay.queue import ClaimQueue
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.relay.service import RelayService
from tests.commands.test_relay_service import soon
from tests.ledger.fake_node import error, fake_node
from tests.ledger.world import World

pytestmark = pytest.mark.slow

GWEI = 10**9


class Held:
    """A pool's claims, which a relayer on a public chain is about to take."""

    def __init__(self, node, folder, version):
        self.node, self.folder, self.account = node, folder, new_account()
        self.world = World(folder, chain=Chain.connect(node.url), version=version)
        self.notes = self.world.fund(3)
        self.world.chain.give(self.account.address, 10**18)
        node.turn_public()
        self.price(4)

    def price(self, gwei):
        self.node.faults["eth_gasPrice"] = lambda: {"result": hex(gwei * GWEI)}

    def service(self, confirmations=1):
        """As a new process would make it."""
        chain = Chain.connect(self.node.url, confirmations=confirmations)
        chain.timeout_s = 0
        relayer = Relayer(self.world.pools, Sender(chain, self.account, self.folder / "journal", 10**18))
        queue = ClaimQueue(self.folder / "held", relayer)
        return RelayService(relayer, queue, 0, lambda _: None, lambda _: None, lambda: False)

    def hand_in(self):
        queue, address = self.service().queue, self.account.address
        for note in self.notes:
            queue.take(AddressedClaim(note.claim(address), address))

    def close(self, confirmations=1):
        return self.service(confirmations).serve(None, soon(-1))

    def kept_and_paid(self):
        return len(self.service().queue), len(self.world.pools.history().payouts)


@pytest.fixture(params=[1, 2])
def held(request, tmp_path, monkeypatch):
    monkeypatch.setattr(rpc, "_FIRST_PAUSE_S", 0.001)
    with fake_node() as node:
        yield Held(node, tmp_path, request.param)


def test_claims_are_taken_while_gas_is_dear_and_outlast_a_failing_or_lagging_node(held):
    held.price(500)
    held.hand_in()
    with pytest.raises(LedgerError, match="3 claims are not sent yet"):
        held.close()
    held.price(4)
    unknown = held.world.pools.contract.artifact.members["UnknownPoolOrRing"].selector + bytes(32)
    for answer in (
        error("Internal error", -32603, data="System.NullReferenceException: Object reference not set"),
        error("execution reverted", 3, data="0x" + unknown.hex()),
    ):
        held.node.faults["eth_call"] = lambda *_, answer=answer: answer
        with pytest.raises(LedgerError, match="3 claims are not sent yet"):
            held.close()
    del held.node.faults["eth_call"]
    assert (held.close().sent, held.kept_and_paid()) == (3, (0, 3))


def test_stuck_claims_go_through_at_the_first_retry(held):
    held.hand_in()
    held.node.pool_like_geth()
    held.node.least_price_wei = 12 * GWEI
    with pytest.raises(PendingError):
        held.close()
    held.price(12)
    held.close()
    assert held.kept_and_paid() == (0, 3)


def test_claims_are_kept_until_they_are_confirmed(held):
    held.hand_in()
    for _ in range(2):
        with pytest.raises(PendingError, match="unconfirmed"):
            held.close(confirmations=2)
        assert held.kept_and_paid()[0] == 3
