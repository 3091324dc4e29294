"""What anyone gets of a run on real people: hashes of its models, and no figures of one or two people."""

import json
import shutil
import stat

import numpy as np
import pytest

from isletguard.analyses.evaluate.cases import fewest_real_people, injected_case
from isletguard.analyses.evaluate.results import Evaluation
from isletguard.analyses.evaluate.view import ANALYSES
from isletguard.fl.detectors.episodes.injection import INJECTIONS
from isletguard.monitor import open_monitor
from isletguard.records.traces import trace_frame
from isletguard.report.page import keep_analysis
from isletguard.run.folder import RunFolder
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.loop import start_loop
from tests.commands.folders import change_json, failures, moved, passed_audit, public_part, summary_of
from tests.commands.invoke import isletguard


def files_for_anyone(run):
    secret = ("provider", "devices", "relayer", "helper")
    return [p for p in run.rglob("*") if p.is_file() and p.relative_to(run).parts[0] not in secret]


def as_records_of_0_2_0(finished_run, tmp_path, people):
    """A run as 0.2.0 left one on records: everything in public/, and no count of people."""
    run = moved(finished_run, tmp_path)

    def relabel(summary):
        summary["data"] = "records"
        del summary["people"]
        if people != summary["config"]["clients"]:
            summary["people"] = people

    change_json(run / "summary.json", relabel)
    change_json(run / "plan.json", lambda plan: plan.update(data="records"))
    return run


@pytest.fixture(scope="module")
def people():
    loop = start_loop(["adult#002", "adult#003", "adult#004"], EVERYDAY, 9, 0, "")
    loop.advance()
    return [loop.seen[row] for row in range(3)]


@pytest.fixture(scope="module")
def evaluated(finished_run, people, tmp_path_factory):
    run = moved(finished_run, folder := tmp_path_factory.mktemp("evaluated"))
    trace_frame(people[0]).to_csv(folder / "one.csv", index=False)
    result = isletguard("evaluate", run, "--no-retrain", "--episodes", 1, "--records", folder / "one.csv")
    return run, result


def test_publish_withholds_the_models_of_real_people_unless_they_consent(finished_run, tmp_path):
    run = as_records_of_0_2_0(finished_run, tmp_path, 3)
    summary = summary_of(run)
    trained = [(run / each["model_file"]).read_bytes() for each in summary["rounds"]]
    trained += [path.read_bytes() for path in (run / "public/detector").iterdir()]
    result = isletguard("publish", run, "--car", tmp_path / "a.car", "--json")
    assert result.json()["cids"] == [each["model_cid"] for each in summary["initial_models"]]
    assert "--members-consent" in result.err
    assert not any(model in (tmp_path / "a.car").read_bytes() for model in trained)
    result = isletguard("publish", run, "--car", tmp_path / "b.car", "--members-consent", "--json")
    assert result.json()["withheld"] == []
    assert all(model in (tmp_path / "b.car").read_bytes() for model in trained)


@pytest.mark.slow
def test_resuming_a_finished_run_takes_its_models_and_figures_out_of_public(finished_run, tmp_path):
    run = as_records_of_0_2_0(finished_run, tmp_path, 2)
    before = summary_of(run)
    models = {(run / each["model_file"]).read_bytes() for each in before["rounds"]}
    models |= {path.read_bytes() for path in (run / "public/detector").iterdir()}
    printed = isletguard("run", "--resume", "--out", run, "--json").json()
    assert not models & {path.read_bytes() for path in files_for_anyone(run)}
    assert (printed["classifier"], printed["estimator"]) == (before["classifier"], before["estimator"])

    after, loss = summary_of(run), before["rounds"][0]["validation_loss"]
    assert (after["classifier"], after["estimator"], after["detector"]["threshold"]) == (None, None, None)
    assert str(loss) not in json.dumps(after)
    assert f"{loss:.4f}" not in (run / "report.html").read_text()
    assert f"{loss:.4f}" in (run / "provider/report.html").read_text()
    assert stat.S_IMODE((run / "provider/summary.json").stat().st_mode) == 0o600
    open_monitor(run)
    assert not any("only their hashes" in limit for limit in passed_audit(run)["limits"])

    handed = public_part(run, tmp_path)
    assert any("only their hashes" in limit for limit in passed_audit(handed)["limits"])
    assert isletguard("audit", handed).out.count("The files themselves are not here.") == 2
    change_json(handed / "summary.json", lambda each: each["rounds"][0].update(model_sha256="00" * 32))
    assert [each["round"] for each in failures(handed)] == [1]


def test_a_simulated_run_without_its_models_fails_the_audit(finished_run, tmp_path):
    shutil.rmtree((run := moved(finished_run, tmp_path)) / "public/store")
    assert failures(run)


def test_one_persons_evaluation_goes_to_the_provider_alone(evaluated):
    run, result = evaluated
    assert f"Report: {run / 'provider/report.html'}" in result.out
    assert not (run / "evaluations/records.json").exists()
    assert "of readings in range" not in (run / "report.html").read_text()
    assert "of readings in range" in (run / "provider/report.html").read_text()


@pytest.mark.slow
def test_a_few_peoples_evaluation_is_public_without_its_intervals(evaluated, tmp_path):
    run = moved(evaluated[0], tmp_path)
    whole = Evaluation.model_validate_json((run / "provider/evaluations/records.json").read_bytes())
    keep_analysis(RunFolder(run), ANALYSES["records"], whole.model_copy(update={"real_people": 3}))
    public = Evaluation.model_validate_json((run / "evaluations/records.json").read_bytes())
    assert public.episode_recall == whole.episode_recall
    assert whole.intervals
    assert not any(each.intervals for each in (public, *public.attacks.values(), *public.baselines.values()))
    keep_analysis(RunFolder(run), ANALYSES["records"], whole.model_copy(update={"real_people": 6}))
    assert not [*(run / "provider/evaluations").iterdir(), *run.glob("provider/report.html")]


def test_a_kind_of_attack_that_few_people_met_counts_as_their_figure(people):
    def case(signals, kinds):
        return injected_case(signals, "", kinds, np.random.default_rng(0))

    assert fewest_real_people([case(each, ["noisy_replay"]) for each in people]) == 3
    first, *others = people
    cases = [case(first, list(INJECTIONS)), *(case(each, ["noisy_replay"]) for each in others)]
    assert fewest_real_people(cases) == 1
