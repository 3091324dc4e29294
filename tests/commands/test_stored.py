"""What each release stored opens whole.

Each archive holds a short run with one wallet claimed, members, a report and each analysis; a trace; and what
that release's `detect` and `wallet scan` made of them. From 0.3.0 on, scripts/dev/store_release.py writes it
and adds the release's other formats. Its keys were only ever on its own embedded chains.
"""

import json
import lzma
import re
import shutil
import sys
import tarfile
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

from isletguard.core.signals import STEPS_PER_HOUR
from isletguard.core.values import Value
from isletguard.monitor import open_monitor
from isletguard.monitor.personal_model import PersonalModel
from tests.commands.folders import passed_audit, summary_of
from tests.commands.invoke import ROOT, isletguard, python

OLD, SCRIPTED = ["0.1.0", "0.2.0"], ["0.3.0"]
FORMAT_NAME = re.compile(rb"isletguard-[a-z-]+/[0-9]+")
NOT_STORED = {
    # Labels within hashes, and messages that are not kept.
    *("fingerprint/1", "shares/1", "confirmation/1", "relayer/1"),
    # Output of --json that IsletGuard never reads again.
    *("compliance/1", "drift-predictions/1", "reproduction/1", "runs/1", "threats/1"),
    # It ships with the code that reads it.
    "ring-gas/1",
}
each_old = pytest.mark.parametrize("run", OLD, indirect=True)
each_scripted = pytest.mark.parametrize("run", SCRIPTED, indirect=True)
each_release = pytest.mark.parametrize("run", OLD + SCRIPTED, indirect=True)


@pytest.fixture
def run(request, tmp_path, monkeypatch):
    """The release's open run. The rest of its archive lies beside it, in the working folder."""
    with tarfile.open(ROOT / f"tests/stored/{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return Path("run")


def declared_formats():
    """Each format's name in the product's source, with a module that names it."""
    for folder in ("isletguard", "clients", "fl", "ledger", "server"):
        for path in (ROOT / folder).rglob("*.py"):
            module = path.relative_to(ROOT).with_suffix("").as_posix().removeprefix("isletguard/")
            for name in FORMAT_NAME.findall(path.read_bytes()):
                yield name.decode(), "isletguard." + module.replace("/", ".")


def test_an_archive_holds_each_format_that_the_source_declares():
    # NumPy stores text with three zero bytes after each letter.
    contents = (lzma.decompress(path.read_bytes()) for path in ROOT.glob("tests/stored/*.tar.xz"))
    stored = {name.decode() for each in contents for name in FORMAT_NAME.findall(each.replace(b"\0", b""))}
    missing = {name.removeprefix("isletguard-") for name in dict(declared_formats()).keys() - stored}
    assert missing == NOT_STORED, "Have scripts/dev/store_release.py store a new format, and run it."


def is_to_claim(note):
    return note["state"] == "unclaimed" and not note.get("for_report")


def subclasses(kind):
    return [each for child in kind.__subclasses__() for each in (child, *subclasses(child))]


@pytest.mark.slow
@each_scripted
def test_each_of_its_documents_is_read_by_the_class_of_its_format(run):
    """This reaches the files of nodes and helpers, whose certificates are too old to start them with."""
    for _, module in declared_formats():
        import_module(module)
    kinds = [each for each in subclasses(Value) if "format" in each.model_fields]
    read = set()
    for path in Path().rglob("*.json"):
        name = json.loads(content := path.read_bytes()).get("format")
        if kind := next((each for each in kinds if each.model_fields["format"].default == name), None):
            read.add(kind.model_validate_json(content).format.removeprefix("isletguard-"))
    assert read >= {"member/1", "helper-access/1", "helper-roster/1", "patient-sources/1", "dataset/1"}


@pytest.mark.slow
@each_release
def test_its_wallets_reports_and_analyses_open(run):
    notes = json.loads(Path("notes.json").read_text())
    assert as_far_as(notes, isletguard("wallet", "scan", run, "--json").json()) == notes
    (report,) = isletguard("incident", "decrypt", run, "--json").json()["reports"]
    assert report["description"] == "It stopped at night."
    claimed = isletguard("wallet", "claim", run, "--json").json()["claimed"]
    assert claimed == sum(is_to_claim(each) for each in notes["notes"]) > 0
    passed_audit(run)
    page = (run / "report.html").read_text()
    for title in (
        "Labelled traces",
        "The worst attacks found",
        "Readiness",
        "Drift",
        "Other classifiers",
    ):
        assert f">{title}</h2>" in page


@each_old
def test_its_detector_reads_its_trace_as_before(run, monkeypatch):
    """Today's monitor differs on purpose in four ways. The first is undone here, and the others are named."""
    # It counts the days to a calibration in readings, where these releases counted gaps too.
    learn = PersonalModel.learn
    monkeypatch.setattr(PersonalModel, "learn", lambda self, watched: learn(self, True))
    assert isletguard("detect", run, "trace.csv", "--out", "now.csv").status == 0
    now, then, trace = map(pd.read_csv, ("now.csv", "verdicts.csv", "trace.csv"))
    assert now.time.equals(then.time)
    assert now.forecast_5_mg_dl.isna().equals(then.forecast_5_mg_dl.isna())
    assert (now.forecast_5_mg_dl - then.forecast_5_mg_dl).abs().max() < 1

    # Its check of the dose finds every step of the overdose.
    attacked = trace.attack.notna()
    assert (now.status[attacked] == "suspicious").all()
    assert now.signal[attacked & (now.alert == 1)].tolist() == ["dose"]
    # The model is not shown those doses, so it has no memory of them in the next two hours.
    remembered = attacked.rolling(2 * STEPS_PER_HOUR, min_periods=1).max() == 1
    # A reading after a gap is not `normal` if the model had nothing to compare it with.
    unjudged = trace.glucose_mg_dl.shift().isna() & (then.status == "normal") & (now.status == "warm_up")
    assert unjudged.sum() <= 1

    # Another processor may round an int8 step the other way.
    assert (now.status == then.status)[~remembered & ~unjudged].mean() > 0.98
    assert ((now.score - then.score)[~remembered].abs() > 0.01).mean() < 0.02
    assert now.alert.sum() <= then.alert.sum() + 1


def comparable(summary):
    """Python 3.12 sums floats more exactly than 3.11, which shows in a pool's last digit."""
    return json.loads(json.dumps(summary | {"seconds": {}}), parse_float=lambda text: round(float(text), 12))


def as_far_as(old, new):
    """The new value without the keys that later releases added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(each, new[key]) for key, each in old.items()}
    if isinstance(old, list):
        return [as_far_as(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.slow
@each_old
def test_it_goes_on_from_its_checkpoints(run):
    before = summary_of(run)
    for name in ("summary.json", "provider/checkpoints/outcome.json"):
        (run / name).unlink()
    shutil.rmtree(run / "evaluations")
    after = isletguard("run", "--resume", "--out", run, "--json").json()
    for each in after["transactions"]:
        assert each.pop("claims") == (1 if each["operation"] == "claim" else None)
    # Earlier releases stated this figure before the claims were in.
    assert comparable(as_far_as(before, after)) == comparable(before | {"gas_per_update": None})


def assert_as_stored(now, start=0):
    """Compare verdicts from a step on. Another processor may round an int8 step the other way."""
    then = pd.read_csv("verdicts.csv")[start:].reset_index(drop=True)
    assert len(now) == len(then) and (then.status == "suspicious").any()
    assert (now.status == then.status).mean() > 0.98
    assert now.forecast_5_mg_dl.isna().equals(then.forecast_5_mg_dl.isna())
    assert (now.forecast_5_mg_dl - then.forecast_5_mg_dl).abs().max() < 1
    assert ((now.score - then.score).abs() > 0.01).mean() < 0.02
    assert abs(now.alert.sum() - then.alert.sum()) <= 1


@each_scripted
def test_its_detector_gives_the_stored_verdicts(run):
    assert isletguard("detect", run, "trace.csv", "--out", "now.csv").status == 0
    assert_as_stored(pd.read_csv("now.csv"))


@pytest.mark.slow
@each_scripted
def test_a_watcher_and_a_monitor_go_on_from_their_states(run):
    lines = pd.read_csv("trace.csv").to_json(orient="records", lines=True)
    watched = python("-m", "isletguard", "watch", run, "--state", "watch.json", input=lines)
    assert watched.status == 0, watched.err
    later = pd.DataFrame(map(json.loads, watched.out.splitlines()))
    start = lines.count("\n") - len(later)
    assert start == 450
    assert_as_stored(later, start)

    monitor = open_monitor(run, state="monitor.state")
    verdicts = [monitor.step(**json.loads(line)) for line in lines.splitlines()[start:]]
    assert_as_stored(pd.DataFrame(verdicts), start)


@pytest.mark.slow
@each_scripted
def test_its_exported_chain_claim_files_and_pay_books_serve(run):
    assert checks_not_passed(run, "--evidence", "chain.json") == []
    pay = isletguard("wallet", "scan", run, "--json").json()["pay"]
    assert [each["verdict"] for each in pay] == ["right"] * 3
    files = sorted(Path("claims").iterdir())
    relayed = isletguard("relay", *files, "--folder", run, "--window", 0, "--incomplete", "--json").json()
    assert relayed["sent"] == len(files) > 0
    assert summary_of(run)["rewards"]["unclaimed_wei"] == "0"
    assert isletguard("incident", "reward", run, "--fill", "--json").json()["transactions"] == []
    reward = ("--device", "device-0002", "--reports", "--window", 0, "--json")
    assert isletguard("wallet", "claim", run, *reward).json()["claimed"] == 1


def checks_not_passed(run, *arguments):
    return [each["name"] for each in passed_audit(run, *arguments)["checks"] if each["result"] != "passed"]


@pytest.mark.slow
@each_scripted
@pytest.mark.parametrize("name", ["private", "noisy"])
def test_its_private_runs_are_audited_and_claimed(run, name):
    assert checks_not_passed(name, "--helper", f"{name}/helper") == []
    assert isletguard("wallet", "claim", name, "--window", 0, "--json").json()["claimed"] > 0
    assert summary_of(Path(name))["rewards"]["unclaimed_wei"] == "0"


@pytest.mark.slow
@each_scripted
def test_a_private_run_of_sites_that_was_killed_in_a_round_goes_on(run):
    sites = [f"records/{name}" for name in ("north", "south", "east")]
    after = isletguard("run", "--resume", "--out", "stopped", "--sites", *sites, "--json").json()
    # All updates were summed before the kill, so these hashes do not depend on the processor.
    assert hashes_of(after) == hashes_of(summary_of(Path("private")))
    assert checks_not_passed("stopped", "--helper", "stopped/helper") == []
    assert Path("stopped/provider/models/detector").is_dir() and not Path("stopped/public/store").exists()


def hashes_of(summary):
    return [each["model_sha256"] for each in summary["rounds"]]


@pytest.mark.slow
@each_scripted
def test_its_sweep_finishes_a_run_whose_strategy_keeps_state(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "stored_strategy", raising=False)
    (folder,) = (path.parent for path in Path("sweep").glob("*/plan.json"))
    before, strategy = summary_of(folder), "stored_strategy:Lookahead"
    for name in ("summary.json", "provider/checkpoints/outcome.json"):
        (folder / name).unlink()
    resumed = isletguard("sweep", "--resume", "--out", "sweep", "--strategy", strategy, "--jobs", 1)
    assert resumed.status == 0, resumed.err
    assert hashes_of(summary_of(folder)) == hashes_of(before)
    assert checks_not_passed(folder, "--strategy", strategy) == []


@pytest.mark.slow
@each_scripted
def test_its_data_set_is_evaluated(run):
    manifest = json.loads(Path("dataset/dataset.json").read_text())
    files = [Path("dataset", file) for split in manifest["files"].values() for file in split]
    evaluation = isletguard("evaluate", run, "--traces", *files, "--no-retrain", "--json").json()
    assert evaluation["episodes"] == manifest["episodes"] > 0
