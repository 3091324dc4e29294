"""`import`, and `detect` on what it reads."""

import pandas as pd

from tests.commands.invoke import isletguard
from tests.records.samples import AZT1D, at, entries, lines, save

ROWS = [
    f"{at(5 * step + 3)},,{1 + step // 12 / 10},{2 if step == 40 else ''},,{100 + step * 7 % 13}"
    for step in range(72)
]


def detected(run, tmp_path, *arguments):
    out = tmp_path / f"{len(list(tmp_path.iterdir()))}.out"
    result = isletguard("detect", run, *arguments, "--out", out)
    assert result.status == 0, result.err
    return pd.read_csv(out), result


def test_import_writes_a_trace_and_says_what_it_read(tmp_path):
    export = save(
        tmp_path, lines("When;BG;Dose", "03.04.26 10:00;5,5;2", "03.04.26 10:05;LO;", "03.04.26 10:10;10;")
    )
    out = tmp_path / "trace.csv"
    arguments = (
        "import",
        export,
        "--out",
        out,
        *["--column", "time=When", "--column", "glucose=BG", "--column", "bolus_u=Dose"],
    )
    assert "--dates" in isletguard(*arguments).refusal()
    assert not out.exists()
    result = isletguard(*arguments, "--dates", "dmy", "--zone", "Europe/Berlin")
    written = lines(
        "time,glucose_mg_dl,basal_u,bolus_u,carbs_g,out_of_range",
        "2026-04-03T08:00:00+00:00,99.1,,2,,",
        "2026-04-03T08:05:00+00:00,,,0,,low",
        "2026-04-03T08:10:00+00:00,180.2,,0,,",
    )
    assert out.read_text() == written
    for part in ("glucose in mmol/L", "Basal        unknown", "2.00 U", "1 low, 0 high"):
        assert part in result.out
    assert "already exists" in isletguard(*arguments, "--dates", "mdy").refusal()
    assert out.read_text() == written


def test_the_account_as_json_names_no_file(tmp_path):
    export = save(tmp_path, entries([0, 5])).rename(tmp_path / "Surname.json")
    result = isletguard("import", export, "--out", tmp_path / "trace.csv", "--json")
    assert result.json()["sources"] == [{"format": "Nightscout", "files": 1, "glucose_units": ["mg/dL"]}]
    assert result.json()["readings"] == 2
    assert "Surname" not in result.out
    assert "cannot read" in isletguard("import", tmp_path / "absent", "--out", tmp_path / "b.csv").refusal()


def test_detect_gives_the_same_for_an_export_and_for_its_trace(finished_run, tmp_path):
    export, trace = save(tmp_path, lines(AZT1D, *ROWS)), tmp_path / "trace.csv"
    assert isletguard("import", export, "--out", trace).status == 0
    direct, _ = detected(finished_run, tmp_path, export, "--baseline", export)
    pd.testing.assert_frame_equal(direct, detected(finished_run, tmp_path, trace, "--baseline", trace)[0])
    assert direct.time.equals(pd.read_csv(trace).time)
    assert direct.score.notna().sum() > 40


def test_detect_answers_every_row_of_a_trace_even_an_impossible_one(finished_run, tmp_path):
    rows = [f"{at(5)},9", f"{at(0)},100", "2204-01-01T00:00,100", f"{at(10)},101", f"{at(10)},101"]
    found, result = detected(finished_run, tmp_path, save(tmp_path, lines("time,glucose_mg_dl", *rows)))
    assert found.time.fillna("").tolist() == [at(5), at(0), "", at(10), at(10)]
    assert found.status.tolist() == ["gap", "warm_up", "gap", "warm_up", "warm_up"]
    assert "left out 1: impossible glucose" in result.err
