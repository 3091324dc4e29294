"""A site is one device with many patients."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from isletguard.analyses.evaluate.pipeline import _learnt_from
from isletguard.api import open_run
from isletguard.clients import site as site_module
from isletguard.clients.storage import DeviceFolder
from isletguard.fl.detectors.episodes import forecast
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.records.traces import trace_frame
from isletguard.run.folder import RunFolder
from isletguard.server.outcome import FederationResult
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.loop import start_loop
from tests.commands.folders import passed_audit
from tests.commands.invoke import isletguard

NAMES = ("Anna Lindqvist", "Ben Lindqvist", "Carla Lindqvist", "Dan Lindqvist")
DESIGN = EpisodeSpec()


@pytest.fixture(scope="module")
def tables():
    loop = start_loop([f"adult#00{index}" for index in (2, 3, 4, 5)], EVERYDAY, 5, 0, "")
    loop.advance()
    columns = ["time", "glucose_mg_dl", "basal_u", "bolus_u", "carbs_g"]
    return {name: trace_frame(loop.seen[row])[columns] for row, name in enumerate(NAMES)}


@pytest.fixture
def ward(tables, tmp_path, monkeypatch):
    """A folder with a file for two patients, and a folder for a third."""
    monkeypatch.chdir(tmp_path)
    Path("ward", NAMES[2]).mkdir(parents=True)
    for name, file in zip(NAMES, (NAMES[0], NAMES[1], f"{NAMES[2]}/export"), strict=False):
        tables[name].to_csv(f"ward/{file}.csv", index=False)
    return Path("ward")


@pytest.fixture
def north(ward, monkeypatch):
    monkeypatch.setattr(site_module, "_TRAINING_EXAMPLES", 9000)
    assert isletguard("node", "init", "north", "--site", ward, "--json").json()["patients"] == 3
    return DeviceFolder(Path("north"))


def test_a_table_and_a_folder_give_each_patient_the_folder_that_they_would_have_alone(north, tables):
    rows = pd.concat(tables[name].assign(patient=name) for name in NAMES[:3]).sort_values("time")
    rows.to_csv("table.csv", index=False)
    assert isletguard("node", "init", "south", "table.csv").status == 0
    assert isletguard("node", "init", "alone", f"ward/{NAMES[1]}.csv").status == 0
    for file in ("trace.csv", "device.json"):
        alone = Path("alone", file).read_bytes()
        assert Path("north/patients/patient-0002", file).read_bytes() == alone
        assert alone in [path.read_bytes() for path in Path("south/patients").glob(f"*/{file}")]
    named = [
        path.name for path in Path("north").rglob("*") if path.is_file() and b"Lindqvist" in path.read_bytes()
    ]
    assert named == ["patients.json"]
    assert NAMES[1] in json.loads(Path("north/patients.json").read_text())["sources"]["patient-0002"]


def test_each_unusable_patient_is_named_and_left_out_only_on_request(ward, tables):
    tables[NAMES[3]][:300].to_csv(ward / "short.csv", index=False)
    (ward / "binary.csv").write_bytes(bytes(range(256)) * 9)
    shutil.copy(ward / f"{NAMES[0]}.csv", ward / "twice.csv")
    (ward / "empty").mkdir()
    unusable = {f"ward/{name}" for name in ("short.csv", "binary.csv", "twice.csv", "empty")}
    refused = isletguard("node", "init", "north", "--site", ward)
    assert refused.status == 2 and "4 of the site's 7" in refused.err and "--skip-unusable" in refused.err
    assert all(f"Unusable: {name}" in refused.err for name in unusable) and not Path("north").exists()
    made = isletguard("node", "init", "north", "--site", ward, "--skip-unusable", "--json").json()
    assert (made["patients"], set(made["left_out"])) == (3, unusable)


def test_a_person_at_two_sites_is_refused_before_a_folder_is_made(ward):
    refused = isletguard("run", "--out", "run", "--no-private", "--sites", ward, ward / f"{NAMES[0]}.csv")
    assert refused.status == 2 and "name each person once" in refused.err and not Path("run").exists()


def test_every_example_is_one_patients_own_and_each_has_an_equal_share(north):
    def rows(examples):
        return [each.tobytes() for each in np.asarray(examples.windows, np.float32)]

    drawn = rows(north.dataset(DESIGN, 0).training(None, np.random.default_rng(0)))
    own = [set(rows(each.dataset(DESIGN, 0)._estimator_training)) for each in north.patients()]
    assert set(drawn) <= set.union(*own)
    shares = [np.mean([row in each for row in drawn]) for each in own]
    assert shares == pytest.approx([1 / 3] * 3, abs=0.03)


@pytest.mark.slow
def test_a_new_process_reuses_the_examples_unless_the_estimator_or_the_patients_changed(north, monkeypatch):
    def drawn(level):
        def estimator(windows):
            return np.full((len(windows), len(forecast.HORIZONS)), level, np.float32)

        return north.dataset(DESIGN, 0).training(estimator, np.random.default_rng(0)).windows

    first = drawn(0)
    with monkeypatch.context() as patch:
        patch.delattr(DeviceFolder, "signals")
        assert np.array_equal(drawn(0), first)
    assert not np.array_equal(drawn(1), first)
    assert np.array_equal(drawn(0), first)
    shutil.rmtree("north/patients/patient-0001")
    assert not np.array_equal(drawn(0), first)
    assert len(list(Path("north/cache").glob("classifier-*"))) == 1


@pytest.mark.slow
def test_a_sites_weight_and_pay_follow_the_roster_and_its_figures_cover_all_patients(ward, tables):
    tables[NAMES[3]].to_csv("single.csv", index=False)
    options = ("--rounds", 1, "--no-claim", "--no-private", "--json", "--weights", "1,3")
    summary = isletguard("run", "--out", "run", *options, "--sites", ward, "single.csv").json()
    assert (summary["config"]["clients"], summary["people"]) == (2, 4)
    assert summary["episodes"]["days"] == pytest.approx(4, abs=0.3)
    result = FederationResult.load(RunFolder(Path("run")).checkpoints)
    assert [each.accepted for each in result.rounds] == [{"device-0001": 1, "device-0002": 3}] * 2
    assert result.notes == {"device-0001": 4, "device-0002": 12}
    assert not [
        path for path in Path("run").rglob("*") if path.is_file() and b"Lindqvist" in path.read_bytes()
    ]
    assert not list(Path("run").rglob("*.npy"))
    passed_audit("run")
    learnt = _learnt_from(RunFolder(Path("run")), open_run("run").summary)
    assert len(learnt) == 4
