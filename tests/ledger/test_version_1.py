"""The contracts that 0.1.0 and 0.2.0 deployed still record, fund, pay and refund."""

from dataclasses import replace
from pathlib import Path

import pytest

from isletguard.audit.contracts import check_code, check_funds, check_signatures
from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.registry import Record
from isletguard.ledger.relay.messages import AddressedClaim, decode_request, encode_request
from isletguard.ledger.relay.window import relay_in_window
from isletguard.ledger.rewards.notes import YEAR_S
from isletguard.onchain.access import ChainAccess
from isletguard.onchain.connection import connect_node
from isletguard.onchain.deploying import find_or_deploy
from isletguard.run.folder import LedgerFolder
from isletguard.run.settings import Settings
from tests.ledger.fake_node import fake_node
from tests.ledger.world import World


def test_old_contracts_record_fund_pay_and_refund(tmp_path):
    world = World(tmp_path, version=1)
    record = Record(world.run_id, "estimator", 0, bytes(32))
    world.registry.record(world.provider, record)
    assert world.registry.holds(record) and not world.registry.holds(replace(record, round=1))

    *notes, left = world.fund(4)
    assert left.pool.fee_wei == 156_000 * 20 * 10**9
    handed = [AddressedClaim(note.claim(world.relayer.address), world.relayer.address) for note in notes]
    claims = [decode_request(encode_request(each)).claim for each in handed]
    assert len(list(relay_in_window(world.relayer, claims, 0))) == 3
    assert [world.chain.balance_wei(note.payout_address) for note in notes] == [left.value_wei] * 3
    world.skip(YEAR_S + 1)
    world.pools.refund(world.provider, world.run_id, 0)
    run = world.chain, world.deployment, world.run_id
    assert [*check_code(*run[:2]), *check_signatures(*run), *check_funds(*run)] == []
    with pytest.raises(LedgerError, match="at most 64 notes"):
        world.fund(65, index=1)


def test_a_claim_of_one_version_is_refused_by_the_other(tmp_path):
    old, new = World(tmp_path / "old", version=1), World(tmp_path / "new")
    claims = [world.fund()[0].claim(world.relayer.address) for world in (old, new)]
    for world, own, other in ((old, *claims), (new, *claims[::-1])):
        with pytest.raises(LedgerError, match="not valid"):
            world.relayer.dry_run(replace(own, signature=other.signature))


def test_a_new_run_reuses_an_old_deployment_only_when_told_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    account, remarks = new_account(), []
    monkeypatch.setenv("ISLETGUARD_PRIVATE_KEY", account.key.hex())
    with fake_node() as node:
        chain = Chain.connect(node.url)
        chain.give(account.address, 10**20)
        old = LedgerFolder(Path(f"deployments/chain-{chain.chain_id}-1"))
        World(tmp_path / "world", chain=chain, version=1, account=account).deployment.save(old.deployment)

        found, named = ChainAccess(node.url, None, None, "9"), ChainAccess(node.url, old.root, None, "9")
        assert connect_node(found, Settings(), True, remarks.append).shared is None
        assert "earlier release" in remarks[0] and "deploys its own" in remarks[1]
        assert connect_node(named, Settings(), True, remarks.append).shared == old
        assert "Reusing" in remarks[2] and "earlier release" in remarks[3]
        with pytest.raises(LedgerError, match="at most 64 notes"):
            connect_node(named, Settings(clients=256), True, remarks.append)

        shared = find_or_deploy(chain, found.payer(chain))
        assert (shared.reused, shared.deployment.version) == (False, 2)
        assert connect_node(found, Settings(), True, remarks.append).shared == shared.folder != old
