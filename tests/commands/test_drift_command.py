"""`isletguard drift` as its users meet it."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.analyses.drift.predictions import read_predictions
from isletguard.core.seeds import stream
from tests.commands.invoke import isletguard

MARKUP = "<b>$x$\x1b[2J</b>"


@pytest.fixture
def frame():
    """Three classes. From row 2,000 the second classifier often names a fourth."""
    rng = stream(0, "predictions")
    first = rng.choice(["none", "bias", "stop"], 3000)
    differ = rng.random(3000) < np.repeat([0.05, 0.35], [2000, 1000])
    return pd.DataFrame({"first": first, "second": np.where(differ, MARKUP, first)})


def drift(tmp_path, frame, *arguments):
    frame.to_csv(tmp_path / "labels.csv", index=False)
    return isletguard("drift", "--predictions", tmp_path / "labels.csv", *arguments)


def test_a_rise_in_predictions_is_found_and_labels_stay_text(tmp_path, frame):
    found = drift(tmp_path, frame, "--json").json()
    (row,), (signal,) = found["drifts"], found["signals"]
    assert 2000 < row < 2300
    assert (found["lines"], found["warnings"], signal["commonest"]["second"]) == (
        [row + 2],
        [],
        MARKUP.lower(),
    )
    shown = drift(tmp_path, frame, "--out", tmp_path / "page.html")
    assert f"{row:,}" in shown.out
    assert "\x1b" not in shown.out
    page = (tmp_path / "page.html").read_text()
    assert ("&lt;b&gt;$x$" in page, "<b>" in page, page.count("<img")) == (True, False, 1)
    assert "already exists" in drift(tmp_path, frame, "--out", tmp_path / "page.html").refusal()
    assert drift(tmp_path, frame, "--json", "--caution", 2).json()["drifts"][0] > row


def test_rows_without_labels_are_counted_and_keep_their_numbers(tmp_path, frame):
    (row,) = drift(tmp_path, frame, "--json").json()["drifts"]
    unknown = pd.DataFrame({"first": ["", "NA", "bias"], "second": ["", "bias", "NaN"]})
    found = drift(tmp_path, pd.concat([unknown, frame]).assign(step=1), "--json").json()
    assert (found["drifts"], found["skipped_rows"]) == ([row + 3], 3)


@pytest.mark.parametrize(
    ("first", "second", "warning"),
    [
        (["a", "b"] * 50, ["a", "a"] * 50, "Only 100 rows"),
        ([0, 1] * 600, ["normal", "attack"] * 600, "no label in common"),
        (["a", "b"] * 600, ["a", "b"] * 600, "never differ"),
    ],
)
def test_silence_that_means_nothing_comes_with_a_warning(tmp_path, first, second, warning):
    result = drift(tmp_path, pd.DataFrame({"first": first, "second": second}), "--json")
    assert (result.json()["drifts"], len(result.json()["warnings"])) == ([], 1)
    assert warning in result.err


SPELLINGS = {
    "1": ["1", "1.0", " 1 ", "TRUE", "1.000000000000000000e+00", '"1,0"'],
    "0": ["0", "0.00", "0E+00", "False"],
    "-1": ["-1", "-1.0"],
    "1.5": ["1.5", "1.50"],
    "d\u00e9lai": ["d\u00e9lai", "de\u0301lai"],
    "bias up": ["bias up", "Bias Up ", '"BIAS UP"'],
    "none": ["none", "None"],
}
cells = st.sampled_from([(label, cell) for label, written in SPELLINGS.items() for cell in written])


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(cells, cells), min_size=1), st.sampled_from(",;\t"), st.booleans())
def test_labels_read_the_same_however_they_were_saved(tmp_path_factory, rows, separator, untidy):
    lines = [("Second", "FIRST"), *((second, first) for (_, first), (_, second) in rows)]
    path = tmp_path_factory.mktemp("labels") / "labels.csv"
    path.write_text(
        "A title\n" * untidy + ("\r\n\r\n" if untidy else "\n").join(map(separator.join, lines)), "utf-8"
    )
    read = read_predictions(path)
    assert list(zip(read.first, read.second, strict=True)) == [(one[0], other[0]) for one, other in rows]
    assert read.rows.tolist() == list(range(len(rows)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("first,other\na,b\n", "no column second"),
        ("first,second\n", "no rows"),
        ("first,second\na,\n,b\n", "no row with a label in both"),
        ("first,second\n" + "".join(f"1,0.{row:02}\n" for row in range(30)), "second holds scores"),
        ("first,second,second\na,b,c\n", "more than one column second"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    (tmp_path / "bad.csv").write_text(text)
    assert cause in isletguard("drift", "--predictions", tmp_path / "bad.csv").refusal()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--predictions absent.csv", "cannot read"),
        ("--predictions a.csv --phase-days 5", "drop --phase-days"),
        ("run --predictions a.csv", "drop RUN"),
        ("--predictions a.csv --delta nan", "must be a number"),
        ("--caution 2", "go with --predictions"),
        ("--new-attack overdose", "use bias_down"),
        ("--patient nobody", "no patient"),
        ("absent", "not a finished run"),
    ],
)
def test_bad_usage_is_refused_before_any_work(arguments, cause):
    assert cause in isletguard("drift", *arguments.split()).refusal()


@pytest.mark.slow
def test_the_experiment_on_a_run_is_kept_in_it(finished_run, tmp_path):
    run, page = shutil.copytree(finished_run, tmp_path / "run"), tmp_path / "page.html"
    found = isletguard(
        "drift", run, "--phase-days", 3, "--new-attack", "Delayed", "--out", page, "--json"
    ).json()
    assert found == json.loads((run / "evaluations/drift.json").read_text())
    assert list(found["detectors"]) == ["isletguard", "page_hinkley", "adwin", "ddm"]
    accuracy = {name: each["accuracy"]["by_phase"] for name, each in found["policies"].items()}
    assert accuracy["always_normal"]["steady"] == pytest.approx(2 / 3)
    assert accuracy["never"]["new_attack"] < accuracy["never"]["steady"] == accuracy["on_signal"]["steady"]
    assert len(found["monitor"]["disagreement"]["by_day"]) == 9
    assert page.read_text().count("<img") == 2
