"""`compare` sets runs side by side for anyone, and `charts` saves what any page draws."""

import base64
import csv
import io
import json
import shutil
import statistics
import tarfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from isletguard import api
from isletguard.monitor.page import trace_page
from isletguard.records import ReadOptions, read_person
from tests.commands.invoke import ROOT, isletguard


@pytest.fixture
def variant(finished_run, tmp_path):
    """Write a run's summary with other settings, or other fields."""

    def write(name, f1=0.5, fields=None, **settings):
        summary = json.loads((finished_run / "summary.json").read_text()) | (fields or {})
        summary["config"] |= settings
        summary["classifier"]["f1"] = f1
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "summary.json").write_text(json.dumps(summary))
        return tmp_path / name

    return write


def rows_of(*arguments):
    return list(csv.DictReader(io.StringIO(isletguard("compare", *arguments, "--csv").out)))


def test_only_differing_settings_are_shown_and_seeds_are_pooled(variant, finished_run, tmp_path):
    for seed, f1 in ((10, 0.9), (2, 0.5), (1, 0.4)):
        variant(f"sweep/seed-{seed}", f1, seed=seed)
    (tmp_path / "sweep/stopped").mkdir()
    shutil.copy(finished_run / "plan.json", tmp_path / "sweep/stopped")
    given = tmp_path / "sweep", variant("other", seed=1, reward="nowhere:rule"), tmp_path / "sweep/seed-1"
    rows = rows_of(*given)
    assert [each["run"] for each in rows] == ["seed-1", "seed-2", "seed-10", "other"]
    assert list(rows[0])[:4] == ["run", "reward", "seed", "f1"]
    summary = api.open_run(finished_run).summary
    assert float(rows[0]["rmse_mg_dl.last_value"]) == summary.estimator.baselines["last_value"]
    assert rows[0]["gas"] == str(sum(each.gas_used for each in summary.transactions))
    pooled, single = rows_of(*given, "--spread")
    assert (pooled["seeds"], single["seeds"], single["f1.sd"]) == ("3", "1", "")
    assert float(pooled["f1.sd"]) == pytest.approx(statistics.stdev([0.4, 0.5, 0.9]))
    assert isletguard("compare", *given, "--json").json()["unfinished"] == ["stopped"]
    assert r"60.0\% $\pm$ 26.5\%" in isletguard("compare", *given, "--latex", "--spread").out
    assert api.compare(*given).spread["f1.mean"].tolist() == pytest.approx([0.6, 0.5])


def test_a_repeated_seed_counts_once_in_a_spread(variant):
    compared = api.compare(variant("a/run", seed=1), variant("b/run", seed=1), variant("c", seed=2))
    assert [each.seeds for each in compared.result.spread] == [(1, 2), (1,)]
    assert list(compared.runs.run)[:2] == ["a/run", "b/run"]


def test_the_page_opens_with_the_range_of_its_figures(variant):
    def caught(share):
        alerts = {"episode_recall": share, "false_alerts_per_day": 0}
        return {
            "episodes": alerts
            | {"count": 9, "days": 1, "baselines": {"threshold": alerts | {"episode_recall": 0.5}}}
        }

    page = api.compare(variant("a", fields=caught(0.7)), variant("b", fields=caught(0.6), seed=1)).html()
    assert (
        "caught 60% to 70% of the four-hour attacks, and a simple baseline 50%." in page.partition("<nav>")[0]
    )


def test_names_stand_in_for_many_settings(variant):
    few = api.compare(variant("usual"), variant("equal", reward="equal"))
    assert r"\begin{tabular}{llr" in few.latex() and "Run & reward & " in few.latex()
    assert "Fewest notes of an honest device" in few.latex()
    many = api.compare(
        variant("plain"), variant("unlike", reward="equal", rounds=7, dropout=0.1, timeout_s=5)
    )
    for latex in (many.latex(), many.latex(spread=True)):
        assert "unlike & " in latex and "dropout" not in latex


def test_a_name_stays_text(variant, tmp_path):
    run = variant("=1+1 <b>$x_{%}& \\input")
    assert rows_of(run)[0]["run"].startswith("'=1+1")
    latex = isletguard("compare", run, "--latex", "--out", tmp_path / "page.html").out
    assert r"\textless{}b\textgreater{}\$x\_\{\%\}\& \textbackslash{}input &" in latex
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;$x" in page and "<b>" not in page


def test_no_figure_is_of_one_or_two_real_people(variant):
    group = {"accepted": 1, "refused": {}, "notes": 8}
    conduct = {"honest": group | {"devices": 4}, "hostile": group | {"devices": 1}}
    real = {"data": "records", "devices": []}
    two = variant("two", 0.123456, real | {"people": 2}, clients=2)
    five = variant("five", 0.7, real | {"people": 5, "conduct": conduct}, clients=5, poisoned=1)
    first, second = (
        {key for key, value in each.figures.items() if value is not None}
        for each in api.compare(two, five).result.runs
    )
    assert first == {"gas", "gas_per_update", "seconds"}
    assert "f1" in second and not any("notes" in key for key in second)
    assert "validation loss" not in api.compare(two).html().lower()


def test_an_earlier_release_is_compared_with_its_evaluation(finished_run, tmp_path):
    with tarfile.open(ROOT / "tests/stored/0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    old, new = rows_of(tmp_path / "run", finished_run)
    stored = json.loads((tmp_path / "run/evaluations/traces.json").read_text())
    key = "evaluate.traces.episode_recall"
    assert (float(old[key]), new[key]) == (stored["episode_recall"], "")


def test_each_chart_of_a_report_becomes_an_svg_file(finished_run, tmp_path):
    files = api.charts(finished_run, out=tmp_path)
    assert len(files) == (finished_run / "report.html").read_text().count("<img") > 3
    assert all(ElementTree.parse(each).getroot().tag.endswith("}svg") for each in files)


@pytest.mark.slow
def test_charts_become_pdf_files_and_replace_nothing(finished_run, tmp_path):
    arguments = ("charts", finished_run, "--format", "pdf", "--out", tmp_path)
    files = isletguard(*arguments, "--json").json()["files"]
    assert files[1].endswith("02-the-detector-at-work.pdf")
    assert all(each.read_bytes().startswith(b"%PDF") for each in tmp_path.iterdir())
    assert "already exists" in isletguard(*arguments).refusal()


def test_a_trace_s_plots_take_their_styles_along(tmp_path):
    isletguard("simulate", "--days", 1, "--out", tmp_path / "trace.csv")
    person = read_person([tmp_path / "trace.csv"], ReadOptions())
    rows = pd.DataFrame({"time": "", "score": 0.0, "alert": np.arange(288) == 99, "signal": "dose"})
    page = tmp_path / "page.html"
    page.write_text(trace_page("a", person, rows.assign(status="normal", check=0, reason=""), []))
    whole, _ = api.charts(page, out=tmp_path)
    paths = ElementTree.parse(whole).iterfind(".//{*}path")
    assert ("none", "#0072b2") in {(each.get("fill"), each.get("stroke")) for each in paths}
    assert len(api.charts(page, out=tmp_path, format="pdf")) == 2


@pytest.mark.parametrize("content", ["<script/>", '<image href="picture.png"/>', "<g>"])
def test_a_picture_that_is_not_ours_is_refused(content, tmp_path):
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9">{content}</svg>'
    page = tmp_path / "page.html"
    page.write_text(
        f'<img src="data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}" alt="a">'
    )
    assert "did not draw" in isletguard("charts", page, "--format", "pdf", "--out", tmp_path).refusal()
