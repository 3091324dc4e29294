"""Nightscout and Tidepool, on samples of our own."""

import json

import numpy as np
import pytest

from isletguard.core.errors import InputError
from isletguard.records import json_files
from tests.records.samples import NAN, at, entries, lines, profile, read, same, schedule, text, treatment, utc

HALF_HOUR = entries(range(0, 30, 5))
FLAT = [profile(usual=schedule({"00:00": 1.2}), ill=schedule({"00:00": "2.4"}))]


def temp(minute, duration=10, **fields):
    return treatment(minute, "Temp Basal", duration=duration, **fields)


def switch(minute, name, **fields):
    return treatment(minute, "Profile Switch", profile=name, **fields)


@pytest.mark.parametrize(
    ("treatments", "tenths_u"),
    [
        ([temp(5, absolute=2.4)], [1, 2, 2, 1, 1, 1]),
        ([temp(5, percent=-50)], [1, 0.5, 0.5, 1, 1, 1]),
        ([temp(5, percent=150)], [1, 2.5, 2.5, 1, 1, 1]),
        ([temp(5, temp="percent", rate=150)], [1, 1.5, 1.5, 1, 1, 1]),
        ([temp(12.5, 15, rate=3.6), temp(5, 30, rate=0)], [1, 0, 1.5, 3, 3, 2]),
        ([temp(5, 30, rate=0), temp(15, 0)], [1, 0, 0, 1, 1, 1]),
        ([temp(5, rate=2.4)] * 2, [1, 2, 2, 1, 1, 1]),
        ([temp(5, rate=2.4), temp(5, rate=0)], [1, NAN, NAN, 1, 1, 1]),
        ([temp(5, rate=2.5, amount=0.4)], [1, 2, 2, 1, 1, 1]),
        ([temp(5, rate=2022)], [1, NAN, NAN, 1, 1, 1]),
        ([temp(5, rate=0), temp(20, rate=0, isValid=False)], [1, 0, 0, 1, 1, 1]),
        ([treatment(5, "Suspend Pump"), treatment(20, "Resume Pump")], [1, 0, 0, 0, 1, 1]),
        ([switch(10, "ill"), temp(20, 5, percent=50)], [1, 1, 2, 2, 3, 2]),
        ([switch(5, "ill"), switch(10, "usual", duration=10)], [1, 2, 1, 1, 2, 2]),
        ([switch(20, "ill", percentage=150)], [1, 1, 1, 1, 3, 3]),
        ([switch(20, "lost")], [1, 1, 1, 1, NAN, NAN]),
        ([switch(20, "own", profileJson=json.dumps(schedule({"00:00": 6})))], [1, 1, 1, 1, 5, 5]),
        (
            [
                switch(
                    0, "x", timeshift=3_600_000, profileJson=schedule({"00:00": 6, "23:00": 0, "23:15": 1.2})
                )
            ],
            [0, 0, 0, 1, 1, 1],
        ),
    ],
)
def test_nightscout_basal_as_delivered(tmp_path, treatments, tenths_u):
    same(10 * read(tmp_path, HALF_HOUR, treatments, FLAT).columns["basal_u"], tenths_u)


@pytest.mark.parametrize(
    ("treatments", "bolus_u"),
    [
        ([treatment(6, "SMB", insulin=0.3), treatment(9, "Meal Bolus", insulin="2")], [0, 2.3, 0, 0, 0, 0]),
        ([treatment(6, "Correction Bolus", insulin=2, duration=6, type="normal")] * 2, [0, 2, 0, 0, 0, 0]),
        (
            [treatment(5, "Correction Bolus", insulin=2, duration=20, type="square")],
            [0, 0.5, 0.5, 0.5, 0.5, 0],
        ),
        ([treatment(5, "Combo Bolus", insulin=7.5)], [0, 7.5, 0, 0, 0, 0]),
        (
            [
                treatment(
                    5, "Combo Bolus", insulin=3, enteredinsulin="4", splitExt="25", relative=6, duration=10
                )
            ],
            [0, 3.5, 0.5, 0, 0, 0],
        ),
        (
            [treatment(0, "Combo Bolus", relative=12, duration=25), treatment(10, "Combo Bolus", duration=0)],
            [1, 1, 0, 0, 0, 0],
        ),
        ([treatment(5, "Meal Bolus", insulin=500)], [0, NAN, 0, 0, 0, 0]),
    ],
)
def test_nightscout_boluses(tmp_path, treatments, bolus_u):
    person = read(tmp_path, HALF_HOUR, treatments)
    same(person.columns["bolus_u"], bolus_u)
    assert np.isnan(person.columns["basal_u"]).all()


def test_a_schedule_follows_local_time_and_a_newer_profile(tmp_path):
    east = "ETC/GMT-10"
    profiles = [
        profile(20, a=schedule({"00:00": 6}, east)),
        profile(a=schedule({"00:00": 1.2, "10:10": 2.4}, east)),
    ]
    person = read(tmp_path, HALF_HOUR, [treatment(0, "Meal Bolus", insulin=1)], profiles)
    same(person.columns["basal_u"], [0.1, 0.1, 0.2, 0.2, 0.5, 0.5])


def test_insulin_is_unknown_outside_the_treatments(tmp_path):
    loop = [temp(minute, 5, rate=2.4) for minute in range(120, 240, 5)]
    person = read(tmp_path, entries(range(0, 360, 5)), loop, FLAT)
    same(person.columns["basal_u"], [NAN] * 24 + [0.2] * 24 + [NAN] * 24)
    same(person.columns["bolus_u"], [NAN] * 24 + [0] * 24 + [NAN] * 24)
    assert np.isnan(read(tmp_path, HALF_HOUR, FLAT).columns["basal_u"]).all()


def test_a_meal_entered_afterwards_is_seen_afterwards(tmp_path):
    person = read(tmp_path, HALF_HOUR, [treatment(5, "Carb Correction", carbs=30, userEnteredAt=utc(21))])
    same(person.columns["carbs_g"], [0, 30, 0, 0, 0, 0])
    same(person.signals.carbs_g, [0, 0, 0, 0, 30, 0])


def test_error_codes_and_other_entries(tmp_path):
    odd = [
        {"sgv": 10, "dateString": utc(5)},
        {"mbg": 90, "dateString": utc(5)},
        {"sgv": "120", "dateString": utc(10)},
    ]
    person = read(tmp_path, [*entries([0]), *odd, {"sgv": NAN}])
    same(person.signals.glucose_mg_dl, [100, NAN, 120])
    same(person.signals.meter_mg_dl, [NAN, 90, NAN])
    assert person.account.left_out == {
        "a sensor's error code": 1,
        "not a sensor reading, a dose or a meal": 1,
    }


def test_a_dose_in_two_formats_counts_once_and_local_times_take_the_profiles_zone(tmp_path):
    table = lines(
        "EventDateTime,CGM,TotalBolusInsulinDelivered", f"{at(60)},100,", f"{at(65)},110,2", f"{at(70)},120,1"
    )
    berlin = [profile(a=schedule({"00:00": 1.2}, "Europe/Berlin"))]
    person = read(tmp_path, table, [treatment(4.5, "Meal Bolus", insulin=2)], berlin)
    same(person.columns["glucose_mg_dl"], [100, 110, 120])
    same(person.columns["bolus_u"], [0, 2, 1])
    assert text(read(tmp_path, text(person), table, zone="Europe/Berlin")) == text(person)


def datum(minute, kind, **fields):
    return {"type": kind, "time": utc(minute), "deviceTime": at(minute), "deviceId": "SERIAL", **fields}


@pytest.mark.parametrize("minute", [60_000, 1])
def test_tidepool(tmp_path, minute):
    records = [
        datum(0, "cbg", value=5.55075, units="mmol/L"),
        datum(5, "cbg"),
        datum(10, "smbg", value=9.0),
        datum(25, "cbg", value=120, units="mg/dL"),
        datum(0, "basal", deliveryType="scheduled", rate=1.2, duration=30 * minute),
        datum(5, "basal", deliveryType="temp", rate=2.4, percent=2, duration=5 * minute),
        datum(10, "basal", deliveryType="suspend", duration=5 * minute),
        datum(20, "basal", deliveryType="automated", rate=0.6, duration=10 * minute),
        datum(5, "bolus", normal=2, expectedNormal=5, extended=2, duration=10 * minute),
        datum(20, "wizard", carbInput=40, bolus={"normal": 4}),
        datum(20, "bolus", normal=4),
        datum(20, "bolus", normal=4) | {"time": utc(20 - 180)},
        datum(0, "food", nutrition=json.dumps({"carbohydrate": {"net": 15}})),
        datum(15, "wizard", carbInput=2, carbUnits="exchanges"),
        datum(25, "insulin", dose={"total": 20}, formulation={"simple": {"actingType": "long"}}),
    ]
    person = read(tmp_path, records)
    same(person.columns["glucose_mg_dl"], [100, NAN, NAN, NAN, NAN, 120])
    same(person.columns["basal_u"], [0.1, 0.2, 0, NAN, 0.05, 0.05])
    same(person.columns["bolus_u"], [0, 3, 1, 0, 4, 0])
    same(person.columns["carbs_g"], [15, 0, 0, NAN, 40, 0])
    assert np.nansum(person.columns["long_acting_u"]) == 20


def test_tidepool_keeps_both_passes_of_a_repeated_hour(tmp_path):
    basals = [datum(m, "basal", rate=1.2, duration=300_000, deviceTime=at(m % 60)) for m in range(0, 120, 5)]
    same(read(tmp_path, [datum(0, "cbg", value=6), *basals]).columns["basal_u"], [0.1] * 24)


@pytest.mark.parametrize(
    "written",
    [
        json.dumps,
        lambda records: "\ufeff" + json.dumps(records, indent=2),
        lambda records: "\n".join(map(json.dumps, records)),
        lambda records: json.dumps({"status": 200, "result": records}),
    ],
)
def test_blocks_are_cut_only_between_records(tmp_path, monkeypatch, written):
    monkeypatch.setattr(json_files, "_BLOCK_BYTES", 300)
    traps = {"note": '"},{"sgv":400},{', "parts": [{"a": [1]}, {"a": [2]}, {"sgv": 400}]}
    records = [
        each | traps | {"sgv": 100 + index} for index, each in enumerate(entries(range(0, 400, 5))[::-1])
    ]
    same(read(tmp_path, written(records)).signals.glucose_mg_dl, 100 + np.arange(80))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(HALF_HOUR)[:-20], "not valid JSON"),
        ('[{"sgv": ' + "[" * 100_000, "nested too deeply"),
        ('[{"sgv": 100}, 7]', "not valid JSON records"),
        ('{"colour": "blue"}', "no known format"),
    ],
    ids=["cut off", "deep", "not records", "other"],
)
def test_json_that_cannot_be_read(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)
