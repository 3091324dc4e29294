"""What `gas` and `deploy` say a run costs, against real runs."""

import csv
import io
from pathlib import Path

import pytest

from isletguard.ledger.chain.connection import Chain
from tests.commands.folders import change_json, moved, passed_audit, summary_of
from tests.commands.invoke import isletguard, small_run
from tests.ledger.fake_node import fake_node

PARTS = ("deployment", "records", "funding", "claims", "run", "total")


def assert_projected(run):
    config = summary_of(run)["config"]
    sizes = ("--clients", config["clients"], "--rounds", config["rounds"])
    projection = isletguard("gas", *sizes, "--json").json()["projection"]
    cost = isletguard("gas", run, "--json").json()["cost"]
    assert cost["total"]["gas"] == sum(each["gas_used"] for each in summary_of(run)["transactions"])
    for part in PARTS:
        # Funding draws a number of attempts, each of which costs gas.
        tolerance = 0.3 if part == "funding" else 0.01 if part in ("deployment", "records") else 0.05
        assert projection[part]["gas"] == pytest.approx(cost[part]["gas"], rel=tolerance), part
    assert projection["rewards"] == cost["rewards"]


def test_the_projection_is_that_of_a_run(finished_run):
    assert_projected(finished_run)


@pytest.mark.slow
def test_the_projection_holds_for_other_devices_and_rounds(tmp_path):
    small_run(tmp_path / "run", "--clients", 7, "--rounds", 3)
    assert_projected(tmp_path / "run")


def test_costs_follow_the_users_prices(finished_run):
    prices = ("--gas-price", 1.5, "--rate", 2000, "--currency", "EUR")
    report = isletguard("gas", finished_run, *prices, "--clients", 1000, "--json").json()
    for table in ("cost", "projection"):
        total = report[table]["total"]
        assert total["money"] == pytest.approx(total["gas"] * 1.5e-9 * 2000)
    for row in (*report["operations"], *report["paper"], *report["rings"]):
        assert row["mean_ether"] == pytest.approx(row["mean_gas"] * 1.5e-9)
    assert (report["projection"]["pool_size"], report["projection"]["rounds"]) == (256, 2)
    shown = isletguard("gas", finished_run, *prices).out
    assert "20 gwei" not in " ".join(shown.split())
    assert f"{report['cost']['total']['money']:,.2f}" in shown and "EUR" in shown
    assert all(text in " ".join(shown.split()) for text in ("at 2 rounds a tier", "288,798", "301,233"))
    rows = csv.DictReader(io.StringIO(isletguard("gas", finished_run, *prices, "--csv").out))
    assert {row["part"]: row["gas"] for row in rows}["run"] == str(report["cost"]["run"]["gas"])


def test_there_is_no_gas_for_each_update_before_the_claims_are_in(unclaimed_run, tmp_path):
    run = moved(unclaimed_run, tmp_path)
    assert summary_of(run)["gas_per_update"] is None
    for shown in (isletguard("gas", run).out, (run / "report.html").read_text()):
        assert "for each accepted update" not in " ".join(shown.split())
    assert not isletguard("gas", run, "--json").json()["cost"]["complete"]

    # 0.2.0 stated one, which its audit must still accept.
    summary = summary_of(run)
    spent = sum(each["gas_used"] for each in summary["transactions"] if each["operation"] != "deploy")
    change_json(run / "summary.json", lambda each: each.update(gas_per_update=spent / 6))
    passed_audit(run)
    assert isletguard("wallet", "claim", run).status == 0
    assert summary_of(run)["gas_per_update"] > spent / 6


def test_deploy_estimates_without_spending_and_then_says_what_it_cost(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with fake_node() as node:
        node.faults["eth_gasPrice"] = lambda: {"result": hex(30 * 10**9)}
        options = ("deploy", "--rpc", node.url, "--rate", 100, "--json")
        estimate = isletguard(*options, "--estimate").json()["projection"]
        assert (estimate["gas_price_gwei"], Chain.connect(node.url).block_number()) == (30, 0)
        assert not Path("deployments").exists()
        cost = isletguard(*options).json()["cost"]
    assert cost["deployment"] == pytest.approx(estimate["deployment"], rel=0.01)


@pytest.mark.parametrize(
    "option",
    [
        "--gas-price=-1",
        "--gas-price=nan",
        "--rate=0",
        "--rate=inf",
        "--currency=EUR",
        "--clients=0",
        "--pool-size=1",
    ],
)
def test_a_bad_figure_is_named(option):
    assert option.partition("=")[0] in isletguard("gas", option).refusal()
