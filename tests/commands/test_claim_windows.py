"""What `wallet claim` and a run's summary say when claims go out in parts, or fail."""

import json

import pytest

from isletguard.ledger.errors import LedgerError
from tests.commands.folders import change_json, failures, moved, summary_of
from tests.commands.invoke import isletguard


@pytest.fixture
def run(unclaimed_run, tmp_path):
    return moved(unclaimed_run, tmp_path)


@pytest.mark.slow
def test_a_resumed_run_does_not_call_three_windows_one(run):
    for device in ("device-0001", "device-0002"):
        isletguard("wallet", "claim", run, "--device", device, "--without-anonymity", "--json").json()
    (run / "summary.json").unlink()
    change_json(run / "plan.json", lambda plan: plan.update(claim=True))
    summary = isletguard("run", "--resume", "--out", run, "--json").json()
    claims = [each["claims"] for each in summary["transactions"] if each["operation"] == "claim"]
    assert (len(claims), sum(claims), summary["rewards"]["pools"][0]["one_window"]) == (3, 16, False)
    change_json(run / "summary.json", lambda old: old["rewards"]["pools"][0].update(one_window=True))
    assert [each["check"] for each in failures(run)] == ["summary"]


def test_a_damaged_or_missing_wallet_is_named_and_what_was_paid_is_said(run, monkeypatch):
    wallet = run / "devices/device-0002/wallet.json"
    for damage in ("{", json.dumps({"format": "isletguard-wallet/1", "spend": "0", "view": "1"})):
        wallet.write_text(damage)
        assert f"{wallet} is damaged" in isletguard("wallet", "claim", run).refusal()
    wallet.unlink()
    assert str(wallet) in isletguard("wallet", "claim", run, "--device", "device-0002").refusal()

    def fail(*_):
        raise LedgerError("The node has gone.")

    monkeypatch.setattr("isletguard.report.refresh.refresh", fail)
    result = isletguard("wallet", "claim", run, "--json")
    assert result.status == 1 and f"{wallet} is missing" in result.err
    notes = isletguard("wallet", "scan", run, "--json").json()["notes"]
    assert {note["state"] for note in notes} == {"claimed"} and summary_of(run)["rewards"]["paid_wei"] == "0"
    said = json.loads(result.out)
    assert (said["claimed"], int(said["paid_wei"])) == (
        len(notes),
        sum(int(each["value_wei"]) for each in notes),
    )
