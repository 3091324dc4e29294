"""The monitor asks for finger-sticks within its limit, and takes the answers however they come."""

import json
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.core.errors import InputError
from isletguard.core.signals import Signals
from isletguard.fl.detectors.alerts import alert_steps
from isletguard.fl.detectors.episodes.features import FEATURE_NAMES
from isletguard.fl.detectors.episodes.trigger import stored_trigger
from isletguard.monitor import Monitor, ReadOptions, load_detector, read_person
from isletguard.monitor.live import FeedUpdate
from isletguard.monitor.live_state import LiveStep
from isletguard.monitor.prompts import MAX_REQUESTS, PromptRules
from isletguard.monitor.recordings import MonitoredStream
from isletguard.simulator.episodes import Episode, play
from tests.commands.invoke import isletguard
from tests.monitor.nightscout_server import Site, entry, iso, profile
from tests.monitor.stand_ins import BLIND, DAY, baseline, lived, quiet, readings_alone, verdicts
from tests.monitor.watching import Driven, stored  # noqa: F401

# ruff: noqa: F811

NAN = np.nan
START = datetime(2026, 3, 1, 8)


def at(minutes):
    return (START + timedelta(minutes=minutes)).isoformat()


def prompts(sticks, doubts=(), steps=40, sensor_mg_dl=200.0):
    """The steps of the alerts and of the requests, for finger-sticks by step beside a steady sensor."""
    rules = PromptRules(1)
    found = [
        rules.step(
            *np.array([[False], [step in doubts]]), *np.array([[sensor_mg_dl], [sticks.get(step, NAN)]])
        )
        for step in range(steps)
    ]
    return tuple(
        [step for step, each in enumerate(found) if getattr(each, name)] for name in ("alert", "check")
    )


@pytest.mark.parametrize(
    ("sticks", "doubts", "alerts", "checks"),
    [
        pytest.param({}, range(20), [], [0, 12], id="no answer is asked again after an hour"),
        pytest.param({2: 190}, range(25), [], [0, 20], id="agreement holds for 90 minutes"),
        pytest.param({2: 148, 3: 150}, [0], [3], [0, 2], id="a repeat confirms"),
        pytest.param({30: 148, 31: 150}, [0], [31], [0, 30], id="a late answer counts"),
        pytest.param({5: 270, 6: 275}, [], [6], [5], id="an unasked one counts"),
        pytest.param({2: 148, 3: 205}, [], [], [2], id="a repeat clears the first"),
        pytest.param({2: 148, 3: 270}, [], [], [2, 11], id="a repeat on the other side is checked later"),
        pytest.param({2: 158, 3: 159, 12: 140}, [], [12], [2, 11], id="a near miss is checked later"),
        pytest.param({2: 148}, [], [], [2, 10], id="an unanswered repeat is asked once more"),
        pytest.param({2: 90}, [], [2], [2, 10], id="a gross difference alerts at once"),
        pytest.param({2: 11.1}, [], [], [2], id="mmol/L is asked for again"),
        pytest.param({2: 18}, [], [2], [2, 10], id="a value that is off in either unit alerts"),
    ],
)
def test_what_finger_sticks_lead_to(sticks, doubts, alerts, checks):
    assert prompts(sticks, doubts) == (alerts, checks)


@pytest.mark.parametrize(
    ("sensor", "meter", "alerts"), [(40, 25, []), (40, 110, [1]), (400, 580, []), (400, 22, [1])]
)
def test_low_and_high_agree_with_any_value_beyond_them(sensor, meter, alerts):
    assert prompts({1: meter}, sensor_mg_dl=sensor, steps=3)[0] == alerts


@settings(max_examples=2, deadline=None, derandomize=True)
@given(st.integers(0, 2**32))
def test_no_day_has_more_requests_than_the_limit(seed):
    rng, rules = np.random.default_rng(seed), PromptRules(20)
    asked = []
    for _ in range(DAY + 100):
        meter_mg_dl = np.where(rng.random(20) < 0.05, rng.uniform(100, 300, 20), NAN)
        asked.append(
            rules.step(*(rng.random((2, 20)) < [[0.02], [0.5]]), np.full(20, 200.0), meter_mg_dl).check
        )
    assert pd.DataFrame(asked).rolling(DAY).sum().max(axis=None) == MAX_REQUESTS


def test_the_limit_holds_across_a_restart():
    monitor, asked = Monitor(BLIND), 0
    for _ in range(MAX_REQUESTS + 1):
        asked += monitor.step(glucose_mg_dl=200, meter_mg_dl=150).check
        monitor = Monitor.from_bytes(BLIND, monitor.to_bytes())
        monitor.step(glucose_mg_dl=200, meter_mg_dl=200)
    assert asked == MAX_REQUESTS


def test_a_monitor_follows_the_rules_that_the_simulator_drives():
    seen, rng = quiet(steps=150), np.random.default_rng(3)
    sticks_mg_dl = (seen.glucose_mg_dl * rng.lognormal(0, 0.25, 150)).round()
    seen = replace(seen, meter_mg_dl=np.where(rng.random(150) < 0.12, sticks_mg_dl, NAN))
    rules, no = PromptRules(1), np.zeros(1, bool)
    expected = [
        rules.step(no, no, seen.glucose_mg_dl[[step]], seen.meter_mg_dl[[step]]) for step in range(150)
    ]
    found = [(each.alert, each.check) for each in verdicts(Monitor(BLIND), seen)]
    assert found == [(each.alert.item(), each.check.item()) for each in expected]
    assert np.any(found, axis=0).all()


def test_reasons_give_the_values():
    sticks = {10: 150, 11: 148, 13: 204, 15: 11.1, 24: 120}
    seen = readings_alone([200] * 20 + [NAN] * 5)
    found = verdicts(
        Monitor(BLIND), replace(seen, meter_mg_dl=np.array([sticks.get(i, NAN) for i in range(25)]))
    )
    both = "finger-sticks gave 150 and 148 mg/dL where the sensor read 200 mg/dL and 200 mg/dL"
    assert [(found[step].status, found[step].reason) for step in range(10, 15)] == [
        ("normal", "a finger-stick gave 150 mg/dL where the sensor read 200 mg/dL"),
        ("suspicious", both),
        ("suspicious", f"5 minutes ago {both}"),
        ("normal", both.replace("150 and 148", "148 and 204") + ", and the last agrees"),
        ("normal", None),
    ]
    assert "seems to be in mmol/L" in found[15].reason
    assert found[24].reason == "a finger-stick gave 120 mg/dL, with no reading to compare it with"
    with pytest.raises(InputError, match="multiply mmol/L by 18"):
        Monitor(BLIND).step(meter_mg_dl=5.6)


# Two finger-sticks by their minute, between readings at every fifth, and the minute of the alert.
OFF_THE_GRID = [((51, 52), 60), ((53, 54), 60), ((48, 51), 55), ((52, 57), 60)]


def rows_with(stick_minutes):
    rows = [{"time": at(minute), "glucose_mg_dl": 200 + minute % 2} for minute in range(0, 75, 5)]
    rows += [{"time": at(minute), "meter_mg_dl": 150 - index} for index, minute in enumerate(stick_minutes)]
    return sorted(rows, key=lambda row: row["time"])


@pytest.mark.parametrize(("stick_minutes", "alert_minute"), OFF_THE_GRID)
def test_finger_sticks_between_readings_cost_no_reading(stored, tmp_path, stick_minutes, alert_minute):
    rows = rows_with(stick_minutes)
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    signals = read_person([tmp_path / "rows.csv"], ReadOptions()).signals
    assert not np.isnan(signals.glucose_mg_dl).any()
    assert signals.meter_mg_dl[alert_minute // 5 - 1 :][:2].tolist() == [150, 149]

    monitor = Monitor(BLIND)
    found = [(row["time"], monitor.step(**row)) for row in rows]
    assert [time for time, each in found if each.alert] == [at(alert_minute)]
    assert sum(each.check for _, each in found) == 1
    assert all(
        each.status != "gap" for row, (_, each) in zip(rows, found, strict=True) if "glucose_mg_dl" in row
    )


@pytest.mark.parametrize(("stick_minutes", "alert_minute"), OFF_THE_GRID[:3])
def test_a_watcher_that_is_restarted_at_each_line_asks_and_alerts_once(
    stored, tmp_path, stick_minutes, alert_minute
):
    rows = rows_with(stick_minutes)[7:]
    lines, written = [json.dumps(row) for row in rows], []
    for count in range(2, len(lines) + 1):
        written += Driven(stored, tmp_path / "state", baseline=False).send(lines[:count])
    assert [row["time"] for row in written if row["alert"]] == [at(alert_minute)]
    assert sum(row["check"] for row in written) == 1
    assert {row["time"] for row in written} >= {row["time"] for row in rows if "glucose_mg_dl" in row}
    assert "150 and 149" in written[-1]["reason"]


def test_a_finger_stick_does_not_displace_the_reading_of_a_slow_sensor():
    monitor = Monitor(BLIND)
    monitor.step(time=at(0), glucose_mg_dl=200)
    assert "waits" in monitor.step(time=at(14), meter_mg_dl=215).reason
    assert "215 mg/dL where the sensor read 210" in monitor.step(time=at(15), glucose_mg_dl=210).reason


def test_an_answer_with_the_time_of_its_request_is_taken_once(stored):
    monitor, watcher = Monitor(BLIND), Driven(stored, baseline=False)
    rows = [{"time": at(0), "glucose_mg_dl": 200}, *[{"time": at(0), "meter_mg_dl": 150}] * 2]
    rows += [{"time": at(minute), "glucose_mg_dl": 200} for minute in (5, 10)]
    assert [monitor.step(**row).check for row in rows] == [False, False, False, True, False]
    assert [(row["alert"], row["check"]) for row in watcher.send(map(json.dumps, rows))] == [
        (0, 0),
        (0, 1),
        (0, 0),
    ]
    assert monitor.step(time=at(15), glucose_mg_dl=200).status != "suspicious"


def test_a_watcher_takes_mmol_l_by_name_and_names_what_it_cannot_use(stored):
    watcher = Driven(stored, baseline=False)
    sticks = [{"meter_mmol_l": 11.1}, {"meter_mg_dl": 5.6}, {"meter_mg_dl": 9999}, {"meter_mg_dl": "oops"}]
    sticks += [{"meter_mg_dl": "HI"}, {"meter_mmol_l": 140}]
    rows = [{"time": at(5 * step), "glucose_mg_dl": 200, **stick} for step, stick in enumerate(sticks)]
    reasons = [row["reason"] for row in watcher.send(map(json.dumps, rows))]
    assert reasons == [
        "a finger-stick gave 200 mg/dL where the sensor read 200 mg/dL, which agrees",
        *[None] * 5,
    ]
    assert [each.split("; ")[1:-1] for each in watcher.said if "is not a finger-stick" in each] == [
        ["give mmol/L as meter_mmol_l"],
        [],
        [],
        ["give a meter's LO as meter_mg_dl 20, and its HI as 600"],
        ["give mg/dL as meter_mg_dl"],
    ]


def test_a_trace_with_a_column_for_each_unit_gives_the_finger_sticks_that_a_watcher_takes(stored, tmp_path):
    sticks = [{"meter_mmol_l": 11.1}, {"meter_mg_dl": 190}, {"meter_mg_dl": 207, "meter_mmol_l": 11.4}]
    rows = [{"time": at(5 * step), "glucose_mg_dl": 200, **stick} for step, stick in enumerate(sticks)]
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    assert list(read_person([tmp_path / "rows.csv"], ReadOptions()).signals.meter_mg_dl) == [200, 190, 207]
    written = Driven(stored, baseline=False).send(map(json.dumps, rows))
    for row, mg_dl in zip(written, (200, 190, 207), strict=True):
        assert f"{mg_dl} mg/dL where" in row["reason"]


def test_a_late_upload_of_a_meter_entry_asks_once_and_its_repeat_alerts(stored):
    start_s = 1_700_000_100
    with Site() as site:
        site.add("profile", profile(start_s - 86400, 0.8))
        site.add("entries", *(entry(start_s + 300 * step, 200 + step % 3) for step in range(12)))
        watcher, written = Driven(stored, site=site), []
        for minute, stick in ((56, None), (57, (41, 150)), (58, None), (59, (43, 147))):
            if stick:
                time_s = start_s + 60 * stick[0]
                site.add("entries", {"type": "mbg", "mbg": stick[1], "date": 1000 * time_s})
                # Uploaders often file the same finger-stick as a treatment too.
                check = {"eventType": "BG Check", "glucose": stick[1], "created_at": iso(time_s + 20)}
                site.add("treatments", check)
            written.append(watcher.poll(start_s + 60 * minute))
    counts = [[sum(row[name] for row in rows) for name in ("check", "alert")] for rows in written]
    assert counts == [[0, 0], [1, 0], [0, 0], [0, 1]]


def test_steps_that_are_judged_anew_ask_no_more_than_the_limit(stored):
    watcher, asked = Driven(stored, baseline=False), 0
    for stick_step in range(0, 8 * (MAX_REQUESTS + 2), 8):
        readings = [{"glucose_mg_dl": 200.0 + step % 3} for step in range(stick_step + 1)]
        readings[-1]["meter_mg_dl"] = 150.0
        times_s = 1_700_000_100 + 300 * np.arange(len(readings))
        steps = [
            LiveStep(time_s=t, row_time_s=t, readings=each) for t, each in zip(times_s, readings, strict=True)
        ]
        watcher.watcher.judge(FeedUpdate(steps, settled_s=None))
        asked += sum(row["check"] for row in watcher.written())
    assert asked == MAX_REQUESTS


def test_detect_shows_requests_in_its_text_json_and_page(stored, tmp_path):
    frame = pd.DataFrame(rows_with((51, 52)))
    frame["meter_mmol_l"] = (frame.pop("meter_mg_dl") / 18.016).round(2)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    arguments = "detect", stored.detector, tmp_path / "rows.csv", "--out"
    found = isletguard(*arguments, tmp_path / "a.csv", "--json").json()
    text = isletguard(*arguments, tmp_path / "b.csv", "--page", tmp_path / "page.html").out
    reason = "a finger-stick gave 150 mg/dL where the sensor read 201 mg/dL"
    assert found["checks"] == [{"time": at(55), "reason": reason}]
    assert [alert["time"] for alert in found["alerts"]] == [at(60)]
    assert f"{reason}; check with a finger-stick" in text
    assert f"<td>yes</td><td>{reason}</td>" in (tmp_path / "page.html").read_text()


def test_an_old_detector_doubts_a_held_sensor_that_hides_a_high_and_seldom_an_honest_sensor(stored):
    """Its classifier is silenced, so all doubts are the trigger's."""
    old, row, start = load_detector(stored.detector), 0, 5 * DAY
    detector = replace(old, manifest=old.manifest.model_copy(update={"threshold": 1e4}))
    onsets, days = np.arange(60, 2 * DAY, 12), quiet(row, 3 * DAY)
    episodes = [Episode(row, start + onset, "held", 1) for onset in onsets]
    seen, blood_mg_dl = play(lived(), episodes, np.random.default_rng(0))
    stream = MonitoredStream(detector.manifest.design, detector.models(), baseline(row), baseline(row), days)
    doubted = stream.branch(onsets, seen)[1] > 0
    is_high = blood_mg_dl.max(axis=1) > 250
    assert doubted[is_high].any(axis=1).mean() > 0.5
    assert len(alert_steps(stream.doubts > 0)) <= 2

    first = (is_high & doubted.any(axis=1)).argmax()
    attacked = Signals.joined([days[: onsets[first]], seen[first, : doubted[first].argmax() + 1]])
    *_, last = found = verdicts(Monitor(detector, baseline(row)), attacked)
    assert [each.check for each in found] == [False] * (attacked.steps - 1) + [True]
    assert f"to {attacked.glucose_mg_dl[-1]:.0f} mg/dL in 120 minutes" in last.reason
    assert (last.status, last.alert) == ("normal", False)


def test_a_trigger_is_stored_without_each_kind_that_it_was_fitted_on():
    assert set(stored_trigger().weights) <= set(FEATURE_NAMES)
    assert stored_trigger("held").weights != stored_trigger().weights == stored_trigger("stop").weights
