import csv
import io

import pytest

from tests.commands.folders import summary_of
from tests.commands.invoke import ROOT, isletguard, python


def test_a_runs_gas_is_that_of_its_receipts_in_each_format(finished_run):
    claims = [each["gas_used"] for each in summary_of(finished_run)["transactions"] if each["ring_size"]]
    report = isletguard("gas", finished_run, "--json").json()
    row = next(each for each in report["operations"] if each["operation"] == "claim")
    assert (row["count"], row["min_gas"], row["max_gas"]) == (1, min(claims), max(claims))
    assert row["mean_ether"] == pytest.approx(sum(claims) * 20e-9)
    assert (report["rings"][0]["ring_size"], report["rings"][-1]["ring_size"]) == (2, 256)
    assert "Not from this run" in report["rings_source"]

    rows = list(csv.DictReader(io.StringIO(isletguard("gas", finished_run, "--csv").out)))
    assert [int(each["max_gas"]) for each in rows] == [
        each["max_gas"] for table in ("operations", "paper", "rings") for each in report[table]
    ]
    shown = isletguard("gas", finished_run).out
    assert f"{max(claims):,}" in shown
    assert "Table VIII" in shown
    page = (finished_run / "report.html").read_text()
    assert all(text in page for text in ("Table VIII", "size of its ring", "Anonymity of each pool"))


@pytest.mark.slow
def test_the_script_measures_a_ring_that_is_not_shipped():
    (ring,) = python(ROOT / "scripts/gas_report.py", "--ring-size", 3, "--json").json()["rings"]
    assert (ring["ring_size"], ring["count"]) == (3, 3)
    assert 105_000 < ring["min_gas"] <= ring["max_gas"] < 140_000


def test_bad_input_is_named():
    assert "2 to 256 notes" in isletguard("gas", "--ring-size", 257).refusal()
    assert "choose one" in isletguard("gas", "--json", "--csv").refusal()
