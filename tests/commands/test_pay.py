"""Providers that pay falsely, each before the wallets and the audit, on the rounds of one short run."""

import json
import shutil
from dataclasses import replace

import pytest

from isletguard.core.errors import DistrustError
from isletguard.ledger.crypto.stealth import StealthKeys
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.onchain.connection import open_ledger
from isletguard.run.devices import device_folders, open_device
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.server import pay_evidence, payroll
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.pay_evidence import AGREEMENT, ALLOCATION, Agreement, Allocation
from tests.commands.folders import change_json, failures, moved, passed_audit, public_part, summary_of
from tests.commands.invoke import isletguard, small_run

FIRST, SECOND, SMALLEST = (f"device-000{number}" for number in (1, 2, 3))
OWN_KEYS = StealthKeys(5, 7).meta_address


class Stop(BaseException):
    pass


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run that stopped just before it paid."""

    def stop(*_):
        raise Stop

    folder = tmp_path_factory.mktemp("trained") / "run"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Stop):
        patch.setattr(payroll.Payroll, "pay", stop)
        small_run(folder, "--rounds", 1, "--no-claim")
    return folder


def paid(trained, tmp_path):
    run = moved(trained, tmp_path)
    isletguard("run", "--resume", "--out", run, "--json").json()
    return run


def verdicts(run):
    return {each["wallet"]: each for each in isletguard("wallet", "scan", run, "--json").json()["pay"]}


def reasons(run):
    return " ".join(each["reason"] for each in failures(run) if each["check"] in ("terms", "pay"))


def test_honest_pay_is_what_each_wallet_and_the_summary_say(unclaimed_run):
    summary, checks = summary_of(unclaimed_run), verdicts(unclaimed_run)
    assert summary["wallets"] == {"right": 3}
    notes = {each["name"]: each["notes"] for each in summary["devices"]}
    assert notes == {FIRST: 6, SECOND: 5, SMALLEST: 5}
    assert {name: (each["found"], each["due"]) for name, each in checks.items()} == {
        name: (count, count) for name, count in notes.items()
    }
    assert f"{FIRST} found 6 notes" in isletguard("wallet", "scan", unclaimed_run).err


@pytest.mark.slow
def test_notes_that_the_weights_do_not_give_are_caught_twice(trained, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pay_evidence, "allocate", lambda *_: {FIRST: 2, SECOND: 2, SMALLEST: 28})
        run = paid(trained, tmp_path)
    assert f"{SMALLEST} has 28 of the notes" in reasons(run)
    assert "gives it a share of" in verdicts(run)[FIRST]["faults"][0]
    assert summary_of(run)["wallets"] == {"right": 1, "wrong": 2}


@pytest.mark.slow
def test_weights_that_the_rule_does_not_give_are_caught_twice(trained, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(payroll, "weigh", lambda *_: {FIRST: 1.0, SECOND: 1.0, SMALLEST: 14.0})
        run = paid(trained, tmp_path)
    assert f"{SMALLEST} was given a share of 14.00 notes" in reasons(run)
    assert "the rounds' roots prove" in verdicts(run)[FIRST]["faults"][0]


@pytest.mark.slow
def test_notes_that_the_provider_keeps_are_caught_twice(trained, tmp_path, monkeypatch):
    fund = RewardPools.fund

    def keep_one(pools, sender, run_id, index, payees, *rest):
        return fund(pools, sender, run_id, index, [OWN_KEYS, *payees[1:]], *rest)

    monkeypatch.setattr(RewardPools, "fund", keep_one)
    run = paid(trained, tmp_path)
    assert "pool 0 has 1 of 16 notes that are not for the devices" in reasons(run)
    assert summary_of(run)["wallets"] == {"right": 2, "wrong": 1}
    # An outsider cannot tell, and is told so.
    results = {each["name"]: each["result"] for each in passed_audit(public_part(run, tmp_path))["checks"]}
    assert (results["terms"], results["pay"]) == ("passed", "not made")


def test_neither_the_rule_nor_a_payee_can_be_changed_afterwards(unclaimed_run, tmp_path):
    run = moved(unclaimed_run, tmp_path)
    change_json(run / "summary.json", lambda summary: summary["config"].update(reward="equal"))
    change_json(
        run / f"provider/evidence/{AGREEMENT}.json",
        lambda stored: stored["result"]["payees"].update({FIRST: str(OWN_KEYS)}),
    )
    said = reasons(run)
    assert "reward rule, seed or notes are not those" in said
    assert "terms and payees are not those" in said


def test_a_device_keeps_no_statement_but_its_own_committed_one(unclaimed_run, tmp_path):
    folder = RunFolder(moved(unclaimed_run, tmp_path))
    stored, settings = Checkpoints(folder.evidence), RunPlan.load(folder).settings
    statements = stored.load(AGREEMENT, Agreement).statements(stored.load(ALLOCATION, Allocation))
    device = open_device(settings, device_folders(settings, folder)[0], open_ledger(folder).registry)
    own = statements[FIRST]
    device.settle(own)
    for false in (
        statements[SECOND],
        own.model_copy(update={"notes": 5}),
        own.model_copy(update={"totals": own.totals.model_copy(update={"raised": 9})}),
        own.model_copy(update={"terms": own.terms.model_copy(update={"rule": "equal"})}),
    ):
        with pytest.raises(DistrustError, match="does not commit"):
            device.settle(false)
    with pytest.raises(DistrustError, match="does not commit"):
        replace(device, name=SECOND).settle(own)


def test_a_wallet_without_its_statement_says_that_it_cannot_tell(unclaimed_run, tmp_path):
    run = moved(unclaimed_run, tmp_path)
    shutil.rmtree(run / "devices" / FIRST / "wallet.json.pay")
    assert {key: verdicts(run)[FIRST][key] for key in ("found", "due", "verdict")} == {
        "found": 6,
        "due": None,
        "verdict": "unchecked",
    }


@pytest.mark.slow
def test_a_users_rule_sees_updates_and_is_audited_only_when_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_rule.py").write_text(
        "def useful(work):\n"
        "    first = work.rounds[0]\n"
        "    assert first.updates['device-0001'].keys() == first.model.keys()\n"
        "    return {name: max(first.utility([name]), 0) for name in first.samples}\n"
    )
    run, rule = tmp_path / "run", ("--reward", "own_rule:useful")
    summary = small_run(run, "--rounds", 1, "--no-claim", *rule, settings="rewards.total_ether = 0.4")
    assert (summary["wallets"], summary["rewards"]["funded_wei"]) == ({"right": 3}, str(4 * 10**17))

    def pay_check(*named):
        checks = json.loads(isletguard("audit", run, "--json", *named).out)["checks"]
        return next(each for each in checks if each["name"] == "pay")

    assert (pay_check()["result"], pay_check(*rule)["result"]) == ("not made", "passed")
    with (run / "provider/reference/trace.csv").open("a") as file:
        file.write("\n")
    assert pay_check(*rule)["result"] == "FAILED"
