import json
import os
import subprocess
import sys

import pytest

from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.registry import Record, Registry
from isletguard.ledger.rewards.pools import RewardPools
from tests.ledger.world import World, new_address, refused


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chain.jsonl"


@pytest.fixture
def saved(tmp_path, path):
    world = World(tmp_path, chain=Chain.embedded(path))
    for round in range(3):
        world.registry.record(
            world.provider, Record(world.run_id, "estimator", round, bytes([round + 65]) * 32)
        )
    return world


def test_a_reopened_chain_has_the_same_state_and_time(saved, path):
    saved.skip(5000)
    note = saved.fund()[0]
    saved.relayer.relay(note.claim(saved.relayer.address))
    chain = Chain.embedded(path)
    assert RewardPools(chain, saved.deployment).history() == saved.pools.history()
    assert chain.timestamp() == saved.chain.timestamp()
    assert bytes(saved.provider_account.key).hex() not in path.read_text()

    code = (
        "import sys, pathlib, isletguard.ledger.chain.connection as c\n"
        "print(c.Chain.embedded(pathlib.Path(sys.argv[1])).balance_wei(sys.argv[2]))"
    )
    later = subprocess.run(
        [sys.executable, "-c", code, path, note.payout_address], capture_output=True, check=True
    )
    assert int(later.stdout) == note.value_wei


def test_a_transaction_that_reverts_is_not_mined_and_costs_nothing(saved, path):
    before = path.read_bytes(), saved.chain.balance_wei(saved.provider.address)
    with refused("AlreadyRecorded"):
        saved.registry.record(saved.provider, Record(saved.run_id, "estimator", 2, bytes(32)))
    assert (path.read_bytes(), saved.chain.balance_wei(saved.provider.address)) == before
    saved.registry.record(saved.provider, Record(saved.run_id, "estimator", 3, bytes(32)))
    assert len(Registry(Chain.embedded(path), saved.deployment).records(saved.run_id)) == 4


def test_a_transaction_that_was_turned_down_is_paid_once_when_its_time_comes(saved, path):
    pool = saved.fund(lifetime_s=1000)[0].pool
    with refused("DeadlineNotReached"):
        saved.pools.refund(saved.provider, saved.run_id, 0)
    saved.skip(1000)
    # Another transaction takes the nonce of the one that is left in the journal.
    saved.registry.record(saved.provider, Record(saved.run_id, "estimator", 3, bytes(32)))

    chain = Chain.embedded(path)
    pools = RewardPools(chain, saved.deployment)
    provider = Sender(chain, saved.provider_account, saved.folder / "provider")
    assert pools.totals().refunded_wei == 0
    assert pools.refund(provider, saved.run_id, 0) == pools.refund(provider, saved.run_id, 0)
    assert pools.totals().refunded_wei == 3 * pool.note_wei


def test_a_write_cut_short_is_dropped_and_sent_again(saved, path):
    path.write_bytes(path.read_bytes()[:-50])
    saved.chain = Chain.embedded(path)
    registry = Registry(saved.chain, saved.deployment)
    assert len(registry.records(saved.run_id)) == 2
    registry.record(saved.new_sender(saved.provider_account), Record(saved.run_id, "estimator", 2, bytes(32)))
    assert len(Registry(Chain.embedded(path), saved.deployment).records(saved.run_id)) == 3


def test_a_changed_record_is_found(saved, path):
    path.write_text(path.read_text().replace("42" * 32, "43" + "42" * 31))
    with pytest.raises(LedgerError, match=r"Block 6 .* was changed"):
        Chain.embedded(path)
    chain = Chain.embedded(path, read_only=True)
    assert "Block 6" in chain.damage
    assert [mined.record.round for mined in Registry(chain, saved.deployment).records(saved.run_id)] == [0]
    with pytest.raises(LedgerError, match="reading only"):
        chain.give(new_address(), 1)


@pytest.mark.parametrize(
    "change", [{"timestamp": 2**40}, {"timestamp": "x"}, {"hash": None}, {"transactions": ["0x"]}]
)
def test_a_changed_block_is_left_out_whole(saved, path, change):
    *lines, last = path.read_text().splitlines()
    path.write_text("\n".join([*lines, json.dumps(json.loads(last) | change), ""]))
    chain = Chain.embedded(path, read_only=True)
    assert chain.damage and chain.block_number() == saved.chain.block_number() - 1
    assert not Registry(chain, saved.deployment).holds(Record(saved.run_id, "estimator", 2, b"C" * 32))


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "not an embedded chain"), ("[]\n", "not an embedded"), ('{"format":"x/9"}\n', "x/9")],
)
def test_another_file_is_not_taken_for_a_chain(path, content, cause):
    path.write_text(content)
    with pytest.raises(LedgerError, match=cause):
        Chain.embedded(path)


def test_two_writers_cannot_fork_the_file(saved, path):
    Chain.embedded(path).give(new_address(), 1)
    with pytest.raises(LedgerError, match="Another process"):
        saved.chain.give(new_address(), 1)


def test_a_block_that_could_not_be_saved_is_never_reported(saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for action in (lambda: saved.chain.give(new_address(), 1), saved.chain.block_number):
        with pytest.raises(LedgerError, match="No space left"):
            action()


@pytest.mark.parametrize("blocked", ["chain.jsonl", ".chain.jsonl.lock"])
def test_nothing_is_built_on_a_block_that_could_not_be_saved(saved, path, blocked):
    record, before = Record(saved.run_id, "estimator", 3, bytes(32)), path.read_bytes()
    obstacle = path.with_name(blocked)
    obstacle.unlink(missing_ok=True)
    obstacle.mkdir()
    with pytest.raises(LedgerError, match="Cannot write"):
        saved.registry.record(saved.provider, record)
    obstacle.rmdir()
    path.write_bytes(before)

    # A claim window goes on after a failure, with a pause and then the next transaction.
    for action in (lambda: saved.skip(1), lambda: saved.registry.record(saved.provider, record)):
        with pytest.raises(LedgerError, match="Cannot write"):
            action()
    assert path.read_bytes() == before
