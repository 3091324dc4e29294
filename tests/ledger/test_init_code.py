"""Contracts that have our code, but were made by init code that planted storage and events."""

import pytest

from isletguard.audit.contracts import check_code
from isletguard.audit.exported import ChainEvidence
from isletguard.ledger.chain.artifact import artifact
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import CONTRACTS, Deployment
from isletguard.ledger.chain.sender import Call
from isletguard.ledger.chain.transcript import Transcript
from isletguard.ledger.crypto.curve import hash_words
from isletguard.ledger.errors import LedgerError, NodeError
from isletguard.ledger.registry import Record, Registry, _next_hash
from isletguard.onchain.deployments import load_on
from isletguard.run.folder import LedgerFolder
from tests.ledger.fake_node import fake_node
from tests.ledger.world import World

SSTORE, MSTORE, LOG2 = b"\x55", b"\x52", b"\xa2"


def push(*words):
    return b"".join(b"\x7f" + (word.to_bytes(32) if isinstance(word, int) else word) for word in words)


def deploy_planted(world, name, planting):
    """Deploy all contracts, with init code for the named one that runs `planting` and returns our code."""
    version = world.deployment.version
    code = artifact(name, version).code_deployed_by(world.provider.address)
    returning = push(len(code), len(planting) + 5 * 33 + 2, 0) + b"\x39" + push(len(code), 0) + b"\xf3"
    inits = {each: artifact(each, version).bytecode for each in CONTRACTS}
    inits[name] = planting + returning + code
    provider = world.new_sender(world.provider_account)
    receipts = [provider.send(Call("deploy", None, init, 5_000_000)) for init in inits.values()]
    deployment = Deployment(
        chain_id=world.chain.chain_id,
        provider=provider.address,
        first_block=receipts[0].block,
        contracts={each: made.contract_address for each, made in zip(CONTRACTS, receipts, strict=True)},
        transactions=tuple(made.hash for made in receipts),
        version=version,
    )
    assert deployment.foreign_code(world.chain) == []
    return deployment


def deploy_with_credit(world):
    slot = hash_words(int(world.provider.address, 16), 0)
    return deploy_planted(world, "RewardPools", push(10**18, slot) + SSTORE)


@pytest.mark.parametrize("version", [1, 2])
def test_planted_storage_is_refused_by_wallets_devices_and_the_audit(tmp_path, version):
    world, folder = World(tmp_path, version=version), LedgerFolder(tmp_path / "planted")
    planted = deploy_with_credit(world)
    planted.save(folder.deployment)
    assert world.deployment.is_on(world.chain) and not planted.is_on(world.chain)
    with pytest.raises(LedgerError, match="did not create RewardPools"):
        load_on(world.chain, folder)
    with pytest.raises(LedgerError, match="did not create RewardPools"):
        Registry(world.chain, planted).holds(Record(world.run_id, "estimator", 0, bytes(32)))
    (failure,) = check_code(world.chain, planted)
    assert "did not create RewardPools" in failure.reason


def test_only_the_transaction_that_made_an_address_vouches_for_it(embedded_world):
    world = embedded_world
    call = world.registry.record(world.provider, Record(world.run_id, "estimator", 0, bytes(32)))
    planted = deploy_with_credit(world)
    first, _, last = planted.transactions
    for other in (world.deployment.transactions[1], call.hash, "0x" + "11" * 32):
        named = planted.model_copy(update={"transactions": (first, other, last)})
        assert named.foreign_creations(world.chain) == ["RewardPools"]
    assert planted.model_copy(update={"transactions": ()}).foreign_creations(world.chain) == list(CONTRACTS)


def test_an_old_node_and_its_exported_answers_tell_planted_contracts_from_ours(tmp_path):
    with fake_node() as node:
        world = World(tmp_path, node.url)
        planted = deploy_with_credit(world)
        node.unindex()
        for deployment, failures in ((world.deployment, 0), (planted, 1)):
            chain, transcript = Chain.connect(node.url), Transcript()
            chain.listen(transcript.add)
            found = list(check_code(chain, deployment))
            exported = ChainEvidence(development=True, answers=transcript.answers)
            assert len(found) == failures and list(check_code(exported.chain(), deployment)) == found
        node.faults["eth_getBlockByNumber"] = lambda *_: {"result": None}
        with pytest.raises(NodeError, match="no longer has block"):
            planted.is_on(Chain.connect(node.url))


def test_a_transaction_that_is_not_mined_vouches_for_nothing(tmp_path):
    with fake_node() as node:
        world = World(tmp_path, node.url)
        node.amend("eth_getTransactionByHash", blockNumber=None)
        assert not world.deployment.is_on(Chain.connect(node.url))


@pytest.mark.parametrize("planted_round", [0, 1])
def test_rounds_that_do_not_increase_are_refused(embedded_world, monkeypatch, planted_round):
    world = embedded_world
    first = Record(world.run_id, "estimator", planted_round, b"a" * 32)
    second, run = Record(world.run_id, "estimator", 0, b"b" * 32), world.run_id.ljust(32, b"\0")
    event = push(planted_round, 32) + MSTORE + push(first.model_sha256, 64) + MSTORE
    event += push(run, artifact("RoundRegistry").members["RoundRecorded"].digest, 128, 0) + LOG2
    running_hash = push(_next_hash(bytes(25), first).rjust(32, b"\0"), hash_words(run, 0)) + SSTORE
    registry = Registry(world.chain, deploy_planted(world, "RoundRegistry", event + running_hash))
    registry.record(world.new_sender(world.provider_account), second)
    # The order is checked on its own, whatever made the contract.
    monkeypatch.setattr(Deployment, "check_creations", lambda *_: None)
    for read in (lambda: registry.holds(second), lambda: registry.records(world.run_id)):
        with pytest.raises(LedgerError, match=f"estimator round 0 after one of round {planted_round}"):
            read()


def test_version_1_may_have_its_rounds_in_any_order(tmp_path):
    world = World(tmp_path, version=1)
    records = [Record(world.run_id, "estimator", number, bytes(32)) for number in (1, 0)]
    for record in records:
        world.registry.record(world.provider, record)
    assert [mined.record for mined in world.registry.records(world.run_id)] == records
    assert all(map(world.registry.holds, records))
