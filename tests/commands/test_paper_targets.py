"""The whole job in the paper's setting and at its full size, held to the figures that the manual promises."""

import pytest

from tests.commands.invoke import ROOT, isletguard

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    config = ROOT / "configs" / "paper.toml"
    return isletguard("run", "--config", config, "--out", tmp_path_factory.mktemp("full"), "--json").json()


def test_the_estimator_beats_the_last_value_and_keeps_up_with_a_linear_model(summary):
    rmse, baselines = summary["estimator"]["rmse_mg_dl"], summary["estimator"]["baselines"]
    assert 3 <= baselines["last_value"] <= 4
    assert rmse < baselines["last_value"]
    assert rmse <= 1.05 * baselines["linear"]


def test_the_exported_classifier_is_good_and_small(summary):
    classifier = summary["classifier"]
    for measure in ("recall", "precision"):
        assert classifier[measure] >= max(0.96, classifier["before_export"][measure] - 0.005)
    assert len(classifier["recall_by_attack"]) == 6
    assert summary["detector"]["bytes"]["classifier"] < 25_161


def test_gas_for_each_update(summary):
    spent = sum(each["gas_used"] for each in summary["transactions"] if each["operation"] != "deploy")
    accepted = sum(each["accepted"] for each in summary["rounds"])
    assert accepted > 0.95 * 200
    assert summary["gas_per_update"] == spent / accepted <= 45_000
