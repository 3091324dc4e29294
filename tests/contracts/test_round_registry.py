from dataclasses import replace

import pytest

from isletguard.ledger.chain.deployment import new_run_id
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.registry import MAX_ROUND, TIERS, Record, Registry
from tests.ledger.world import refused


def first_record(world):
    return Record(world.run_id, "estimator", 1, b"m" * 32, b"r" * 32)


def test_the_chain_holds_exactly_what_was_recorded(world):
    record = first_record(world)
    assert not world.registry.holds(record)
    world.registry.record(world.provider, record)
    assert world.registry.holds(record)
    changes = {
        "run_id": new_run_id(),
        "tier": "classifier",
        "round": 2,
        "model_sha256": b"x" * 32,
        "root": b"x" * 32,
    }
    for field, value in changes.items():
        assert not world.registry.holds(replace(record, **{field: value})), field


def test_runs_share_a_deployment_and_read_back_apart(world):
    runs = [[Record(run_id, tier, 0, bytes(32)) for tier in TIERS] for run_id in (new_run_id(), new_run_id())]
    receipts = {record: world.registry.record(world.provider, record) for run in runs for record in run}
    for run in runs:
        mined = world.registry.records(run[0].run_id)
        assert [(entry.record, entry.transaction) for entry in mined] == [(r, receipts[r].hash) for r in run]


def test_only_the_provider_records(world):
    with refused("NotProvider"):
        world.registry.record(world.new_sender(), first_record(world))


def test_a_round_cannot_be_rewritten(world):
    record = first_record(world)
    world.registry.record(world.provider, record)
    with refused("AlreadyRecorded"):
        world.registry.record(world.provider, replace(record, model_sha256=b"x" * 32))
    with refused("AlreadyRecorded"):
        world.registry.record(world.new_sender(world.provider_account), record)
    assert world.registry.holds(record)


def test_a_tiers_rounds_increase_apart_from_the_others(world):
    provider, record = world.provider, first_record(world)
    for tier, round_ in (("estimator", MAX_ROUND), ("classifier", 0), ("detector", 5), ("classifier", 1)):
        world.registry.record(provider, replace(record, tier=tier, round=round_))
    for tier in TIERS:
        with refused("AlreadyRecorded"):
            world.registry.record(provider, replace(record, tier=tier, round=1, root=bytes(32)))
    for tier, round_ in ((3, 0), (1, MAX_ROUND + 1)):
        with refused("BadTierOrRound"):
            arguments = (world.run_id, tier, round_, bytes(32), bytes(32))
            world.registry.contract.send(provider, "record", "record", arguments, gas=100_000)


@pytest.mark.parametrize("lie", ["changed", "withheld", "added"])
def test_a_device_believes_no_log_that_the_contracts_hash_does_not_cover(embedded_world, monkeypatch, lie):
    world, records = embedded_world, [replace(first_record(embedded_world), round=each) for each in (1, 2)]
    for record in records:
        world.registry.record(world.provider, record)
    false, logs = replace(records[1], root=b"x" * 32), world.chain.logs

    def lying(*arguments):
        first, last = logs(*arguments)
        forged = replace(last, data=last.data[:-32] + false.root)
        return {"changed": [first, forged], "withheld": [last], "added": [first, last, forged]}[lie]

    monkeypatch.setattr(world.chain, "logs", lying)
    if lie == "added":
        assert not world.registry.holds(false) and world.registry.holds(records[1])
    else:
        with pytest.raises(LedgerError, match="do not match the contract's hash"):
            world.registry.holds(false)


def test_a_device_looks_as_far_back_as_the_run_goes(embedded_world, monkeypatch):
    world, records = embedded_world, [replace(first_record(embedded_world), round=each) for each in range(12)]
    for record in records:
        world.registry.record(world.provider, record)
    monkeypatch.setattr("isletguard.ledger.registry._RECENT_BLOCKS", 1)
    assert Registry(world.chain, world.deployment).holds(records[0])


def test_repeating_a_record_sends_nothing(world):
    receipt = world.registry.record(world.provider, first_record(world))
    nonce = world.chain.nonce(world.provider.address)
    assert world.registry.record(world.provider, first_record(world)) == receipt
    assert world.chain.nonce(world.provider.address) == nonce


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ((b"short", "estimator", 0, bytes(32)), "run id"),
        ((bytes(16), "forecaster", 0, bytes(32)), "tier"),
        ((bytes(16), "estimator", -1, bytes(32)), "round"),
        ((bytes(16), "estimator", 0, bytes(31)), "32 bytes"),
    ],
)
def test_a_bad_record_names_its_fault(fields, cause):
    with pytest.raises(LedgerError, match=cause):
        Record(*fields)
