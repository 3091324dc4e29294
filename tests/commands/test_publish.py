import pytest

from tests.commands.folders import change_json, moved, summary_of
from tests.commands.invoke import isletguard, small_run


def pins(kubo):
    return set(kubo.run("pin", "ls", "--type", "recursive", "--quiet").decode().split())


def test_kubo_imports_the_car_file(finished_run, kubo, tmp_path):
    cids = isletguard("publish", finished_run, "--car", tmp_path / "run.car", "--json").json()["cids"]
    assert set(cids) == {path.name for path in (finished_run / "public/store").iterdir()}
    kubo.run("dag", "import", tmp_path / "run.car")
    for cid in cids:
        assert kubo.run("cat", cid) == (finished_run / "public/store" / cid).read_bytes()


@pytest.mark.slow
def test_a_run_of_two_devices_pins_its_initial_models_alone(kubo, tmp_path):
    before = pins(kubo)
    summary = small_run(
        tmp_path / "run", "--clients", 2, "--rounds", 1, "--seed", 77, "--no-claim", "--ipfs", kubo.url
    )
    assert pins(kubo) - before == {each["model_cid"] for each in summary["initial_models"]}


def test_a_thin_last_round_withholds_the_exported_files_too(finished_run, tmp_path):
    run = moved(finished_run, tmp_path)
    rounds = summary_of(run)["rounds"]
    change_json(run / "summary.json", lambda summary: summary["rounds"][0].update(accepted=2))
    first = isletguard("publish", run, "--car", tmp_path / "first.car", "--json").json()
    assert first["withheld"] == [rounds[0]["model_cid"]]
    assert (run / rounds[0]["model_file"]).read_bytes() not in (tmp_path / "first.car").read_bytes()

    change_json(run / "summary.json", lambda summary: summary["rounds"][1].update(accepted=2))
    second = isletguard("publish", run, "--car", tmp_path / "second.car", "--json").json()
    assert len(second["withheld"]) == 5
    assert summary_of(run)["detector"]["cid"] in second["withheld"]


def test_a_report_travels_by_ipfs(unclaimed_run, kubo, tmp_path):
    run = moved(unclaimed_run, tmp_path)
    assert isletguard("members", "add", run).status == 0
    report = ("--device", "device-0001", "--kind", "pump", "--description", "occlusion")
    cid = isletguard("incident", "file", run, *report, "--ipfs", kubo.url, "--json").json()["cid"]
    (run / "public/reports" / cid).unlink()
    assert "occlusion" not in isletguard("incident", "decrypt", run).out
    assert "occlusion" in isletguard("incident", "decrypt", run, "--ipfs", kubo.url).out


def test_bad_input_is_named(finished_run):
    assert "--car" in isletguard("publish", finished_run).refusal()
    assert (
        "already exists"
        in isletguard("publish", finished_run, "--car", finished_run / "report.html").refusal()
    )
