"""The worked example of docs/reference/protocol.md. A changed derivation would cost wallets their payouts."""

import re
import struct
from itertools import count
from pathlib import Path

import numpy as np

from isletguard.fl import network
from isletguard.ledger.crypto import triptych, triptych_reference
from isletguard.ledger.crypto.stealth import StealthKeys, announce
from isletguard.ledger.incidents.reports import Epoch
from isletguard.ledger.rewards.notes import Pool, PoolName
from isletguard.ledger.rewards.pools import PoolHistory
from isletguard.ledger.rewards.wallet import Wallet


def example():
    wallet, contract = Wallet(StealthKeys(spend=3, view=2)), "0x" + "11" * 20
    name = PoolName(1337, contract, b"\x22" * 16, 0)
    first, second = (announce(wallet.meta_address, r) for r in (1, 2))
    pool = Pool(name, 100, 7, 0, tuple(sorted((first, second), key=lambda note: note.key)))
    (note,) = (note for note in wallet.scan(PoolHistory((pool,), (), {}, ())) if note.key == first.key)
    statement, epoch = pool.statement(note.payout_address, "0x" + "33" * 20), Epoch(1337, contract, 20_000)
    proof = triptych.sign(statement, note.secret, count(5).__next__)
    assert triptych_reference.verify(statement, proof)
    return {
        "`poolId`": name.id.hex(),
        "`scope`": name.scope.hex(),
        "`key` of the first": f"{first.key:064x}",
        "`key` of the second": f"{second.key:064x}",
        "The first's `J.x`": f"{proof.image_x:064x}",
        "Its payout address": note.payout_address,
        "Its claim's `context`": statement.context.hex(),
        "The proof's first word": f"{proof.words(statement.payload)[0]:064x}",
        "Its `z`": f"{proof.responses[-1]:064x}",
        "Member key": f"{wallet.member_key:064x}",
        "Report `scope` of epoch 20000": epoch.scope.hex(),
        "Report spend secret of that epoch": f"{wallet.report_keys(epoch).spend:064x}",
        "Report view secret of that epoch": f"{wallet.report_keys(epoch).view:064x}",
    }


def test_the_documented_example_is_what_a_wallet_computes():
    page = (Path(__file__).parents[2] / "docs/reference/protocol.md").read_text("utf-8")
    section = page.split("## Worked example")[1].split("\n## ")[0]
    assert dict(re.findall(r"^\| (.+) \| `(.+)` \|$", section, re.MULTILINE)) == example()


def test_an_update_is_encoded_as_documented():
    header = (
        b'{"__metadata__":{"format":"isletguard-weights/1"},'
        b'"a":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]},'
        b'"b/c":{"dtype":"F32","shape":[1],"data_offsets":[24,28]}}'
    )
    header += b" " * (-len(header) % 8)
    documented = len(header).to_bytes(8, "little") + header + struct.pack("<7f", *range(7))
    assert network.encode({"b/c": np.array([6.0]), "a": np.arange(6.0).reshape(2, 3)}) == documented
