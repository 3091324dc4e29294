"""Copies of run folders, and changes to them."""

import json
import shutil
from itertools import pairwise

from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.ledger.rewards.wallet import Wallet
from tests.commands.invoke import isletguard


def moved(run, tmp_path):
    return shutil.copytree(run, tmp_path / "moved")


def public_part(run, tmp_path):
    """What an outsider is handed."""
    shutil.copytree(run / "public", tmp_path / "handed/public")
    shutil.copy(run / "summary.json", tmp_path / "handed")
    return tmp_path / "handed"


def summary_of(run):
    return json.loads((run / "summary.json").read_text())


def turns_of_claimants(run):
    """How often the owner changes from one claim to the next.

    Three wallets that claim one after another give 2, as a random order of 16 does three times in a million.
    """
    chain = Chain.embedded(run / "public/chain.jsonl", read_only=True)
    history = RewardPools(chain, Deployment.load(run / "public/deployment.json")).history()
    wallets = run.glob("devices/*/wallet.json")
    owners = {note.payout: path for path in wallets for note in Wallet.load(path).scan(history)}
    return sum(owners[one] != owners[other] for one, other in pairwise(history.payouts))


def change_json(path, change):
    fields = json.loads(path.read_text())
    change(fields)
    path.write_text(json.dumps(fields, indent=1))


def change_byte(path, offset, mask=1):
    content = bytearray(path.read_bytes())
    content[offset] ^= mask
    path.write_bytes(content)


def passed_audit(run, *arguments):
    verdict = isletguard("audit", run, "--json", *arguments)
    assert verdict.status == 0, verdict.out + verdict.err
    assert (verdict.json()["ok"], verdict.json()["failures"]) == (True, [])
    return verdict.json()


def failures(run, *arguments):
    result = isletguard("audit", run, "--json", *arguments)
    verdict = json.loads(result.out)
    assert (result.status, verdict["ok"]) == (1, False)
    return verdict["failures"]
