import hashlib
import json
import re
import stat
from pathlib import Path

import pytest

from isletguard.fl.metrics import Mean, Scores
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.crypto import triptych_reference
from isletguard.ledger.ipfs.unixfs import cid_of
from isletguard.ledger.registry import Registry
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.ledger.rewards.wallet import Wallet
from isletguard.pipeline import summarise
from tests.commands.folders import turns_of_claimants
from tests.commands.invoke import ROOT, SMALL, python, small_run

# Runs a script, and ends the process at any use of a socket.
OFFLINE = """
import os, runpy, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print(event, arguments, file=sys.stderr, flush=True)
        os._exit(99)
sys.addaudithook(watch)
sys.argv = sys.argv[1:]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(scope="module")
def summary(finished_run):
    return json.loads((finished_run / "summary.json").read_text())


@pytest.fixture(scope="module")
def ledger(finished_run):
    chain = Chain.embedded(finished_run / "public/chain.jsonl", read_only=True)
    return chain, Deployment.load(finished_run / "public/deployment.json")


def wallets(run):
    return [Wallet.load(path) for path in sorted(run.glob("devices/*/wallet.json"))]


def hashes(summary):
    return [each["model_sha256"] for each in summary["rounds"]] + [summary["detector"]["sha256"]]


def test_each_round_is_stored_and_on_the_chain(finished_run, summary, ledger):
    mined = {
        each.transaction: each.record for each in Registry(*ledger).records(bytes.fromhex(summary["run_id"]))
    }
    expected = [(tier, number) for tier in ("estimator", "classifier") for number in (1, 2)]
    assert [(each["tier"], each["round"]) for each in summary["rounds"]] == expected
    for each in summary["rounds"]:
        content = (finished_run / each["model_file"]).read_bytes()
        assert (
            hashlib.sha256(content).hexdigest()
            == each["model_sha256"]
            == mined[each["tx"]].model_sha256.hex()
        )
        assert cid_of(content) == each["model_cid"]
    manifest = (finished_run / "public/detector/detector.json").read_bytes()
    assert mined[summary["detector"]["tx"]].model_sha256 == hashlib.sha256(manifest).digest()


def test_devices_are_paid_by_their_samples_and_the_reference_verifier_agrees(finished_run, summary, ledger):
    pools = RewardPools(*ledger)
    history = pools.history()
    samples = [0] * 3
    for path in finished_run.glob("provider/evidence/*/round.json"):
        for index, entry in enumerate(json.loads(path.read_text())["accepted"]):
            samples[index] += entry["samples"]
    assert len(set(samples)) == 3
    for wallet, count in zip(wallets(finished_run), samples, strict=True):
        notes = wallet.scan(history)
        assert abs(len(notes) - 16 * count / sum(samples)) < 1
        assert all(ledger[0].balance_wei(note.payout_address) == note.value_wei for note in notes)
    assert len(history.payouts) == 16
    for payout in history.payouts:
        statement = history.pool_by_id[payout.pool_id].statement(payout.recipient, payout.relayer)
        assert triptych_reference.verify(statement, pools.signature_of(payout))
    funded, paid, fees = (int(summary["rewards"][f"{name}_wei"]) for name in ("funded", "paid", "fees"))
    assert funded == paid + fees > 0


def test_the_order_of_claims_is_not_that_of_the_devices(finished_run):
    assert turns_of_claimants(finished_run) > 2


def test_the_summary_counts_false_alerts_by_the_day():
    three_in_two_days = Mean(total=3, count=2 * 288)
    scores = Scores(
        episodes_caught={"exported": Mean(total=1, count=4)}, false_alerts={"exported": three_in_two_days}
    )
    episodes = summarise._episodes(scores)
    assert (episodes.false_alerts_per_day, episodes.days, episodes.episode_recall) == (1.5, 2, 0.25)


def test_secrets_stay_with_their_owners(finished_run):
    outside = [
        p for p in finished_run.rglob("*") if p.is_file() and not p.is_relative_to(finished_run / "devices")
    ]
    everything = b"".join(path.read_bytes() for path in outside)
    for wallet in wallets(finished_run):
        assert f"{wallet.keys.spend:064x}".encode() not in everything
        assert f"{wallet.keys.view:064x}".encode() not in everything
    public = b"".join(p.read_bytes() for p in outside if not p.is_relative_to(finished_run / "provider"))
    # A simulated run's summary and report have a row for each device, but the chain and the store name none.
    assert not re.search(rb"device-\d", b"".join(p.read_bytes() for p in outside if "public" in p.parts))
    for wallet in wallets(finished_run):
        assert wallet.meta_address.spend.hex().encode() not in public
    assert str(finished_run).encode() not in everything
    for private in (
        *filter(Path.is_file, finished_run.glob("devices/*/**/*")),
        *finished_run.glob("*/account.json"),
    ):
        assert stat.S_IMODE(private.stat().st_mode) == 0o600


def test_the_report_needs_no_other_file(finished_run):
    page = (finished_run / "report.html").read_text()
    addresses = re.findall(r'(?:src|href)="(?!#)([^"]{0,5})', page)
    assert len(addresses) > 3
    assert set(addresses) == {"data:"}
    assert "<script" not in page


@pytest.mark.slow
def test_the_script_repeats_a_seed_offline_with_other_keys(finished_run, summary, tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)
    script = ROOT / "scripts/run_federation.py"
    again = python(
        "-c", OFFLINE, script, "--config", "small.toml", "--out", "again", "--json", cwd=tmp_path
    ).json()
    assert hashes(again) == hashes(summary)
    assert again["run_id"] != summary["run_id"]
    keys = [wallet.keys.spend for run in (finished_run, tmp_path / "again") for wallet in wallets(run)]
    assert len(set(keys)) == 6


@pytest.mark.slow
def test_a_lone_device_with_another_seed_has_other_models_and_no_anonymity(summary, tmp_path):
    alone = small_run(tmp_path / "run", "--clients", 1, "--rounds", 1, "--seed", 1)
    assert alone["initial_models"][0]["model_sha256"] != summary["initial_models"][0]["model_sha256"]
    assert "No anonymity" in (tmp_path / "run/report.html").read_text()
