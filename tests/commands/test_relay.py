"""Owners in folders of their own hand signed files to a relayer, on a node."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest

from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.crypto import ring
from isletguard.ledger.incidents.encryption import SEALED_BYTES
from isletguard.ledger.incidents.members import MAX_RING
from isletguard.ledger.incidents.reports import EPOCH_S, SignedReport
from isletguard.ledger.relay import files as relay_files
from isletguard.ledger.relay.messages import MAX_BYTES, AddressedClaim, read_request, write_request
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.rewards.notes import MAX_V1_POOL_SIZE, Claim, RewardTerms
from isletguard.ledger.rewards.wallet import Wallet
from isletguard.onchain.access import ChainAccess
from isletguard.onchain.session import read_session
from tests.commands.folders import change_json, moved, passed_audit, summary_of
from tests.commands.invoke import isletguard
from tests.ledger.fake_node import fake_node
from tests.ledger.world import World

pytestmark = pytest.mark.slow

OWNERS = ("a", "b", "c", "d")


class Consortium:
    """Four members with two notes each in one pool, and a relayer's folder."""

    def __init__(self, node):
        self.node, self.rpc = node, ("--rpc", node.url)
        world = self.world = World(Path("world"), chain=Chain.connect(node.url))
        node.provider.skip(EPOCH_S - world.chain.now() % EPOCH_S)
        self.wallets = {name: Wallet.create(Path(name, "wallet.json")) for name in OWNERS}
        for name in (*OWNERS, "relayer"):
            world.deployment.save(Path(name, "public/deployment.json"))
        world.skip = node.provider.skip
        world.enrol(0)
        for wallet in self.wallets.values():
            world.incidents.members.add(world.provider, wallet.member_key)
        payees = [wallet.meta_address for wallet in self.wallets.values()] * 2
        world.pools.fund(world.provider, world.run_id, 0, payees, RewardTerms(pool_size=8))
        self.relayer = self.relay("--address").json()["address"]

    def own(self, name):
        return (name, "--wallet", f"{name}/wallet.json", *self.rpc, "--json")

    def sign(self, *names, relayer=None):
        command = ("wallet", "sign", "--relayer", relayer or self.relayer)
        signed = (isletguard(*command, *self.own(name), "--out", f"{name}/claims") for name in names)
        return [path for each in signed for path in each.json()["files"]]

    def report(self, name, *arguments):
        return isletguard("incident", "file", *self.own(name), "--kind=k", "--description=d", *arguments)

    def relay(self, *arguments):
        return isletguard("relay", "--folder", "relayer", *self.rpc, "--window", 0, "--json", *arguments)

    def senders(self):
        history = self.world.pools.history()
        events = (*history.payouts, *history.reports)
        return [self.world.chain.transaction(each.transaction).sender for each in events]


@pytest.fixture
def us(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with fake_node() as node:
        yield Consortium(node)


def use_own_key(us, monkeypatch):
    account = new_account()
    us.world.chain.give(account.address, 10**18)
    monkeypatch.setenv("ISLETGUARD_PRIVATE_KEY", account.key.hex())
    us.node.turn_public()
    return account.address


def test_a_stranger_relays_all_files_once_from_one_account_within_a_budget(us, monkeypatch):
    relayer = use_own_key(us, monkeypatch)
    files = [*us.sign(*OWNERS, relayer=relayer), us.report("a", "--out", "report.json").json()["file"]]
    assert {stat.S_IMODE(Path(path).stat().st_mode) for path in files} == {0o600}
    with monkeypatch.context() as spike:
        spike.setattr(Chain, "gas_price_wei", lambda _: 60 * 10**9)
        assert "more than the fee" in us.relay(*files, "--budget", "1").refusal()
    files.append("--at-a-loss")
    assert "more than the --budget" in us.relay(*files, "--budget", "0.00001").refusal()
    assert us.senders() == []

    relayed = us.relay(*files, files[0], "--budget", "1").json()
    assert (relayed["sent"], relayed["repeated"], us.senders()) == (9, 1, [relayer] * 9)
    assert len(list(Path("relayer/public/reports").iterdir())) == 1
    again = us.relay(*files, "--budget", "1").json()
    assert (again["sent"], again["repeated"]) == (0, 9)


def test_the_order_of_the_files_is_not_the_order_of_the_chain(unclaimed_run, tmp_path):
    run = moved(unclaimed_run, tmp_path)
    relayer = isletguard("relay", "--folder", run, "--address").out.strip()
    signed = isletguard("wallet", "sign", run, "--relayer", relayer, "--out", tmp_path / "claims", "--json")
    files = signed.json()["files"]
    assert isletguard("relay", "--folder", run, *files, "--json").json()["sent"] == 16
    payouts = read_session(run, ChainAccess()).pools.history().payouts
    sent, given = [each.recipient for each in payouts], [Path(path).stem for path in files]
    assert sorted(sent) == sorted(given) and sent != given
    assert summary_of(run)["rewards"]["pools"][0]["one_window"]
    passed_audit(run)


def test_part_of_a_pool_is_held_back_without_consent(us):
    files = us.sign("a")
    assert "--incomplete" in us.relay(*files).refusal()
    us.report("b", "--out", "report.json")
    relayed = us.relay(*files, "report.json").json()
    assert (relayed["sent"], relayed["held_back"], us.world.pools.history().payouts) == (1, 2, ())
    consented = us.relay(*files, "--incomplete")
    assert consented.json()["sent"] == 2 and "2 of 8 notes" in consented.err


def test_a_bad_file_is_named_before_any_gas_is_spent(us, monkeypatch):
    good, (elsewhere, _) = us.sign("a", "b", "c"), us.sign("d", relayer=new_account().address)
    us.report("a", "--out", "report.json")
    for source, change, cause in [
        (elsewhere, {}, "is for the relayer"),
        (elsewhere, {"relayer": us.relayer}, "signature is not valid"),
        (good[0], {"recipient": us.relayer}, "signature is not valid"),
        (good[0], {"pool_id": "00" * 32}, "not funded"),
        (good[0], {"pool_id": "00" * 33}, "damaged"),
        (good[0], {"recipient": None}, "damaged"),
        (good[0], {"signature": []}, "damaged"),
        (good[0], {"kind": "gift"}, "damaged"),
        (good[0], {"format": "isletguard-parcel/2"}, "has format"),
        (good[0], {"padding": " " * MAX_BYTES}, "larger than the limit"),
        ("report.json", {"epoch": 1}, "Write it again"),
        ("report.json", {"epoch": "1"}, "damaged"),
        ("report.json", {"keys": []}, "A ring needs"),
        ("report.json", {"content": "00"}, "not a sealed report"),
    ]:
        change_json(Path(shutil.copy(source, "bad.json")), lambda fields, new=change: fields.update(new))
        told = us.relay(*good, "bad.json", "--incomplete").refusal()
        assert "bad.json" in told and cause in told
    os.mkfifo("pipe")
    assert "not a regular file" in us.relay("pipe").refusal()
    assert "name the files" in us.relay().refusal()
    monkeypatch.setattr(relay_files, "MAX_FILES", 5)
    assert "at most 5 files" in us.relay(*good).refusal()
    assert us.world.chain.nonce(us.relayer) == 0


def test_a_batch_that_fails_in_the_window_stops_no_other(us, monkeypatch):
    payees = [us.wallets["a"].meta_address] * 2
    us.world.pools.fund(us.world.provider, us.world.run_id, 1, payees, RewardTerms(2, lifetime_s=1))
    files, split = us.sign("a"), Relayer.split

    def refund_then_split(relayer, claims):
        us.world.skip(10)
        us.world.pools.refund(us.world.provider, us.world.run_id, 1)
        return split(relayer, claims)

    monkeypatch.setattr(Relayer, "split", refund_then_split)
    result = us.relay(*files, "--incomplete")
    relayed = json.loads(result.out)
    assert (result.status, relayed["sent"], len(relayed["failed"])) == (1, 2, 2)
    assert "holds nothing" in us.relay(*relayed["failed"], "--incomplete").refusal()


def test_a_late_owner_pays_for_a_batch_of_its_own(us):
    late = Wallet.create(Path("late/wallet.json"))
    us.world.deployment.save(Path("late/public/deployment.json"))
    payees = [late.meta_address, *[us.wallets["a"].meta_address] * 15]
    us.world.pools.fund(us.world.provider, us.world.run_id, 1, payees, RewardTerms(16))
    assert us.relay(*us.sign("a"), "--incomplete").json()["sent"] == 17
    before_wei = us.world.chain.balance_wei(us.relayer)
    sign = ("wallet", "sign", *us.own("late"), "--relayer", us.relayer)
    assert "sign again with --fee" in isletguard(*sign, "--out", "usual").err
    assert "--fee must be from" in isletguard(*sign, "--out", "whole", "--fee", "0.05").refusal()
    files = isletguard(*sign, "--out", "raised", "--fee", "0.008", "--json").json()["files"]
    alone = us.relay(*files, "--incomplete")
    assert alone.json()["sent"] == 1 and "more than their fees" not in alone.err
    assert us.world.chain.balance_wei(us.relayer) > before_wei
    (note,) = late.scan(us.world.pools.history())
    assert us.world.chain.balance_wei(note.payout_address) == note.value_wei
    assert note.payout.fee_wei == 8 * 10**15 > note.pool.fee_wei


@pytest.mark.parametrize("own_key", [False, True])
def test_ones_own_account_needs_consent_and_is_never_called_anonymous(us, monkeypatch, own_key):
    paying = ("--budget", "1") if own_key and use_own_key(us, monkeypatch) else ()
    claim = ("wallet", "claim", *us.own("a"), "--wallet", "b/wallet.json", "--window", 0, *paying)
    claim += () if own_key else ("--reports",)
    assert "--out FILE" in us.report("a", *paying).refusal()
    assert "wallet sign" in isletguard(*claim).refusal()
    assert us.senders() == []

    assert us.report("a", *paying, "--without-anonymity").json()["anonymous"] is False
    claimed = isletguard(*claim, "--without-anonymity")
    assert claimed.json()["anonymous"] is False
    assert "no anonymity" in claimed.err and "best guess" not in claimed.err


def test_a_wallet_signs_with_one_ring_in_an_epoch(us):
    assert us.report("a", "--out", "first.json").status == us.report("a", "--out", "same.json").status == 0
    us.world.incidents.members.exclude(us.world.provider, us.wallets["d"].member_key)
    assert "not a current member" in us.relay("first.json").refusal()
    assert "another ring today" in us.report("a", "--out", "second.json").refusal()
    assert not Path("second.json").exists()
    us.world.next_epoch()
    assert us.report("a", "--out", "second.json").json()["ring_size"] == 3


def test_options_that_cannot_work_are_refused(us):
    assert "sends nothing" in us.report("a", "--out", "report.json", "--budget", "1").refusal()
    for relayer in ("0x12", "0x" + "aB" * 20):
        signed = isletguard("wallet", "sign", *us.own("a"), "--relayer", relayer, "--out", "claims")
        assert "must be an Ethereum address" in signed.refusal()


def test_the_largest_parcels_are_within_the_limit(tmp_path):
    def signature(size):
        return ring.Signature(1, 2, 3, (ring.RingStep(4, 5, 6),) * size)

    address = new_account().address
    claim = AddressedClaim(Claim(bytes(32), address, signature(MAX_V1_POOL_SIZE)), address)
    report = SignedReport(bytes(SEALED_BYTES), 20_000, tuple(range(MAX_RING)), signature(MAX_RING))
    for name, handed in (("claim", claim), ("report", report)):
        write_request(tmp_path / name, handed)
        assert read_request(tmp_path / name) == handed
