"""What holds for any record: totals, order, the future, and changes of clock."""

import numpy as np
import pandas as pd
import pytest

from isletguard.core.signals import CHANNELS
from isletguard.records.grid import reading_steps
from tests.records.samples import (
    AZT1D,
    NAN,
    at,
    entries,
    lines,
    profile,
    read,
    same,
    schedule,
    text,
    treatment,
)

SEEDS = range(8)
NAMED = {"columns": ["time=t", "glucose=g", "bolus_u=b"]}


def azt1d_rows(random, steps=200):
    minutes = random.uniform(0, 5) + 5 * np.arange(steps) + random.uniform(-0.05, 0.05, steps)
    rates = random.integers(1, 300, steps) / 100
    return [
        f"{at(minute)},,{rates[int(minute + 2.5) // 60]},{random.integers(1, 9) if step % 7 == 0 else ''},"
        f"{random.integers(5, 90) if step % 30 == 0 else ''},{random.integers(60, 300)}"
        for step, minute in enumerate(minutes)
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_nightscout_totals_match_a_pump_run_second_by_second(tmp_path, seed):
    random = np.random.default_rng(seed)
    scheduled = np.where(np.arange(86_400) < 6.5 * 3600, 0.7, 1.1)
    u_per_h, bolus_u, treatments = scheduled.copy(), 1, [treatment(0, "SMB", insulin=1)]
    for second in np.sort(random.choice(80_000, 40, replace=False)).tolist():
        minutes, amount = int(random.integers(0, 90)), int(random.integers(0, 30)) / 10
        running = slice(second, second + 60 * minutes)
        u_per_h[second:] = scheduled[second:]
        by_rate = random.random() < 0.5
        u_per_h[running] = amount if by_rate else amount * scheduled[running]
        setting = {"rate": amount} if by_rate else {"percent": 100 * amount - 100}
        treatments += [
            treatment(second / 60, "Temp Basal", duration=minutes, **setting),
            treatment(second / 60, "Bolus", insulin=amount, type="square", duration=minutes),
        ]
        bolus_u += amount
    profiles = [profile(a=schedule({"00:00": 0.7, "06:30": 1.1}))]
    shuffled = random.permutation(treatments + treatments[:9]).tolist()
    columns = read(tmp_path, entries(range(0, 1440, 5)), shuffled, profiles).columns
    same(columns["basal_u"], u_per_h.reshape(-1, 300).sum(axis=1) / 3600)
    assert columns["bolus_u"].sum() == pytest.approx(bolus_u)


@pytest.mark.parametrize("seed", SEEDS)
def test_order_repeats_and_splitting_into_files_change_nothing(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = azt1d_rows(random)
    person = read(tmp_path, lines(AZT1D, *rows))
    assert np.nansum(person.columns["bolus_u"]) == sum(float(row.split(",")[3] or 0) for row in rows)
    assert text(read(tmp_path, lines(AZT1D, *random.permutation(rows + rows[:50])))) == text(person)
    assert text(read(tmp_path, lines(AZT1D, *rows[80:]), lines(AZT1D, *rows[:120]))) == text(person)
    again = read(tmp_path, text(person))
    assert text(again) == text(person)
    for name in CHANNELS:
        np.testing.assert_array_equal(getattr(again.signals, name), getattr(person.signals, name))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_signal_depends_on_what_came_after_its_reading(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows, cut = azt1d_rows(random), int(random.integers(50, 150))
    # Another future alters the readings and doses from the cut on, and so the basal of all its hour.
    hour = (pd.Timestamp(rows[cut][:19]) - pd.Timedelta(minutes=1)).floor("h")
    altered = []
    for step, row in enumerate(rows):
        time, _, basal, *rest = row.split(",")
        basal = "7.5" if pd.Timestamp(time) + pd.Timedelta(minutes=2.5) >= hour else basal
        altered.append(",".join([time, "", basal, *(["11", "99", "399"] if step >= cut else rest)]))
    one, other = (read(tmp_path, lines(AZT1D, *each)).signals for each in (rows, altered))
    first_changed = np.flatnonzero(other.glucose_mg_dl == 399)[0]
    for name in CHANNELS:
        steps = first_changed - (name == "basal_u")
        np.testing.assert_array_equal(getattr(one, name)[:steps], getattr(other, name)[:steps])
    assert other.bolus_u[first_changed] >= 11


@pytest.mark.parametrize("seed", SEEDS)
def test_jitter_around_a_mark_makes_no_holes_and_takes_little_from_the_future(seed):
    time_s = 300.0 * np.arange(1, 500) + np.random.default_rng(seed).integers(-5, 6, 499)
    marks = reading_steps(time_s)
    assert (np.diff(marks) == 1).all()
    assert (time_s - 300 * marks).max() <= 5


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("night", ["2026-03-29", "2026-10-25"])
@pytest.mark.parametrize("header", ["t,g,b", "time,glucose_mg_dl,bolus_u"])
def test_a_change_of_clock_keeps_each_dose_once(tmp_path, night, zone, header):
    times = pd.date_range(night, periods=60, freq="5min", tz="Europe/Berlin")
    rows = [f"{time:%F %R},{100 + 2 * step},{step * (step % 10 == 0)}" for step, time in enumerate(times)]
    person = read(tmp_path, lines(header, *rows), zone=zone, **NAMED)
    assert np.nansum(person.columns["bolus_u"]) == 150
    read_mg_dl = person.signals.glucose_mg_dl[~np.isnan(person.signals.glucose_mg_dl)]
    assert (np.diff(read_mg_dl) > 0).all()
    assert len(read_mg_dl) == (60 if "03" in night else 36)
    assert person.signals.steps == (60 if zone else 72 if "03" in night else 48)


@pytest.mark.parametrize("hours", [1, 6])
def test_a_stretch_filed_again_under_another_zone_counts_once(tmp_path, hours):
    mg_dl = np.random.default_rng(0).integers(100, 120, 200)
    copies = [
        lines(
            "t,g,b",
            *(f"{at(5 * step + shift)},{mg_dl[step]},{2 if step == 9 else ''}" for step in range(200)),
        )
        for shift in (0, 60 * hours)
    ]
    person = read(tmp_path, *copies, **NAMED)
    same(person.signals.glucose_mg_dl, mg_dl)
    assert np.nansum(person.columns["bolus_u"]) == 2


def test_a_replay_is_not_taken_for_a_change_of_zone(tmp_path):
    mg_dl = np.tile(np.random.default_rng(0).integers(60, 300, 48), 2)
    rows = [f"{at(5 * step)},{value}," for step, value in enumerate(mg_dl)]
    same(read(tmp_path, lines("t,g,b", *rows, rows[60]), **NAMED).signals.glucose_mg_dl, mg_dl)


def test_a_gap_stays_a_gap(tmp_path):
    person = read(tmp_path, entries([0, 5, 30]))
    same(person.signals.glucose_mg_dl, [100, 100, NAN, NAN, NAN, NAN, 100])
    assert (person.account.gaps.count, person.account.gaps.longest_min) == (1, 20)
