"""Wallets hand their claims to a relayer by HTTP, on loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.core.errors import InputError
from isletguard.distributed.credentials import certify, tls_names
from isletguard.distributed.folders import LinkFolder
from isletguard.ledger.chain.accounts import own_account
from isletguard.ledger.chain.connection import NOBODY, Chain
from isletguard.ledger.crypto.triptych import TriptychProof
from isletguard.ledger.errors import LedgerError, RefusedError
from isletguard.ledger.relay import client, http_server
from isletguard.ledger.relay.client import RelayClient
from isletguard.ledger.relay.http_server import ListenAddress, listening, service
from isletguard.ledger.relay.messages import (
    CLAIMS_PATH,
    INFO_PATH,
    MAX_BYTES,
    AddressedClaim,
    RelayInfo,
    decode_request,
    encode_request,
)
from isletguard.ledger.relay.queue import ClaimQueue
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.rewards.notes import Claim, RewardTerms
from isletguard.ledger.rewards.wallet import Wallet
from isletguard.run.folder import RunFolder
from tests.commands.invoke import isletguard
from tests.ledger.fake_node import error, fake_node
from tests.ledger.world import World, new_address

pytestmark = pytest.mark.slow


def soon(seconds=3600):
    return datetime.now(UTC) + timedelta(seconds=seconds)


class Parties:
    """Two owners with two notes each in one pool."""

    def __init__(self, node):
        self.node, self.rpc = node, ("--rpc", node.url)
        world = self.world = World(Path("world"), chain=Chain.connect(node.url))
        world.deployment.save(Path("public/deployment.json"))
        self.wallets = [Wallet.create(Path(f"{name}.json")) for name in "ab"]
        payees = [wallet.meta_address for wallet in self.wallets] * 2
        world.pools.fund(world.provider, world.run_id, 0, payees, RewardTerms(pool_size=4))
        self.info = RelayInfo(
            chain_id=world.chain.chain_id,
            contract=world.pools.contract.address,
            relayer=world.relayer.address,
            closing=soon(),
        )

    def addressed_claims(self):
        history, relayer = self.world.pools.history(), self.info.relayer
        claims = (claim for wallet in self.wallets for claim in wallet.claims(history, relayer))
        return [AddressedClaim(claim, relayer) for claim in claims]

    def queue(self):
        return ClaimQueue(Path("held"), self.world.relayer)

    def send(self, name, url):
        options = ("--wallet", f"{name}.json", "--to", url, "--window", 0, "--json")
        return isletguard("wallet", "send", ".", *self.rpc, *options)

    def relay(self, closing):
        return (
            "relay",
            "--listen",
            "--closing",
            closing.isoformat(),
            "--folder",
            ".",
            *self.rpc,
            "--window=0",
        )

    @contextmanager
    def relayer(self):
        """In a process of its own, which is killed at the end."""
        command = [sys.executable, "-m", "isletguard", *self.relay(soon()), "--port=0", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process, process.stderr.readline().split()[-1]
            finally:
                process.kill()

    def paid(self):
        return len(self.world.pools.history().payouts)


@pytest.fixture
def us(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(client, "_LONGEST_PAUSES_S", (0.01,))
    with fake_node() as node:
        yield Parties(node)


def opened(us, take):
    return listening(ListenAddress("127.0.0.1", 0), service(us.info, take))


def test_claims_go_out_in_another_order_than_they_are_held(us):
    world = us.world
    world.pools.fund(
        world.provider, world.run_id, 1, [us.wallets[0].meta_address] * 8, RewardTerms(pool_size=8)
    )
    relayer = Relayer(world.pools, world.new_sender(own_account(Path("relayer/account.json"))))
    queue = ClaimQueue(Path("relayer/held"), relayer)
    for wallet in us.wallets:
        for claim in wallet.claims(world.pools.history(), relayer.address):
            queue.take(AddressedClaim(claim, relayer.address))
    due = ClaimQueue(Path("relayer/held"), relayer).due(world.pools.history())
    held = [claim.signature.image_x for claim in due.claims]
    assert isletguard(*us.relay(soon(-1)), "--json").json()["sent"] == 12
    paid = [payout.image_x for payout in world.pools.history().payouts]
    assert paid != held
    assert sorted(paid) == sorted(held)


def test_claims_wait_for_the_whole_pool_and_outlive_the_relayer(us):
    with us.relayer() as (_, url):
        assert url.startswith("http://127.0.0.1:")
        assert us.send("a", url).json()["handed_in"] == 2
        assert us.send("a", url).json()["handed_in"] == 2
        assert "Another process" in isletguard(*us.relay(soon()), "--port=0").refusal()
        time.sleep(1)
    assert us.paid() == 0
    with us.relayer() as (process, url):
        assert us.send("b", url).json()["handed_in"] == 2
        out, err = process.communicate(timeout=120)
    assert (process.returncode, json.loads(out)["sent"], us.paid()) == (0, 4, 4)
    assert err == "Sending 4 claims.\n"
    assert not any(Path("relayer/held").iterdir())
    assert us.send("a", url).json() == {"handed_in": 0}


def test_at_the_closing_time_what_is_there_goes_out_and_is_kept_while_the_node_fails(us):
    assert "has passed" in isletguard(*us.relay(soon(-1))).refusal()
    with us.relayer() as (_, url):
        us.send("a", url).json()
    us.node.faults["eth_sendRawTransaction"] = lambda *_: error("busy")
    failed = isletguard(*us.relay(soon(-1)))
    assert (failed.status, us.paid()) == (1, 0)
    assert "2 claims are not sent yet, and are kept" in failed.err
    us.node.faults.clear()
    closed = isletguard(*us.relay(soon(1)), "--port=0")
    assert (closed.status, us.paid()) == (0, 2)
    assert "is not whole" in closed.err


def test_a_window_that_was_cut_short_is_still_due_and_whole(us):
    addressed_claims, queue = us.addressed_claims(), us.queue()
    for handed in addressed_claims:
        assert queue.due(us.world.pools.history()).claims == ()
        queue.take(handed)
    us.world.relayer.relay(addressed_claims[2].claim)
    due = us.queue().due(us.world.pools.history())
    assert (len(due.claims), due.whole_pools) == (4, (addressed_claims[0].claim.pool_id,))
    queue.bar(addressed_claims[0].claim)
    with pytest.raises(RefusedError, match="has failed on the chain"):
        queue.take(addressed_claims[0])
    queue.close()
    with pytest.raises(RefusedError, match="closing time has passed"):
        queue.take(addressed_claims[1])


def test_what_is_unfit_is_refused_before_it_is_kept_or_costs_gas(us):
    good, queue, block = us.addressed_claims()[0], us.queue(), us.world.chain.block_number()
    bodies = {
        b"": (422, "not JSON of format"),
        b"[" * 20_000: (422, "not JSON of format"),
        b" " * (MAX_BYTES + 1): (413, ""),
        encode_request(replace(good, relayer=new_address())): (422, "is for the relayer"),
        encode_request(replace(good, claim=replace(good.claim, recipient=new_address()))): (422, "not valid"),
        encode_request(replace(good, claim=replace(good.claim, pool_id=bytes(32)))): (422, "is not funded"),
    }
    with opened(us, queue.take) as url:
        for body, (status, cause) in bodies.items():
            answer = requests.post(url + CLAIMS_PATH, data=body, timeout=60)
            assert (answer.status_code, cause in answer.text) == (status, True)
        # Only a pool that the relayer does not know makes it ask the node.
        us.node.faults["eth_getLogs"] = lambda *_: error("busy")
        unknown = replace(good, claim=replace(good.claim, pool_id=bytes(32)))
        answer = requests.post(url + CLAIMS_PATH, data=encode_request(unknown), timeout=60)
        assert (answer.status_code, answer.text) == (503, "Service Unavailable")
    assert (len(queue), us.world.chain.block_number()) == (0, block)


def test_requests_past_the_rate_limit_are_turned_down_unread(us, monkeypatch):
    monkeypatch.setattr(http_server, "BURST", 3)
    monkeypatch.setattr(http_server, "REQUESTS_PER_S", 0)
    taken, body = [], encode_request(us.addressed_claims()[0])
    with opened(us, taken.append) as url:
        statuses = [requests.post(url + CLAIMS_PATH, data=body, timeout=60).status_code for _ in range(5)]
        assert requests.get(url + INFO_PATH, timeout=60).status_code == 429
        assert "HTTP 429" in us.send("a", url).err
    assert (statuses, len(taken)) == ([202] * 3 + [429] * 2, 3)


def test_each_claim_has_its_own_connection_and_a_random_time_before_closing(us, monkeypatch):
    claims, ports, sleeps = [handed.claim for handed in us.addressed_claims()], [], []
    inner = service(us.info, lambda _: None)

    async def noting(scope, receive, send):
        ports.append(scope["client"][1])
        await inner(scope, receive, send)

    monkeypatch.setattr(
        client, "time", SimpleNamespace(time=time.time, monotonic=lambda: 0, sleep=sleeps.append)
    )
    with listening(ListenAddress("127.0.0.1", 0), noting) as url:
        orders = {tuple(RelayClient(url).deliver(claims, us.info, 86_400)) for _ in range(8)}
    delays_s = set(sleeps) - {0}
    assert (len(set(ports)), len(delays_s)) == (32, 32)
    assert 600 < max(delays_s) <= 1800
    assert len(orders) > 1


def test_a_wallet_checks_whom_it_talks_to(us, monkeypatch, no_server_url):
    assert "Use https" in us.send("a", "http://relayer.invalid").refusal()
    assert "looks like" in us.send("a", "relayer.invalid").refusal()
    assert "is down" in us.send("a", no_server_url).err
    certify(link := LinkFolder(RunFolder(Path("tls"))), tls_names([], "link_name"))
    for change, cause in (({"chain_id": 1}, "another deployment"), ({"closing": soon(-1)}, "closed at")):
        app = service(us.info.model_copy(update=change), None)
        with listening(ListenAddress("127.0.0.1", 0, link.certificate, link.key), app) as url:
            monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
            with pytest.raises(LedgerError, match="no certificate that is trusted"):
                RelayClient(url).info(us.world.pools)
            monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(link.authority))
            with pytest.raises(LedgerError, match=cause):
                RelayClient(url).info(us.world.pools)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "go together"),
        (["--closing", "tomorrow"], "must be a time like"),
        (["--closing", "2999-01-01"], "name it with --rpc"),
        (["--closing", "2999-01-01", "--tls-cert", "absent.pem"], "a certificate and its key"),
        (["--closing", "2999-01-01", "--incomplete"], "no use with --listen"),
        (["--closing", "2999-01-01", "claim.json"], "or pass --listen"),
    ],
)
def test_bad_options_are_named(arguments, cause):
    assert cause in isletguard("relay", "--listen", *arguments).refusal()


def test_beyond_loopback_a_relayer_needs_tls():
    with pytest.raises(InputError, match="needs `tls_cert=`"):
        ListenAddress("relayer.invalid", 0)


_ANY = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | st.sampled_from(["report", "00" * 32]),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=6,
)
_SIGNATURE = TriptychProof((bytes(33),) * 9, (1, 2, 3, 4, 5))
_GOOD = encode_request(AddressedClaim(Claim(bytes(32), NOBODY, _SIGNATURE), NOBODY))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.data())
def test_a_request_with_any_field_changed_is_decoded_or_refused(data):
    fields = json.loads(_GOOD)
    part = data.draw(st.sampled_from([fields, fields["signature"]]))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(_ANY)
    try:
        handed = decode_request(json.dumps(fields).encode())
    except RefusedError:
        return
    assert decode_request(encode_request(handed)) == handed
