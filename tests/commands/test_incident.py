import csv
import io

import pytest

from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.incidents.reports import EPOCH_S
from tests.commands.folders import change_byte, moved, passed_audit, public_part
from tests.commands.invoke import isletguard

pytestmark = pytest.mark.slow


@pytest.fixture
def run(unclaimed_run, tmp_path):
    folder = moved(unclaimed_run, tmp_path)
    # To the start of a day, so that none ends during a test.
    chain = Chain.embedded(folder / "public/chain.jsonl")
    chain.wait(EPOCH_S - chain.now() % EPOCH_S)
    assert len(isletguard("members", "add", folder, "--json").json()["members"]) == 3
    return folder


def file(run, device, *arguments, kind="missed alert", description="No alert at 48 mg/dL."):
    sender = ("--device", f"device-000{device}")
    return isletguard(
        "incident", "file", run, *sender, "--kind", kind, "--description", description, "--json", *arguments
    )


def test_a_report_is_filed_read_rewarded_once_and_claimed_apart(run, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("Hypoglykämie at night\n"))
    filed = isletguard("incident", "file", run, "--device", "device-0002", "--kind", "alert", "--json").json()
    assert filed["ring_size"] == 3
    assert "has filed a report today" in file(run, 2).refusal()

    handed = public_part(run, tmp_path)
    assert [each["cid"] for each in isletguard("incident", "list", handed, "--json").json()["reports"]] == [
        filed["cid"]
    ]
    assert "key for reports" in isletguard("incident", "decrypt", handed).refusal()
    assert not any(b"at night" in path.read_bytes() for path in run.rglob("*") if path.is_file())
    (report,) = isletguard("incident", "decrypt", run, "--json").json()["reports"]
    assert (report["kind"], report["description"]) == ("alert", "Hypoglykämie at night")

    assert isletguard("incident", "reward", run, "--json").json()["waiting"] == 1
    paid = [isletguard("incident", "reward", run, "--fill", "--json").json() for _ in range(2)]
    assert [(each["answered"], len(each["transactions"])) for each in paid] == [(1, 1), (1, 0)]

    claim = ("wallet", "claim", run, "--device", "device-0002", "--json")
    assert "--reports" in isletguard(*claim, "--without-anonymity").err
    notes = isletguard("wallet", "scan", run, "--device", "device-0002", "--json").json()["notes"]
    assert [note["for_report"] for note in notes if note["state"] == "unclaimed"] == [True]
    assert isletguard(*claim, "--reports").json()["claimed"] == 1
    passed_audit(run)


def test_what_a_report_says_stays_text(run):
    filed = file(run, 1, "--details", " @SUM(A1)", kind="=1+1", description="\x1b[2J[red]a\u202e\nb")
    assert filed.status == 0
    shown = isletguard("incident", "decrypt", run).out
    assert r"\x1b[2J[red]a\u202e\nb" in shown
    (row,) = csv.DictReader(io.StringIO(isletguard("incident", "decrypt", run, "--csv").out))
    assert (row["kind"], row["details"]) == ("'=1+1", "' @SUM(A1)")
    assert row["description"].isprintable()


def test_a_damaged_report_hides_no_other_and_earns_nothing(run):
    cids = [file(run, device).json()["cid"] for device in (1, 2, 3)]
    change_byte(run / "public/reports" / cids[1], 100)
    reports = isletguard("incident", "decrypt", run, "--json").json()["reports"]
    assert [bool(each["problem"]) for each in reports] == [False, True, False]
    paid = isletguard("incident", "reward", run, "--pool-size", 2, "--json").json()
    assert (paid["answered"], paid["unreadable"], paid["waiting"]) == (2, 1, 0)


def test_the_excluded_cannot_report_or_return_and_a_ring_needs_three(run, tmp_path):
    members = isletguard("members", "exclude", run, "--device", "device-0001", "--json").json()["members"]
    assert sum(each["excluded"] for each in members) == 1
    assert "not a current member" in file(run, 1).refusal()
    assert "A ring needs 3" in file(run, 2).refusal()
    assert "excluded for good" in isletguard("members", "add", run, "--device", "device-0001").err

    key = isletguard("wallet", "new", "--out", tmp_path / "new.json", "--json").json()["member_key"]
    assert "is not a member" in isletguard("members", "exclude", run, "--key", key).refusal()
    assert isletguard("members", "add", run, "--key", key).status == 0
    assert key in isletguard("members", "list", run).out
    assert "A ring needs 3" in file(run, 2, "--ring", key).refusal()
    assert file(run, 2).json()["ring_size"] == 3


def test_bad_input_is_named(run):
    assert "too long" in file(run, 1, description="x" * 5000).refusal()
    assert "needs a kind" in file(run, 1, kind=" ").refusal()
    assert "one sender" in file(run, 1, "--device", "device-0002").refusal()
    assert "must be a member key" in isletguard("members", "add", run, "--key", "0x01").refusal()
    assert "whom to exclude" in isletguard("members", "exclude", run).refusal()
    assert "relayer's fee" in isletguard("incident", "reward", run, "--note-ether", "1e-6").refusal()
