"""What the deployed report contract accepts and refuses. Reports here skip the relayer's own checks."""

import secrets
from dataclasses import replace
from itertools import count

from isletguard.ledger.crypto import curve, ring
from isletguard.ledger.incidents.encryption import ReportKey
from tests.ledger.world import new_wallet, refused


def ring_of(wallets):
    return tuple(sorted(wallet.member_key for wallet in wallets))


def signed(world, wallet, keys, content=None):
    epoch, content = world.incidents.epoch(), content or secrets.token_bytes(32)
    return content, epoch.number, keys, ring.sign(epoch.statement(keys, content), wallet.member_secret)


def file(world, content, epoch, keys, signature):
    arguments = (content, epoch, keys, signature)
    return world.incidents.contract.send(world.new_sender(), "file_report", "file", arguments, gas=2_000_000)


def test_a_member_reports_once_an_epoch_with_unrelated_images(world):
    members = world.enrol(4)
    file(world, *signed(world, members[0], ring_of(members)))
    with refused("AlreadyReportedInEpoch"):
        file(world, *signed(world, members[0], ring_of(members[:3])))
    file(world, *signed(world, members[1], ring_of(members)))
    stale = signed(world, members[2], ring_of(members))
    world.next_epoch()
    with refused("WrongEpoch"):
        file(world, *stale)
    with refused("InvalidSignature"):
        file(world, stale[0], stale[1] + 1, *stale[2:])
    file(world, *signed(world, members[0], ring_of(members)))
    assert len({report.image_x for report in world.incidents.reports()}) == 3


def test_only_the_first_base_is_accepted(world, monkeypatch):
    members = world.enrol(3)
    first = ring.base_attempt

    def second_for_the_signer(scope, key):
        start = first(scope, key) + (key == members[0].member_key)
        return next(n for n in count(start) if curve.is_point(ring.base_candidate(scope, key, n)))

    monkeypatch.setattr(ring, "base_attempt", second_for_the_signer)
    with refused("InvalidSignature"):
        file(world, *signed(world, members[0], ring_of(members)))


def test_a_cid_counts_once_and_is_signed(world):
    members = world.enrol(3)
    report = signed(world, members[0], ring_of(members))
    with refused("InvalidSignature"):
        file(world, b"x" * 32, *report[1:])
    file(world, *report)
    with refused("AlreadyFiled"):
        file(world, *signed(world, members[1], ring_of(members), content=report[0]))


def test_a_ring_holds_three_or_more_current_members(world):
    members, outsider = world.enrol(4), new_wallet()
    keys = ring_of(members)
    with refused("NotMember"):
        file(world, *signed(world, outsider, ring_of([*members, outsider])))
    with refused("BadRingSize"):
        file(world, *signed(world, members[0], ring_of(members[:2])))
    with refused("KeysNotIncreasing"):
        file(world, *signed(world, members[0], (members[0].member_key,) * 3))
    epoch = world.incidents.epoch()
    statement = replace(epoch.statement(keys, b"c" * 32), keys=(*keys[1:], outsider.member_key))
    with refused("InvalidSignature"):
        file(world, b"c" * 32, epoch.number, keys, ring.sign(statement, outsider.member_secret))
    world.incidents.members.exclude(world.provider, members[3].member_key)
    with refused("NotMember"):
        file(world, *signed(world, members[3], keys))
    file(world, *signed(world, members[0], ring_of(members[:3])))


def test_only_the_provider_keeps_the_registry(world, tmp_path):
    (member,), registry, stranger = world.enrol(1), world.incidents.members, world.new_sender()
    other_key = ReportKey.load_or_create(tmp_path / "other.json")
    with refused("NotProvider"):
        registry.add(stranger, new_wallet().member_key)
    with refused("NotProvider"):
        registry.exclude(stranger, member.member_key)
    with refused("NotProvider"):
        world.incidents.publish_key(stranger, other_key)
    with refused("EncryptionKeyIsSet"):
        world.incidents.publish_key(world.provider, other_key)
    with refused("BadMemberKey"):
        registry.add(world.provider, 5)
    with refused("NotMember"):
        registry.exclude(world.provider, new_wallet().member_key)
    registry.exclude(world.provider, member.member_key)
    with refused("AlreadyAdded"):
        registry.contract.send(world.provider, "again", "add", (member.member_key,), gas=80_000)
