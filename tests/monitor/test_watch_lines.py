"""`watch` on standard input gives `detect`'s verdicts, through bad lines, silences and restarts."""

import io
import json
import time

import numpy as np
import pandas as pd
import pytest

from isletguard.monitor.live_lines import MAX_LINE_BYTES
from isletguard.monitor.live_state import StateFile
from tests.commands.invoke import ROOT, isletguard, python
from tests.monitor.watching import Driven, as_lines, detected, parsed, stored, watching  # noqa: F401

pytestmark = pytest.mark.slow

# ruff: noqa: F811


def with_gaps(rows):
    rows = rows.drop([10, 20, 21, *range(100, 140)])
    rows.loc[200:215, "glucose_mg_dl"] = np.nan
    later = pd.to_datetime(rows.time) + pd.to_timedelta(np.where(rows.index > 250, 3, 0), "D")
    return rows.assign(time=later.dt.strftime("%Y-%m-%dT%H:%M:%S"))


def at_limits(rows):
    rows = rows.astype({"glucose_mg_dl": object}).assign(out_of_range=None)
    rows.loc[90:110, ["glucose_mg_dl", "out_of_range"]] = None, "high"
    rows.loc[200:205, "glucose_mg_dl"] = "Low"
    return rows


def every_minute(rows):
    rows = rows.loc[np.repeat(rows.index[:70], 5)].reset_index(drop=True)
    times = pd.to_datetime(rows.time) + pd.to_timedelta(rows.index % 5, "min")
    rows[["basal_u", "bolus_u", "carbs_g", "commanded_u"]] /= 5
    return rows.assign(time=times.dt.strftime("%Y-%m-%dT%H:%M:%S"))[:-1]


def known_late(rows):
    random = np.random.default_rng(1000)
    late = {f"{name}_late_min": random.choice([0, 5, 40], len(rows)) for name in ("basal", "bolus", "carbs")}
    return rows.assign(**late).drop(range(55, 58))


def jittered(rows):
    late_s = np.random.default_rng(1000).integers(-170, 170, len(rows))
    times = (pd.to_datetime(rows.time) + pd.to_timedelta(late_s, "s")).sort_values()
    return rows.assign(time=times.dt.strftime("%Y-%m-%dT%H:%M:%S+02:00").to_numpy())[:120]


KINDS = {
    "gaps": with_gaps,
    "limits": at_limits,
    "1 minute": every_minute,
    "15 minutes": lambda rows: rows[::3],
    "late": known_late,
    "jitter": jittered,
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_gives_the_verdicts_of_detect(stored, tmp_path, kind):
    rows = KINDS[kind](stored.rows.copy())
    rows.to_csv(tmp_path / "trace.csv", index=False)
    expected = detected(tmp_path, stored.detector, tmp_path / "trace.csv", "--baseline", stored.baseline)
    times = pd.to_datetime(rows.time)
    steps = np.floor((times - times.iloc[0]).dt.total_seconds() / 300 + 0.5)
    expected = [row for row, again in zip(expected, steps.duplicated(), strict=True) if not again]
    watcher = Driven(stored)
    assert watcher.send(as_lines(rows)) == expected
    assert any(row["alert"] for row in expected)


def test_bad_lines_are_named_and_change_nothing(stored):
    lines = as_lines(stored.rows[:70])
    far = json.dumps({"time": "2099-01-01T00:00:00", "glucose_mg_dl": 100})
    bad = ["{", "[1]", "\udcff", "{}", '{"time": "soon"}', '{"time": 1e400}', "[" * 9999, far, lines[3]]
    bad += [" " * MAX_LINE_BYTES + "{}", '{"time": "2026-01-06T02:30:00Z"}']
    watcher = Driven(stored)
    assert watcher.send([*lines[:30], *bad, *lines[30:]]) == Driven(stored).send(lines)
    named = [int(each.split()[1]) for each in watcher.said if each.startswith("Line")]
    assert sorted(named) == list(range(31, 31 + len(bad)))


@pytest.mark.parametrize("value", ["x\x1b", 5.5, 1e9, True, [120], 10**400], ids=range(6))
def test_a_bad_value_does_not_hide_the_rest_of_its_line(stored, value):
    rows = [json.loads(line) for line in as_lines(stored.rows[:49])]
    rows[48]["glucose_mg_dl"] = value
    watcher = Driven(stored)
    last = watcher.send(map(json.dumps, rows))[-1]
    assert (last["alert"], last["signal"]) == (1, "dose")
    assert any(each.startswith("Line 49: glucose_mg_dl") for each in watcher.said)


@pytest.mark.parametrize("resumed_at", [40, 90])
def test_the_clock_raises_a_silence_once_and_later_lines_are_still_judged(stored, tmp_path, resumed_at):
    lines, state = as_lines(stored.rows[:120]), tmp_path / "state"
    watcher = Driven(stored, state)
    watcher.send(lines[:40])
    assert watcher.wait(10) == []
    *before, alert = watcher.wait(240)
    assert (alert["alert"], alert["signal"]) == (1, "missing_readings")
    assert not any(row["alert"] for row in before)
    watcher = Driven(stored, state, now_s=watcher.now_s)
    assert watcher.wait(600) == []
    later = [{**row, "revised": 0} for row in watcher.send(lines[resumed_at:])]
    expected = [{**row, "revised": 0} for row in Driven(stored).send(lines[:40] + lines[resumed_at:])[40:]]
    if resumed_at == 40:
        assert later == expected
    else:
        assert (expected[0]["signal"], expected[0]["alert"]) == ("missing_readings", 1)
        assert later[1:] == expected[1:]
        assert (later[0]["signal"], later[0]["alert"]) != ("missing_readings", 1)


def test_a_feed_that_never_starts_raises_an_alert(stored):
    watcher = Driven(stored)
    assert [row["signal"] for row in watcher.wait(300) + watcher.wait(600) if row["alert"]] == [
        "missing_readings"
    ]


def test_a_long_replay_is_no_silence(stored, tmp_path):
    lines = as_lines(stored.rows[:30])
    Driven(stored, tmp_path / "state").send(lines)
    watcher = Driven(stored, tmp_path / "state", now_s=time.time() + 86400)
    assert watcher.send(lines[:20]) + watcher.wait(2) == []


def test_a_sender_whose_clock_was_set_back_is_a_silence(stored, tmp_path):
    lines = as_lines(stored.rows[:45])
    Driven(stored, tmp_path / "state").send(lines)
    watcher = Driven(stored, tmp_path / "state")
    written = [row for line in lines for row in watcher.send([line]) + watcher.wait(5)]
    assert [row["signal"] for row in written if row["alert"]] == ["missing_readings"]


def test_restarts_change_nothing(stored, tmp_path):
    lines, written = as_lines(known_late(stored.rows[:90])), []
    for end in (5, 48, 49, 56, len(lines)):
        written += Driven(stored, tmp_path / "state").send(lines[:end])
    assert written == Driven(stored).send(lines)


def test_an_alert_that_could_not_be_written_comes_after_a_restart(stored, tmp_path):
    lines, watcher = as_lines(stored.rows[:49]), Driven(stored, tmp_path / "state")
    watcher.send(lines[:48])
    with pytest.raises(io.UnsupportedOperation), (tmp_path / "state").open() as unwritable:
        file = StateFile(tmp_path / "state")
        file.commit(file.read().model_copy(update={"lines": None}), "{}\n", unwritable)
    assert [row["alert"] for row in Driven(stored, tmp_path / "state").send(lines)] == [1]


def test_a_state_that_cannot_be_saved_does_not_stop_alerts(stored, tmp_path):
    watcher = Driven(stored, tmp_path / "state")
    (tmp_path / "state.next").mkdir()
    assert watcher.send(as_lines(stored.rows[:49]))[-1]["alert"] == 1
    assert sum("Watching goes on" in each for each in watcher.said) == 1


def test_a_killed_watcher_goes_on_and_a_second_one_is_refused(stored, tmp_path):
    lines, state = as_lines(stored.rows[:120]), tmp_path / "state"
    arguments = (stored.detector, "--baseline", stored.baseline, "--state", state)
    with watching(*arguments) as process:
        written = []
        for line in lines[:49]:
            print(line, end="", file=process.stdin, flush=True)
            written.append(json.loads(process.stdout.readline()))
            if len(written) == 1:
                assert "another watcher" in isletguard("watch", *arguments).refusal()
    assert (written[-1]["alert"], state.stat().st_mode & 0o077) == (1, 0)
    again = python("-m", "isletguard", "watch", *arguments, input="".join(lines).strip(), cwd=ROOT)
    assert written + parsed(again.out) == Driven(stored).send(lines)
    assert (again.status, written[-1]["reason"] in again.err) == (0, True)
    assert "another source" in isletguard("watch", *arguments, "--nightscout", "http://127.0.0.1").refusal()


def test_a_file_that_is_no_state_is_refused_and_kept(stored, tmp_path):
    (notes := tmp_path / "notes").write_text("mine")
    assert "damaged" in isletguard("watch", stored.detector, "--state", notes).refusal()
    assert notes.read_text() == "mine"
