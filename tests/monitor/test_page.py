"""`detect` gives each alert's reason and the monitor's remarks, in text, in JSON and on its page."""

import html
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd

from isletguard.display.time_plot import WIDTH, TimeAxis
from isletguard.monitor.page import trace_page
from isletguard.records import ReadOptions, read_person
from tests.commands.invoke import isletguard
from tests.monitor.watching import stored  # noqa: F401

# ruff: noqa: F811


def test_reasons_and_remarks_are_given_everywhere(stored, tmp_path):
    labelled = pd.read_csv(stored.baseline).assign(attack="")
    labelled.loc[100:119, "attack"] = "overdose"
    labelled.to_csv(tmp_path / "baseline.csv", index=False)
    trace = shutil.copy(stored.trace, tmp_path / "<img src=x>.csv")
    arguments = ("detect", stored.detector, trace, "--baseline", tmp_path / "baseline.csv", "--out")
    found = isletguard(*arguments, tmp_path / "a.csv", "--json").json()
    text = isletguard(*arguments, tmp_path / "b.csv", "--page", tmp_path / "page.html").out
    page = (tmp_path / "page.html").read_text()
    assert "commanded" in found["alerts"][0]["reason"]
    assert "20 rows labelled as attacks" in found["remarks"][0]
    for sentence in (*found["remarks"], *(alert["reason"] for alert in found["alerts"])):
        assert sentence in text
        assert sentence in html.unescape(page)
    assert page.count("<svg") == 1 + len(found["alerts"])
    assert "&lt;img src=x&gt;.csv" in page
    assert not re.search(r"<img|<script|https?:|nan", page)


def test_a_page_that_cannot_be_written_is_refused_before_the_work(stored, tmp_path):
    arguments = ("detect", stored.detector, stored.trace, "--out", tmp_path / "rows.csv", "--page")
    assert "already exists" in isletguard(*arguments, stored.trace).refusal()
    assert "same file" in isletguard(*arguments, tmp_path / "rows.csv").refusal()
    assert not list(tmp_path.iterdir())


def test_ten_years_with_an_alert_every_hour_stay_small(stored):
    day = read_person([stored.trace], ReadOptions())
    steps = np.arange(3650 * 288)
    person = replace(day, signals=day.signals.map(lambda values: np.tile(values, 3650)), row_steps=steps)
    alerts = steps % 12 == 0
    rows = pd.DataFrame({"time": "2026", "score": np.sin(steps), "alert": alerts, "signal": "dose"})
    page = trace_page("long", person, rows.assign(status="normal", check=0, reason="a reason " * 10), [])
    assert len(page) < 1_000_000
    assert "Alerts: 87,600" in page


def test_a_plot_keeps_a_single_peak_and_breaks_at_a_gap():
    values = np.zeros(100 * WIDTH)
    values[12_345], values[50_000:60_000] = 5, np.nan
    (curve,) = TimeAxis(len(values)).panel("", 100, (0,), [("", "", values)]).curves
    assert ("L123 0V100" in curve.path, curve.path.count("M")) == (True, 2)
