from dataclasses import replace

import pytest

from isletguard.ledger.chain.deployment import new_run_id
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.registry import TIERS, Record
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
