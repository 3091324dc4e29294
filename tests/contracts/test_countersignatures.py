"""A private run's records need the signatures of both aggregators, and the provider cannot avoid that."""

from dataclasses import replace

import pytest

from isletguard.audit.contracts import check_countersignatures
from isletguard.audit.exported import check_authorship
from isletguard.core.errors import InputError
from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import NOBODY
from isletguard.ledger.chain.deployment import new_run_id
from isletguard.ledger.crypto.curve import ORDER
from isletguard.ledger.registry import Countersignature, Record, Registry, countersign
from tests.ledger.world import World, new_address, refused

HELPER = new_account()


def record_of(world, round_=0):
    return Record(world.run_id, "estimator", round_, b"m" * 32, b"r" * 32)


def write(world, record, helper=HELPER):
    return world.registry.record(world.provider, record, countersign(helper, world.deployment, record))


def test_a_device_believes_a_record_only_if_its_own_helper_signed(world):
    private, open_ = record_of(world), replace(record_of(world), run_id=new_run_id())
    assert not world.registry.holds(private, HELPER.address)
    receipt = write(world, private)
    world.registry.record(world.provider, open_)
    assert world.registry.holds(private, HELPER.address.lower()) and world.registry.holds(open_)
    assert not world.registry.holds(replace(private, root=bytes(32)), HELPER.address)
    for record, helper in ((private, new_address()), (open_, HELPER.address), (open_, NOBODY)):
        assert not world.registry.holds(record, helper)
    assert write(world, private) == receipt


def test_a_runs_first_record_settles_its_helper_for_good(world):
    for round_ in (0, 1):
        write(world, record_of(world, round_))
    for later in (record_of(world, 2), replace(record_of(world), tier="detector")):
        with refused("CountersignatureNeeded"):
            world.registry.record(world.provider, later)
        with refused("NotTheRunsHelper"):
            write(world, later, new_account())
    with refused("AlreadyRecorded"):
        write(world, replace(record_of(world, 1), root=bytes(32)))
    assert world.registry.helper_of(world.run_id) == HELPER.address


def test_an_open_run_cannot_gain_a_helper(world):
    world.registry.record(world.provider, record_of(world))
    with refused("NotTheRunsHelper"):
        write(world, record_of(world, 1))
    assert world.registry.helper_of(world.run_id) is None


def test_neither_aggregator_signs_for_the_other(world):
    record = record_of(world)
    with refused("ProviderIsHelper"):
        write(world, record, world.provider_account)
    with refused("NotProvider"):
        world.registry.record(world.new_sender(HELPER), record, countersign(HELPER, world.deployment, record))


def test_a_signature_holds_for_one_record_contract_and_chain(world):
    record, deployment = record_of(world), world.deployment
    fields = {"run_id": new_run_id(), "tier": "detector", "round": 1}
    fields |= {"model_sha256": b"x" * 32, "root": b"x" * 32}
    places = ({"chain_id": 5}, {"contracts": deployment.contracts | {"RoundRegistry": new_address()}})
    replayed = [countersign(HELPER, deployment, replace(record, **{k: v})) for k, v in fields.items()]
    replayed += [countersign(HELPER, deployment.model_copy(update=place), record) for place in places]

    good = countersign(HELPER, deployment, record)
    r, s, recovery = good.signature[:32], good.signature[32:64], good.signature[64]
    twin = r + (ORDER - int.from_bytes(s)).to_bytes(32) + bytes([recovery ^ 1])
    forms = (twin, bytes(65), r + s + bytes([recovery ^ 1]), r + s + bytes([recovery + 2]))
    forged = [Countersignature(helper=HELPER.address, signature=form) for form in forms]
    forged += [Countersignature(helper=NOBODY, signature=form) for form in (bytes(65), good.signature)]
    for bad in (*replayed, *forged):
        assert not bad.covers(deployment, record)
        with refused("InvalidCountersignature"):
            world.registry.record(world.provider, record, bad)
    assert good.covers(deployment, record)
    world.registry.record(world.provider, record, good)


def test_the_audit_verifies_both_signatures_again(embedded_world, monkeypatch):
    world = embedded_world
    write(world, record_of(world))
    (mined,) = world.registry.records(world.run_id)
    place, records = (world.chain, world.deployment), {("estimator", 0): mined}
    assert not [*check_authorship(*place, records), *check_countersignatures(*place, records, HELPER.address)]
    altered = {("estimator", 0): replace(mined, record=replace(mined.record, root=bytes(32)))}
    assert list(check_countersignatures(*place, altered, HELPER.address))
    for stated in (None, new_address()):
        assert list(check_countersignatures(*place, records, stated))
    # A node cannot pass an open run off as a private one.
    world.run_id = new_run_id()
    world.registry.record(world.provider, record_of(world))
    monkeypatch.setattr(Registry, "helper_of", lambda *_: HELPER.address)
    records = {("estimator", 0): world.registry.records(world.run_id)[0]}
    assert list(check_countersignatures(*place, records, HELPER.address))


def test_version_1_is_refused_with_the_way_out(tmp_path):
    world = World(tmp_path, version=1)
    with pytest.raises(InputError, match="isletguard deploy"):
        write(world, record_of(world))
    world.registry.record(world.provider, record_of(world))
    assert not world.registry.holds(record_of(world), HELPER.address)
