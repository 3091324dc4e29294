"""A Python caller gets the rules of the wallet, relay, incident, members and deploy commands."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from isletguard.core.errors import InputError
from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.incidents.encryption import Incident
from isletguard.ledger.relay.http_server import ListenAddress
from isletguard.ledger.relay.messages import AddressedClaim
from isletguard.ledger.relay.queue import ClaimQueue
from isletguard.ledger.relay.service import RelayService
from isletguard.ledger.rewards.claims import plan_own_claims
from isletguard.ledger.rewards.notes import YEAR_S, RewardTerms
from isletguard.ledger.rewards.refunds import refund_expired
from isletguard.ledger.rewards.wallet import Wallet
from isletguard.onchain import incidents
from isletguard.onchain.access import Payer
from isletguard.onchain.deploying import find_or_deploy
from isletguard.onchain.relaying import plan_affordable_relay
from isletguard.onchain.session import Session
from isletguard.run.folder import LedgerFolder
from tests.ledger.fake_node import fake_node
from tests.ledger.world import new_wallet


def test_claims_from_an_account_that_names_their_owner_need_consent(embedded_world):
    world, wallets = embedded_world, {"a": new_wallet(), "b": new_wallet()}
    payees = [wallet.meta_address for wallet in wallets.values()]
    world.pools.fund(world.provider, world.run_id, 0, payees, RewardTerms(pool_size=2))
    history = world.pools.history()
    assert plan_own_claims(wallets, history, on_node=True, own_key=False).anonymous
    for sender in ({"own_key": True}, {"own_key": False, "reports": True}):
        with pytest.raises(InputError, match=r"name you.*`without_anonymity=True`"):
            plan_own_claims(wallets, history, on_node=True, **sender)
    plan = plan_own_claims(wallets, history, on_node=True, own_key=True, without_anonymity=True)
    assert (len(plan.notes), plan.anonymous, plan.whole_pools) == (2, False, ())


def test_only_expired_pools_are_refunded(embedded_world):
    world = embedded_world
    pool = world.fund(2)[0].pool
    world.fund(2, index=1, lifetime_s=2 * YEAR_S)
    with pytest.raises(LedgerError, match=f"owners have until {pool.deadline_day}"):
        refund_expired(world.pools, world.provider, world.run_id)
    world.skip(YEAR_S)
    refunds = refund_expired(world.pools, world.provider, world.run_id)
    assert (refunds.refunded_wei, len(refunds.receipts)) == (2 * pool.note_wei, 1)


def test_a_relay_service_needs_only_a_relayer_a_folder_and_callbacks(embedded_world, tmp_path):
    relayer, notes, said, windows = embedded_world.relayer, embedded_world.fund(2), [], []
    queue = ClaimQueue(tmp_path / "held", relayer)
    for note in notes:
        queue.take(AddressedClaim(note.claim(relayer.address), relayer.address))
    service = RelayService(relayer, queue, 0, said.append, windows.append, lambda: False)
    counts = service.serve(ListenAddress("127.0.0.1", 0), datetime.now(UTC))
    assert (counts.sent, said, windows) == (2, ["Sending 2 claims."], [(notes[0].pool.name.id,)])


def test_a_batch_beyond_the_budget_is_refused(embedded_world, tmp_path):
    world, folder, address = embedded_world, LedgerFolder(tmp_path), embedded_world.relayer.address
    files = [(Path("claim.json"), AddressedClaim(note.claim(address), address)) for note in world.fund(2)]
    session = Session(world.chain, world.deployment, folder, folder, Payer(new_account(), budget_wei=1))
    with pytest.raises(InputError, match="may cost"):
        plan_affordable_relay(session, world.relayer, files, incomplete=False)


def test_deploying_refuses_a_used_folder_and_is_not_repeated(tmp_path):
    chain = Chain.embedded()
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="already in use"):
        find_or_deploy(chain, out=tmp_path)
    first, second = (find_or_deploy(chain, out=tmp_path / "new") for _ in range(2))
    assert (first.reused, second.reused, second.deployment) == (False, True, first.deployment)


def test_members_join_in_key_order_and_report_once_a_day_through_a_relayer(tmp_path):
    with fake_node() as node:
        chain = Chain.connect(node.url)
        node.provider.skip(86_400 - chain.now() % 86_400)
        shared = find_or_deploy(chain, out=tmp_path / "shared")
        session = Session(chain, shared.deployment, shared.folder, shared.folder)
        keys = [Wallet.create(tmp_path / name).member_key for name in "abc"]
        incidents.add_members(session, sorted(keys, reverse=True))
        with pytest.raises(InputError, match="is not a member"):
            incidents.exclude_members(session, [*keys, new_wallet().member_key])
        assert session.incidents.members.member_list().current == tuple(sorted(keys))

        incident = Incident("kind", "description")
        report = incidents.sign_report(session, tmp_path / "a", incident)
        with pytest.raises(InputError, match="names you"):
            incidents.file_own_report(session, report)
        incidents.file_own_report(session, report, without_anonymity=True)
        with pytest.raises(InputError, match="has filed a report today"):
            incidents.sign_report(session, tmp_path / "a", incident)
        assert incidents.reward_reports(session, RewardTerms(pool_size=2)).waiting == 1
        assert incidents.reward_reports(session, RewardTerms(pool_size=2), fill=True).answered == 1
