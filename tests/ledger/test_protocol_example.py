"""The worked example of docs/protocol.md. A changed derivation would cost wallets their payouts."""

import re
from pathlib import Path

from ledger import ring
from ledger.incidents import Epoch
from ledger.notes import Pool, PoolName, fits_pool
from ledger.pools import History
from ledger.stealth import StealthKeys, announce
from ledger.wallet import Wallet


def example():
    wallet, contract = Wallet(StealthKeys(spend=3, view=2)), "0x" + "11" * 20
    name = PoolName(1337, contract, b"\x22" * 16, 0)
    drawn = {r: announce(wallet.meta_address, r) for r in range(1, 20)}
    first, second, *_ = (r for r, note in drawn.items() if fits_pool(name.scope, note.key))
    pool = Pool(name, 100, 7, 0, tuple(sorted((drawn[first], drawn[second]), key=lambda note: note.key)))
    (note,) = (note for note in wallet.scan(History((pool,), (), {}, ())) if note.key == drawn[first].key)
    return {
        "First two `r` that fit": f"{first}, {second}",
        "`poolId`": name.id.hex(),
        "`scope`": name.scope.hex(),
        "`key` of the first": f"{note.key:064x}",
        "Its `I.x`": f"{ring.key_image(name.scope, note.secret).point()[0]:064x}",
        "Its payout address": note.payout_address,
        "Its claim's `message`": pool.statement(note.payout_address, "0x" + "33" * 20).message.hex(),
        "Member key": f"{wallet.member_key:064x}",
        "Report `scope` of epoch 20000": Epoch(1337, contract, 20_000).scope.hex(),
        "Report spend secret of that epoch": f"{wallet.report_keys(20_000).spend:064x}",
        "Report view secret of that epoch": f"{wallet.report_keys(20_000).view:064x}",
    }


def test_the_documented_example_is_what_a_wallet_computes():
    page = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text("utf-8")
    section = page.split("## Worked example")[1].split("\n## ")[0]
    assert dict(re.findall(r"^\| (.+) \| `(.+)` \|$", section, re.MULTILINE)) == example()
