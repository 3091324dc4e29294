"""isletguard classifiers"""

import base64
import json
import re
import shutil

import numpy as np
import pytest

from isletguard.analyses.classifiers.names import NAMES
from isletguard.analyses.classifiers.results import ClassifierComparison
from isletguard.analyses.classifiers.tables import comparison_tables
from isletguard.analyses.classifiers.windows import Windows
from isletguard.clients.profile import DeviceProfile
from isletguard.clients.storage import DeviceFolder
from isletguard.core.signals import STEPS_PER_DAY, Signals
from isletguard.fl.detectors.episodes.blocks import LEAD_STEPS
from isletguard.fl.detectors.episodes.injection import INJECTIONS
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.network import Tier
from isletguard.records.traces import trace_frame
from tests.commands.invoke import isletguard


@pytest.fixture
def flows(tmp_path):
    rng, labels = np.random.default_rng(0), ["normal", "normal", "scan", "<b>$\\x$\x1b"] * 50
    lines = [
        f"{rng.normal(5 * (label != 'normal')):.2f},{rng.choice(['tcp', 'udp'])},{row},{label}\n"
        for row, label in enumerate(labels)
    ]
    (path := tmp_path / "flows.csv").write_text("rate,protocol,id,label\n" + "".join(lines))
    return path


def test_every_classifier_learns_a_plain_table(flows):
    done = isletguard("classifiers", "--train", flows, "--ignore", "protocol", "--json")
    comparison = done.json()
    assert (tuple(comparison["results"]), comparison["left_out"]) == (NAMES, ["protocol", "id"])
    assert (comparison["test"]["rows"], comparison["majority_accuracy"]) == (60, 0.5)
    for name, result in comparison["results"].items():
        assert min(result["accuracy"], result["attack_recall"], result["auc"]) > 0.85, name
        assert name in done.err


@pytest.mark.parametrize(
    "only", [["Ridge", "random_forest"], ["ridge,random-forest"], ["random-forest", "--only", "ridge"]]
)
def test_only_takes_names_as_people_give_them(flows, only):
    comparison = isletguard("classifiers", "--only", *only, "--train", flows, "--json").json()
    assert list(comparison["results"]) == ["ridge", "random-forest"]


def test_a_seed_decides_the_sample_and_the_training(flows):
    def curve(seed):
        arguments = f"--only random-forest --label protocol --normal tcp --sample 60 --seed {seed}".split()
        comparison = isletguard("classifiers", "--train", flows, *arguments, "--json").json()
        assert comparison["training"]["rows"] == 60
        return comparison["results"]["random-forest"]["roc"]

    assert curve(1) == curve(1) != curve(2)


def test_the_page_has_its_charts_and_keeps_labels_as_text(flows, tmp_path):
    page = tmp_path / "page.html"
    done = isletguard("classifiers", "--train", flows, "--test", flows, "--only", "ridge", "--out", page)
    assert "features of a training row: 200." in " ".join(done.out.split())
    assert "\x1b" not in done.out and "<b>" not in page.read_text()
    charts = [base64.b64decode(each) for each in re.findall(r'base64,([^"]+)', page.read_text())]
    assert len(charts) == 4
    assert not any(b"<b>" in chart or b"\x1b" in chart for chart in charts)
    assert "already exists" in isletguard("classifiers", "--train", flows, "--out", page).refusal()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "give a run folder, or --train"),
        ("--test FLOWS", "give a run folder, or --train"),
        ("nowhere", "not a finished run"),
        ("nowhere --label kind", "for files, not for a run"),
        ("nowhere --train FLOWS", "not both"),
        ("--train nowhere.csv", "cannot read nowhere.csv"),
        ("--train FLOWS --only ridge xgboost", "no classifier 'xgboost'"),
        ("--train FLOWS --only bilstm", "no classifier 'bilstm'"),
        ("--train FLOWS --normal scan --sample 20", "at least 10 normal rows"),
    ],
)
def test_refusals(flows, arguments, cause):
    words = [flows if word == "FLOWS" else word for word in arguments.split()]
    assert cause in isletguard("classifiers", *words).refusal()


def test_a_classifier_that_gives_up_is_named(tmp_path):
    (path := tmp_path / "flat.csv").write_text("rate,label\n" + "1,0\n1,1\n" * 16)
    arguments = "--train", path, "--test", path, "--only", "adaboost"
    assert "adaboost cannot learn these rows" in isletguard("classifiers", *arguments).refusal()


def test_a_run_is_compared_beside_its_bilstm(finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    arguments = "--only", "random-forest", "bilstm-retrained", run, "--sample", 1000, "--json"
    comparison = isletguard("classifiers", *arguments).json()
    assert comparison == json.loads((run / "evaluations" / "classifiers.json").read_text())
    assert (comparison["training"]["rows"], comparison["test_rows_in_training"]) == (1000, 0)
    results = comparison["results"]
    assert list(results) == ["random-forest", "bilstm-retrained", "bilstm"]
    assert results["bilstm"]["training_cpu_s"] is None
    assert all(each["auc"] > 0.6 for each in results.values()), results
    shutil.rmtree(run / "devices" / "device-0002")
    assert "needs all of" in isletguard("classifiers", run).refusal()


def test_a_records_training_windows_know_nothing_of_its_test_days(tmp_path):
    design, day = EpisodeSpec(), STEPS_PER_DAY
    shape = design.architecture(Tier.ESTIMATOR)

    def windows(name, later_mg_dl):
        signals, steps = Signals.unknown(20 * day), np.arange(20 * day)
        noise = np.random.default_rng(0).normal(size=len(steps))
        signals.glucose_mg_dl[:] = (
            140 + 40 * np.sin(steps / 30) + noise * (1 + later_mg_dl * (steps >= 19 * day))
        )
        profile = DeviceProfile(validation_from_step=17 * day, test_from_step=19 * day, lent_steps=LEAD_STEPS)
        (folder := tmp_path / name / "device").mkdir(parents=True)
        (folder / "device.json").write_text(profile.model_dump_json())
        trace_frame(signals).to_csv(folder / "trace.csv", index=False)
        source = Windows(DeviceFolder(folder), design, lambda seen: np.zeros((len(seen), shape.outputs)), 0)
        return source.training(50), source.test(500)

    (training, test), (same, other) = windows("calm", 0), windows("rough", 5)
    assert training.features.equals(same.features)
    assert not test.features.equals(other.features)
    assert set(test.labels) == {"normal", *INJECTIONS}


def test_nsl_kdd_stands_beside_the_paper(shared):
    folder = shared / "data" / "nsl-kdd"
    files = "--train", folder / "KDDTrain.zip", "--test", folder / "KDDTest+.txt"
    comparison = ClassifierComparison.model_validate(
        isletguard("classifiers", *files, "--only", "ridge", "--json").json()
    )
    assert (comparison.features, len(comparison.unseen_attacks)) == (41, 17)
    assert comparison.results["ridge"].accuracy == pytest.approx(0.7777, abs=0.02)
    assert comparison_tables(comparison)[-1].rows[0][2] == "77.77%"
