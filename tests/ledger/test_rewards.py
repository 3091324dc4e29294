"""From accepted samples to payouts, through wallets and the relayer."""

from dataclasses import replace

import pytest

from isletguard.ledger.chain.accounts import account_from_keystore
from isletguard.ledger.chain.deployment import new_run_id
from isletguard.ledger.crypto.stealth import StealthKeys
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.relay.window import relay_in_window, schedule
from isletguard.ledger.rewards.allocation import allocate
from isletguard.ledger.rewards.notes import YEAR_S, RewardTerms
from isletguard.ledger.rewards.pools import Totals
from isletguard.ledger.rewards.wallet import Balance, Wallet
from tests.ledger.world import new_address, new_wallet, refused

SAMPLES = {"device-a": 600, "device-b": 300, "device-c": 300, "idle": 0}


def reward(world, terms):
    wallets = {name: new_wallet() for name in SAMPLES}
    payees = {name: wallet.meta_address for name, wallet in wallets.items()}
    return wallets, world.pools.reward(
        world.provider, world.run_id, allocate(SAMPLES, terms.pool_size), payees, terms
    )


def test_devices_collect_their_shares_without_being_named(world):
    terms = RewardTerms(pool_size=4)
    wallets, funding = reward(world, terms)
    assert funding.notes == {"device-a": 6, "device-b": 3, "device-c": 3}
    assert [cover.devices for cover in funding.anonymity] == [3, 3, 3]
    history = world.pools.history()
    claims = [claim for wallet in wallets.values() for claim in wallet.claims(history, world.relayer.address)]
    assert [len(batch.claims) for batch, _ in relay_in_window(world.relayer, claims, 0)] == [4, 4, 4]
    assert len({claim.recipient for claim in claims}) == 12

    history, value_wei = world.pools.history(), terms.note_wei - terms.fee_wei
    for name, wallet in wallets.items():
        balances = [world.chain.balance_wei(note.payout_address) for note in wallet.scan(history)]
        assert balances == [value_wei] * funding.notes.get(name, 0)
        assert wallet.claims(history, world.relayer.address) == []
    assert world.pools.totals(world.run_id) == Totals(
        12 * terms.note_wei, 12 * value_wei, 12 * terms.fee_wei, 0, 0
    )
    assert world.pools.totals(new_run_id()) == Totals(0, 0, 0, 0, 0)
    stored = "".join(path.read_text() for path in world.folder.rglob("*.json"))
    for name, wallet in wallets.items():
        assert name not in stored and wallet.meta_address.spend[1:].hex() not in stored


def test_two_secrets_recover_every_note_and_payout(embedded_world, tmp_path):
    world = embedded_world
    wallet = reward(world, RewardTerms(pool_size=4))[0]["device-b"]
    claimed, refunded, _ = wallet.scan(world.pools.history())
    receipt = world.relayer.relay(claimed.claim(world.relayer.address))
    world.skip(YEAR_S)
    world.pools.refund(world.provider, world.run_id, refunded.pool.name.index)

    recovered = Wallet.create(tmp_path / "recovered.json", StealthKeys(wallet.keys.spend, wallet.keys.view))
    history = world.pools.history()
    notes = recovered.scan(history)
    assert [note.state for note in notes] == ["claimed", "refunded", "unclaimed"]
    assert (notes[0].payout.transaction, notes[0].payout.recipient) == (receipt.hash, notes[0].payout_address)
    assert recovered.balance(history) == Balance(*[claimed.value_wei] * 3)
    assert recovered.scan(history, new_run_id()) == []
    for secret in (wallet.keys.spend, wallet.keys.view, notes[0].secret, notes[0].payout_secret):
        assert str(secret) not in repr((recovered, notes))

    notes[0].export_keystore(tmp_path / "payout.json", "correct horse")
    assert account_from_keystore(tmp_path / "payout.json", "correct horse").address == notes[0].payout_address
    with pytest.raises(LedgerError, match="password is wrong"):
        account_from_keystore(tmp_path / "payout.json", "battery staple")
    with pytest.raises(LedgerError, match="not empty"):
        notes[0].export_keystore(tmp_path / "open.json", "")


def test_the_relayer_spends_no_gas_on_a_bad_claim(embedded_world):
    world, relayer = embedded_world, embedded_world.relayer
    note = world.fund()[0]
    claim = note.claim(relayer.address)
    receipt = relayer.relay(claim)
    for bad, cause in [
        (replace(claim, recipient=new_address()), "not valid"),
        (replace(claim, recipient="nobody"), "not an Ethereum address"),
        (replace(claim, recipient="0x" + "00" * 19 + "01"), "reserved address"),
        (note.claim(relayer.address, note.pool.fee_wei - 1), "at least the pool's"),
        (replace(claim, fee_wei=2**80 + note.pool.fee_wei), "less than a note"),
        (replace(claim, pool_id=bytes(32)), "not funded"),
        (note.claim(new_address()), "not valid"),
    ]:
        with pytest.raises(LedgerError, match=cause):
            relayer.relay(bad)
    other = new_address()
    with refused("AlreadyClaimed"):
        relayer.relay(replace(claim, recipient=other, signature=world.sign(note, other)))
    assert relayer.relay(note.claim(relayer.address)) == receipt
    assert world.chain.nonce(relayer.address) == 1


def test_the_relayer_takes_a_loss_only_when_told_to(embedded_world):
    world = embedded_world
    note = world.fund(relayer_gas_price_wei=0)[0]
    with pytest.raises(LedgerError, match="more than the fee"):
        world.relayer.relay(note.claim(world.relayer.address))
    Relayer(world.pools, world.relayer.sender, at_a_loss=True).relay(note.claim(world.relayer.address))
    assert world.chain.balance_wei(note.payout_address) == note.pool.note_wei


def test_the_window_draws_a_new_order_and_times():
    delays, order = zip(*schedule(range(40), 600), strict=True)
    assert sorted(order) == list(range(40)) and order != tuple(claim for _, claim in schedule(range(40), 600))
    assert list(delays) == sorted(set(delays)) and 0 <= delays[0] < 300 < delays[-1] <= 600
    with pytest.raises(LedgerError, match="window"):
        schedule([], -1)


def test_the_window_passes_on_the_embedded_clock(embedded_world):
    world = embedded_world
    claims = [note.claim(world.relayer.address) for index in range(3) for note in world.fund(2, index)]
    start = world.chain.timestamp()
    list(relay_in_window(world.relayer, claims, 10**7))
    assert 10**4 < world.chain.timestamp() - start < 10**7 + 10**4


def test_nothing_is_funded_for_no_work_or_an_unknown_payee(embedded_world):
    world = embedded_world
    assert world.pools.reward(world.provider, world.run_id, {"a": 0}, {}, RewardTerms()).receipts == ()
    with pytest.raises(LedgerError, match="enrolled for a"):
        world.pools.reward(world.provider, world.run_id, {"a": 1}, {}, RewardTerms())


@pytest.mark.parametrize(
    ("notes", "cause"), [({"a": 5}, "do not fill pools"), ({"a": 4, "b": -4}, "negative")]
)
def test_nothing_is_funded_for_counts_that_make_no_pools(embedded_world, notes, cause):
    world, payees = embedded_world, {name: new_wallet().meta_address for name in notes}
    with pytest.raises(LedgerError, match=cause):
        world.pools.reward(world.provider, world.run_id, notes, payees, RewardTerms(4))
    assert world.pools.totals(world.run_id).funded_wei == 0


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"pool_size": 1}, "2 to 256"),
        ({"pool_size": 257}, "2 to 256"),
        ({"note_wei": 1}, "fee"),
        ({"lifetime_s": 0}, "life"),
    ],
)
def test_bad_terms_name_their_fault(terms, cause):
    with pytest.raises(LedgerError, match=cause):
        RewardTerms(**terms)
