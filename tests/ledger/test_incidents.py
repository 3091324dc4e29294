"""From a member's report to its reward."""

import hashlib
import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.ledger.crypto import ring, ring_reference
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.incidents.encryption import (
    MAGIC,
    SEALED_BYTES,
    Incident,
    ReportContent,
    ReportKey,
    seal,
)
from isletguard.ledger.incidents.inbox import ReportPayments, read_reports
from isletguard.ledger.incidents.members import MAX_RING, MemberList
from isletguard.ledger.incidents.reports import EPOCH_S
from isletguard.ledger.incidents.signing import write_report
from isletguard.ledger.ipfs.kubo import Kubo
from isletguard.ledger.rewards.notes import RewardTerms
from tests.ledger.world import World, new_wallet

INCIDENT = Incident("overdose", "The pump gave 9 U unasked", "glucose fell to 48 mg/dL — twice")


def file(world, wallet, others=None):
    report = write_report(world.incidents, wallet, INCIDENT, others)
    return world.incidents.relay(world.relayer.sender, report, world.store.put)


def inbox(world):
    return read_reports(world.incidents, world.report_key, world.store.get)


def test_a_report_is_read_by_the_provider_and_rewarded_in_a_filled_pool(world, tmp_path):
    author, other, *_ = world.enrol(4)
    assert file(world, author).ring_size == 4
    (received,) = inbox(world)
    assert received.content.incident == INCIDENT and received.content.payee != author.meta_address
    assert b"pump" not in world.store.get(received.report.cid) and "pump" not in repr(received)
    assert ring_reference.verify(*world.incidents.signature_of(received.report))

    for _ in range(2):
        answers = ReportPayments(tmp_path / "answers.json")
        answers.pay(world.pools, world.provider, inbox(world), RewardTerms(4), filler=other.meta_address)
    assert ReportPayments(tmp_path / "answers.json").waiting(inbox(world)) == {}
    history = world.pools.history()
    assert (author.reports(history), other.reports(history)) == ([received.report], [])
    (note,) = author.scan(history)
    assert len(other.scan(history)) == 3
    world.relayer.relay(note.claim(world.relayer.address))
    assert world.chain.balance_wei(note.payout_address) == note.value_wei


def test_reports_wait_for_a_full_pool_and_are_paid_once(embedded_world, tmp_path, monkeypatch):
    world, answers = embedded_world, ReportPayments(tmp_path / "answers.json")
    members = world.enrol(3)

    def pay():
        return answers.pay(world.pools, world.provider, inbox(world), RewardTerms(3))

    file(world, members[0])
    file(world, members[1])
    assert pay() == []
    world.next_epoch()
    file(world, members[0])
    file(world, members[2])
    assert len({entry.content.payee for entry in inbox(world)}) == 4
    with monkeypatch.context() as crash, pytest.raises(ZeroDivisionError):
        crash.setattr(world.pools, "fund", lambda *_: 1 / 0)
        pay()
    assert (len(pay()), len(pay()), len(answers.waiting(inbox(world)))) == (1, 0, 1)
    assert [len(member.scan(world.pools.history())) for member in members] == [2, 1, 0]


def test_an_unreadable_report_earns_nothing_and_hides_no_other(embedded_world, tmp_path):
    world = embedded_world
    members = world.enrol(3)
    report = write_report(world.incidents, members[0], INCIDENT)
    noise = MAGIC.ljust(SEALED_BYTES, b"x")
    statement = world.incidents.epoch().statement(report.keys, hashlib.sha256(noise).digest())
    signed = replace(report, sealed=noise, signature=ring.sign(statement, members[0].member_secret))
    world.incidents.relay(world.relayer.sender, signed, world.store.put)
    file(world, members[1])
    bad, good = inbox(world)
    assert "not encrypted to this key" in bad.problem and good.content.incident == INCIDENT
    assert list(ReportPayments(tmp_path / "answers.json").waiting([bad, good])) == [good.report.cid]
    with pytest.raises(LedgerError, match="not the key"):
        read_reports(world.incidents, ReportKey.load_or_create(tmp_path / "other.json"), world.store.get)


def test_the_relayer_stores_nothing_of_a_bad_report(embedded_world):
    world = embedded_world
    report = write_report(world.incidents, world.enrol(3)[0], INCIDENT)
    for change, cause in [
        ({"sealed": b"plain words"}, "not a sealed report"),
        ({"sealed": MAGIC.ljust(SEALED_BYTES, b"x")}, "not valid"),
        ({"epoch": report.epoch - 1}, "Write it again"),
        ({"keys": report.keys[::-1]}, "increasing"),
    ]:
        with pytest.raises(LedgerError, match=cause):
            world.incidents.relay(world.relayer.sender, replace(report, **change), world.store.put)
    assert world.store.cids() == []
    first, second = (world.incidents.relay(world.relayer.sender, report, world.store.put) for _ in range(2))
    assert first == second


def test_a_member_may_choose_a_ring_of_three_or_more(embedded_world):
    world = embedded_world
    with pytest.raises(LedgerError, match="published no key"):
        world.incidents.encryption_key()
    first, second, *rest = world.enrol(MAX_RING)
    keys = [wallet.member_key for wallet in rest]
    with pytest.raises(LedgerError, match="needs 3 to 32"):
        file(world, first, keys[:1])
    with pytest.raises(LedgerError, match="not a current member"):
        file(world, new_wallet(), keys[:3])
    assert file(world, first, keys[:2]).ring_size == 3
    assert file(world, second, [first.member_key, *keys]).ring_size == MAX_RING


def test_a_report_passes_through_kubo(embedded_world, kubo):
    world, client = embedded_world, Kubo(kubo.url)
    report = write_report(world.incidents, world.enrol(3)[0], INCIDENT)
    world.incidents.relay(world.relayer.sender, report, client.pin)
    assert read_reports(world.incidents, world.report_key, client.get)[0].content.incident == INCIDENT


def test_every_envelope_has_one_size_and_one_epoch(tmp_path):
    key, payee = ReportKey.load_or_create(tmp_path / "key.json"), new_wallet().meta_address
    for description in ("x", "é" * 1900):
        content = ReportContent(Incident("kind", description), payee)
        sealed = seal(content, key.public, b"epoch")
        assert len(sealed) == SEALED_BYTES and key.open(sealed, b"epoch") == content
    with pytest.raises(LedgerError, match="for its epoch"):
        key.open(sealed, b"another")
    with pytest.raises(LedgerError, match="too long"):
        seal(ReportContent(Incident("kind", "x" * 4000), payee), key.public, b"epoch")
    with pytest.raises(LedgerError, match="needs a kind"):
        Incident(" ", "description")


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.booleans(), max_size=60))
def test_groups_partition_the_members_into_usable_rings(excluded):
    roster = MemberList(
        tuple(range(len(excluded))), frozenset(key for key, out in enumerate(excluded) if out)
    )
    groups = roster.groups()
    assert sorted(key for group in groups for key in group) == list(roster.current)
    assert all(min(3, len(roster.current)) <= len(group) <= 12 for group in groups)


def test_a_change_of_members_leaves_other_groups_alone():
    before, after = MemberList(tuple(range(20)), frozenset()), MemberList(tuple(range(21)), frozenset({0}))
    assert before.group_of(9) == after.group_of(9) == tuple(range(8, 16))


def test_a_chain_that_stood_idle_for_days_takes_a_report(embedded_world, monkeypatch):
    world = embedded_world
    member, later = world.enrol(3)[0], world.chain.now() + 3 * EPOCH_S
    monkeypatch.setattr(time, "time", lambda: later)
    file(world, member)
    assert world.incidents.reports()[0].epoch.number >= later // EPOCH_S


def test_a_members_reports_on_two_deployments_have_different_payees(embedded_world, tmp_path):
    one, other = embedded_world, World(tmp_path / "other", chain=embedded_world.chain)
    other.enrol(2)
    author = one.enrol(3)[0]
    other.incidents.members.add(other.provider, author.member_key)
    for world in (one, other):
        file(world, author)
    (first,), (second,) = inbox(one), inbox(other)
    assert first.report.epoch.number == second.report.epoch.number
    assert first.content.payee.spend != second.content.payee.spend
    assert first.content.payee.view != second.content.payee.view


def test_the_author_finds_the_reward_of_a_report_that_another_member_filed(embedded_world, tmp_path):
    world = embedded_world
    author, copier, _ = world.enrol(3)
    report = write_report(world.incidents, author, INCIDENT)
    statement = world.incidents.epoch().statement(report.keys, hashlib.sha256(report.sealed).digest())
    copy = replace(report, signature=ring.sign(statement, copier.member_secret))
    world.incidents.relay(world.relayer.sender, copy, world.store.put)
    answers = ReportPayments(tmp_path / "answers.json")
    answers.pay(world.pools, world.provider, inbox(world), RewardTerms(2), new_wallet().meta_address)
    history = world.pools.history()
    assert ([note.for_report for note in author.scan(history)], copier.scan(history)) == ([True], [])
