import io
import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from eth_account import Account

from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.rewards.notes import YEAR_S
from tests.commands.folders import (
    change_byte,
    moved,
    passed_audit,
    public_part,
    summary_of,
    turns_of_claimants,
)
from tests.commands.invoke import isletguard, python

FIRST = ("--device", "device-0001")


@pytest.fixture
def run(unclaimed_run, tmp_path):
    return moved(unclaimed_run, tmp_path)


def notes(*arguments):
    return isletguard("wallet", "scan", "--json", *arguments).json()["notes"]


@pytest.mark.slow
def test_two_processes_claim_each_note_once_and_the_summary_follows(run):
    assert [note["state"] for note in notes(run)] == ["unclaimed"] * 16
    command = ("-c", "from isletguard.cli import main; main()", "wallet", "claim", run, "--json")
    with ThreadPoolExecutor() as threads:
        claimed = [each.json() for each in threads.map(lambda _: python(*command), range(2))]
    assert sorted(each["claimed"] for each in claimed) == [0, 16]
    assert turns_of_claimants(run) > 2

    rewards = summary_of(run)["rewards"]
    assert (rewards["unclaimed_wei"], rewards["pools"][0]["one_window"]) == ("0", True)
    balances = isletguard("wallet", "balance", run, "--json").json()["wallets"].values()
    assert sum(int(each["held_wei"]) for each in balances) == int(rewards["paid_wei"]) > 0
    assert "if claimed in one window" not in (run / "report.html").read_text()
    passed_audit(run)


@pytest.mark.slow
def test_a_lone_claim_needs_consent_and_the_rest_can_be_refunded(run):
    own_file = ("--wallet", run / "devices/device-0001/wallet.json")
    assert "no anonymity" in isletguard("wallet", "claim", run, *FIRST, *own_file).refusal()
    assert {note["state"] for note in notes(run)} == {"unclaimed"}
    lone = isletguard("wallet", "claim", run, *FIRST, "--without-anonymity", "--json")
    assert "no anonymity" in lone.err
    assert (lone.json()["claimed"], lone.json()["anonymous"]) == (len(notes(run, *FIRST)), False)
    assert "No anonymity is promised" in (run / "report.html").read_text()

    early = isletguard("wallet", "refund", run)
    assert early.status == 1
    assert "No deadline has passed" in early.err
    unclaimed_wei = summary_of(run)["rewards"]["unclaimed_wei"]
    Chain.embedded(run / "public/chain.jsonl").wait(YEAR_S)
    assert isletguard("wallet", "refund", run, "--json").json()["refunded_wei"] == unclaimed_wei != "0"
    assert isletguard("wallet", "refund", run, "--json").json()["transactions"] == []
    summary = summary_of(run)
    assert (summary["rewards"]["refunded_wei"], summary["rewards"]["unclaimed_wei"]) == (unclaimed_wei, "0")
    assert summary["transactions"][-1]["operation"] == "refund"
    assert {note["state"] for note in notes(run, "--device", "device-0002")} == {"refunded"}
    passed_audit(run)


def test_two_secrets_and_the_chain_give_back_every_payout(finished_run, tmp_path, monkeypatch):
    secrets = json.loads((finished_run / "devices/device-0001/wallet.json").read_text())
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{secrets['spend']}\n0x{secrets['view']}\n"))
    recovered = isletguard("wallet", "recover", "--out", tmp_path / "wallet.json")
    assert recovered.status == 0
    assert secrets["spend"] not in recovered.out + recovered.err

    chosen = (public_part(finished_run, tmp_path), "--wallet", tmp_path / "wallet.json")
    found = notes(*chosen)
    assert [note["tx"] for note in found] == [note["tx"] for note in notes(finished_run, *FIRST)]
    assert {note["state"] for note in found} == {"claimed"}

    address, keystore = found[0]["payout_address"], tmp_path / "key.json"
    export = ("wallet", "export", *chosen, "--address", address, "--out", keystore)
    monkeypatch.setenv("ISLETGUARD_PASSWORD", "open sesame")
    assert isletguard(*export).status == 0
    assert Account.from_key(Account.decrypt(keystore.read_text(), "open sesame")).address == address
    assert stat.S_IMODE(keystore.stat().st_mode) == 0o600
    assert "already exists" in isletguard(*export).refusal()


@pytest.mark.parametrize("typed", ["", "a secret phrase\n", "0\n0\n", "f" * 64 + "\n1\n"])
def test_bad_secrets_are_refused_and_not_repeated(typed, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert "phrase" not in isletguard("wallet", "recover", "--out", tmp_path / "wallet.json").refusal()
    assert not (tmp_path / "wallet.json").exists()


def test_bad_input_is_named(run, tmp_path):
    handed = public_part(run, tmp_path)
    export = ("export", run, "--out", tmp_path / "key.json", "--address")
    for arguments, cause in [
        (("scan",), "name a run's folder"),
        (("scan", tmp_path), "neither a run nor a deployment"),
        (("scan", run, "--device", "../provider"), "has no device"),
        (("scan", run, "--wallet", run / "summary.json"), "isletguard-wallet/1"),
        (("scan", handed), "holds no device's wallet"),
        (("claim", run, "--budget", "1"), "no use on the embedded chain"),
        (("refund", handed), "does not hold the key of the provider"),
        ((*export, "0x12"), "not a payout address"),
        ((*export, notes(run)[0]["payout_address"]), "ISLETGUARD_PASSWORD"),
    ]:
        assert cause in isletguard("wallet", *arguments).refusal()


def test_a_damaged_chain_is_not_read_as_a_shorter_one(run):
    change_byte(run / "public/chain.jsonl", -200)
    result = isletguard("wallet", "scan", run)
    assert result.status == 1
    assert "changed or is damaged" in result.err
