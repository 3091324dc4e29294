"""`watch` on a Nightscout site gives the verdicts that `detect` gives on its export."""

import json
import time
from threading import Event

import pytest

from isletguard.monitor import nightscout_feed
from isletguard.monitor.nightscout_api import TOKEN_VARIABLE
from tests.monitor.nightscout_server import TOKEN, Site, entry, iso, loop_records, profile
from tests.monitor.watching import Driven, detected, stored, watching  # noqa: F401

pytestmark = pytest.mark.slow

# ruff: noqa: F811

START_S = 1_700_000_100 + 130  # between two grid times


@pytest.fixture
def site():
    with Site() as site:
        site.add("profile", profile(START_S - 90 * 86400, 0.8))
        yield site


def upload(site, records, after_s=0, until_s=float("inf")):
    for time_s, collection, document in records:
        if after_s < time_s <= until_s:
            site.add(collection, document)


def forged(records, first_h, last_h):
    """Raise the readings between two hours after the start."""
    for time_s, collection, document in records:
        if collection == "entries" and first_h <= (time_s - START_S) / 3600 < last_h:
            document["sgv"] += 160
    return records


def latest(rows):
    """Each step's last line."""
    by_time = {row["time"]: {key: row[key] for key in row.keys() - {"revised"}} for row in rows}
    return [by_time[each] for each in sorted(by_time)]


@pytest.mark.parametrize("every_min", [1, 5, 15])
def test_polls_and_restarts_give_the_verdicts_of_detect(stored, site, tmp_path, monkeypatch, every_min):
    monkeypatch.setattr(nightscout_feed, "REVISION_S", 3600)
    records, written, uploaded_s = forged(loop_records(START_S, 8, every_min), 5, 6), [], 0
    for minutes in ([220, 228], [300, 303, 307, 314, 321], [490]):
        watcher = Driven(stored, tmp_path / "state", site)
        for now_s in (START_S + 60 * each for each in minutes):
            upload(site, records, uploaded_s, now_s)
            written, uploaded_s = written + watcher.poll(now_s), now_s
    expected = detected(tmp_path, stored.detector, site.export(tmp_path / "export"))
    assert written == expected[: len(written)]
    assert len(written) >= len(expected) - 1
    assert any(row["alert"] for row in written)
    assert TOKEN not in (tmp_path / "state").read_text()


def test_late_edited_deleted_and_repeated_records_are_judged_as_in_the_export(stored, site, tmp_path):
    records, watcher = loop_records(START_S, 9), Driven(stored, site=site)
    upload(site, records, until_s=START_S + 6 * 3600)
    entries, treatments = site.records["entries"], site.records["treatments"]
    late = entries.pop(60)
    first = watcher.poll(START_S + 6 * 3600)
    site.add("entries", late, {key: value for key, value in entries[20].items() if key != "_id"})
    site.add("treatments", {"created_at": iso(START_S + 5 * 3600), "eventType": "Bolus", "insulin": 2})
    del treatments[-4]
    for edited in entries[40:46]:
        edited["sgv"] += 160
    upload(site, records, START_S + 6 * 3600)
    second = watcher.poll(START_S + 9 * 3600)
    expected = detected(tmp_path, stored.detector, site.export(tmp_path / "export"))
    new = [row for row in second if "revised" not in row]
    assert new == expected[len(first) : len(first) + len(new)]
    assert all(row["status"] == other["status"] for row, other in zip(latest(first + second), expected))  # noqa: B905
    assert expected[41]["time"] in [row["time"] for row in second if row["alert"]]
    assert watcher.poll(START_S + 9 * 3600 + 1) == []


@pytest.mark.parametrize("backfilled", [True, False])
def test_a_silent_site_raises_one_alert_by_the_clock(stored, site, tmp_path, backfilled):
    records, state = loop_records(START_S, 8), tmp_path / "state"
    upload(site, records, until_s=START_S + 3 * 3600)
    site.add("entries", entry(START_S + 20 * 3600, 100))
    watcher = Driven(stored, state, site)
    written = watcher.poll(START_S + 3 * 3600 + 600) + watcher.wait(5)
    assert not any(row["alert"] for row in written)
    written += watcher.wait(200)
    assert (written[-1]["alert"], written[-1]["signal"]) == (1, "missing_readings")
    watcher = Driven(stored, state, site, watcher.now_s)
    assert watcher.wait(3) == []
    site.records["entries"].pop()
    upload(site, records, START_S + (3 if backfilled else 7) * 3600)
    written += watcher.poll(START_S + 8 * 3600 + 400)
    expected = detected(tmp_path, stored.detector, site.export(tmp_path / "export"))
    assert latest(written) == expected
    assert [row["signal"] for row in written if row["alert"]].count("missing_readings") == 1


def test_an_old_profile_switch_stays_in_force(stored, site):
    switch = {"eventType": "Profile Switch", "profile": "Default", "percentage": 200}
    site.add("treatments", {"created_at": iso(START_S - 40 * 86400), **switch})
    upload(site, loop_records(START_S, 3))
    with_switch = Driven(stored, site=site).feed.poll(START_S + 4 * 3600).steps
    del site.records["treatments"][0]
    without = Driven(stored, site=site).feed.poll(START_S + 4 * 3600).steps
    given_u = [sum(step.readings.get("basal_u", 0) for step in steps) for steps in (with_switch, without)]
    assert given_u[0] > 1.1 * given_u[1]


def test_outages_are_said_once_and_retried_ever_more_slowly(stored, site):
    class Waits(Event):
        def wait(self, timeout):
            waits_s.append(timeout)

    upload(site, loop_records(START_S, 1))
    watcher, waits_s = Driven(stored, site=site), []
    updates = watcher.feed.messages(Waits())
    next(updates)
    site.failures += [(503, {}, b"")] * 5 + [(429, {"Retry-After": 900}, b""), (401, {}, b"")]
    assert next(updates).steps
    assert waits_s == [30, 30, 60, 120, 240, 300, 900, 300]
    assert len([each for each in watcher.said if each.startswith("Nightscout")]) == 4


def test_the_command_follows_a_site(stored, site):
    start_s = time.time() - 3 * 3600
    upload(site, loop_records(start_s, 2))
    site.failures.append((502, {}, b""))
    arguments = (stored.detector, "--nightscout", site.url, "--interval", 0.1)
    with watching(*arguments, environment={TOKEN_VARIABLE: TOKEN}) as process:
        times = [json.loads(process.stdout.readline())["time"]]
        site.add("entries", entry(start_s + 2 * 3600, 140))
        while times[-1] < iso(start_s + 2 * 3600 - 61):
            times.append(json.loads(process.stdout.readline())["time"])
        process.kill()
        said = process.stderr.read()
    assert (times == sorted(set(times)), len(times) >= 25) == (True, True)
    assert ("answers 502" in said, TOKEN in said) == (True, False)


def test_a_wrong_token_ends_the_command(stored, site, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "wrong-token")
    with watching(stored.detector, "--nightscout", site.url) as process:
        out, said = process.communicate()
    assert (process.returncode, out, "wrong-token" in said) == (2, "", False)
    assert "refuses access (401)" in said
