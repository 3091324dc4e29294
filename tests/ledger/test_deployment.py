import pytest

from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import CONTRACTS, Deployment, deploy
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.registry import Record, Registry
from tests.ledger.world import new_address


def test_deploying_again_finds_the_same_contracts(world):
    assert deploy(world.provider) == (world.deployment, world.deploy_receipts)
    assert deploy(world.new_sender())[0].contracts != world.deployment.contracts


def test_deployed_code_is_checked_against_ours(world):
    ours = world.deployment
    assert ours.foreign_code(world.chain) == []
    assert ours.model_copy(update={"provider": new_address()}).foreign_code(world.chain) == list(CONTRACTS)
    swapped = ours.model_copy(
        update={"contracts": ours.contracts | {"RewardPools": world.deploy_payee().address}}
    )
    assert swapped.foreign_code(world.chain) == ["RewardPools"]


def test_a_deployment_is_saved_and_belongs_to_one_chain(embedded_world, tmp_path):
    embedded_world.deployment.save(tmp_path / "deployment.json")
    deployment = Deployment.load(tmp_path / "deployment.json")
    assert deployment == embedded_world.deployment
    with pytest.raises(LedgerError, match="contracts are on chain 1"):
        Registry(embedded_world.chain, deployment.model_copy(update={"chain_id": 1}))


def test_a_missing_contract_is_not_taken_for_an_empty_one(embedded_world):
    world = embedded_world
    registry, record = (
        Registry(Chain.embedded(), world.deployment),
        Record(world.run_id, "estimator", 0, bytes(32)),
    )
    for action in (
        lambda: registry.holds(record),
        lambda: registry.records(world.run_id),
        lambda: registry.record(world.provider, record),
    ):
        with pytest.raises(LedgerError, match="has no RoundRegistry"):
            action()
