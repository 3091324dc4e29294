"""What Nightscout's and Tidepool's uploaders each write their own way, on samples of our own."""

import json

import numpy as np
import pytest

from isletguard.core.errors import InputError
from tests.records.samples import NAN, at, entries, lines, profile, read, same, schedule, treatment, utc
from tests.records.test_json_formats import FLAT, HALF_HOUR, datum, switch, temp

LOGGED = treatment(0, "SMB", insulin=0.1)


def note(minute, text, **fields):
    return treatment(minute, "Note", notes=text, **fields)


def injected(**units):
    listed = [{"insulin": name, "units": amount} for name, amount in units.items()]
    return {"insulin": sum(units.values()), "insulinInjections": json.dumps(listed)}


@pytest.mark.parametrize(
    ("treatments", "tenths_u"),
    [
        ([temp(0, 30, rate=2.4), note(5, "PumpSuspend"), note(20, "PumpResume")], [2, 0, 0, 0, 2, 2]),
        ([note(5, "PumpSuspend 722 "), note(15, "PumpResume 722 ")], [1, 0, 0, 1, 1, 1]),
        ([LOGGED, note(5, "Asked about PumpSuspend")], [1] * 6),
        ([treatment(5, "Basal Suspension"), treatment(10, "Basal Resume")], [1, 0, 1, 1, 1, 1]),
        ([treatment(m, "Pump Suspend", suspended=m == 5) for m in (5, 15)], [1, 0, 0, 1, 1, 1]),
        ([note(5, "PumpSuspend"), temp(10, 5, rate=0), temp(20, 5, rate=2.4)], [1, 0, 0, 0, 2, 1]),
        ([note(5, "PumpSuspend"), temp(10, 5, rate=2.4), note(20, "PumpResume")], [1, 0, 0, 0, 1, 1]),
        ([temp(5, rate=0, absolute=0, reason="suspend")], [1, 0, 0, 1, 1, 1]),
        ([LOGGED, treatment(5, "Temporary Override", duration=60, insulinNeedsScaleFactor=2)], [1] * 6),
        ([switch(5, "ill", duration=600_000, originalDuration=600_000)], [1, 2, 2, 1, 1, 1]),
        (
            [
                note(
                    10,
                    "usual (300%)",
                    profileJson=json.dumps(schedule({"00:00": 3.6})),
                    originalPercentage=300,
                )
            ],
            [1, 1, 3, 3, 3, 3],
        ),
    ],
)
def test_suspensions_and_switches(tmp_path, treatments, tenths_u):
    same(10 * read(tmp_path, HALF_HOUR, treatments, FLAT).columns["basal_u"], tenths_u)


@pytest.mark.parametrize(
    ("fields", "bolus_u", "long_u"),
    [
        (injected(FIASP=3, Levemir=14), 3, 14),
        (injected(Insulatard=9), 0, 9),
        (injected(unknown=2), 2, 0),
        (injected(Humalog=3, Lantus=120) | {"insulin": None}, 3, 120),
        (injected(NovoMix=12), NAN, 0),
        ({"insulin": 4, "insulinInjections": "[]"}, 4, 0),
        ({"insulin": 18, "insulinInjections": "[]", "notes": "Long-Acting"}, 0, 18),
        ({"insulin": 18, "notes": "Tresiba 18u"}, 0, 18),
        ({"insulin": 4, "notes": "forgot Lantus, long walk"}, 4, 0),
        ({"insulin": 4, "insulinType": "Humalog"}, 4, 0),
    ],
)
def test_kinds_of_insulin(tmp_path, fields, bolus_u, long_u):
    person = read(tmp_path, HALF_HOUR, [treatment(5, "<none>", **fields)], FLAT)
    same([person.columns["bolus_u"][1], np.nansum(person.columns.get("long_acting_u", 0))], [bolus_u, long_u])
    assert np.isnan(person.columns["basal_u"]).all() == bool(long_u)
    assert bool(person.account.notes) == bool(long_u or np.isnan(bolus_u))


@pytest.mark.parametrize(
    ("treatments", "bolus_u", "carbs_g"),
    [
        (
            [
                treatment(
                    5,
                    "Meal Bolus",
                    insulin="5",
                    carbs="30",
                    duration="0",
                    square={"amount": 3, "duration": 15},
                )
            ],
            [0, 3, 1, 1, 0, 0],
            [0, 30, 0, 0, 0, 0],
        ),
        (
            [LOGGED, treatment(10, "Meal Bolus", carbs=30, duration=900_000)],
            [0.1] + [0] * 5,
            [0, 0, 10, 10, 10, 0],
        ),
        (
            [LOGGED, treatment(10, "Meal Bolus", carbs=30, duration=15)],
            [0.1] + [0] * 5,
            [0, 0, 10, 10, 10, 0],
        ),
        (
            [treatment(4.98, "<none>", carbs=20), treatment(5.03, "Meal Bolus", carbs=20, insulin=2)],
            [0, 2, 0, 0, 0, 0],
            [20, 0, 0, 0, 0, 0],
        ),
        (
            [treatment(m, "Meal Bolus", carbs=20, insulin=2) for m in (6, 7)],
            [0, 4, 0, 0, 0, 0],
            [0, 40, 0, 0, 0, 0],
        ),
        ([LOGGED, {"type": "food", "carbs": 50, "created_at": utc(5)}], [0.1] + [0] * 5, [NAN] * 6),
    ],
)
def test_extended_and_repeated_doses_and_meals(tmp_path, treatments, bolus_u, carbs_g):
    columns = read(tmp_path, HALF_HOUR, treatments).columns
    same([columns["bolus_u"], columns["carbs_g"]], [bolus_u, carbs_g])


def test_nightscout_limits_real_lows_and_error_codes(tmp_path):
    values = [
        (12, ""),
        (15, ""),
        (31, ""),
        (38, "Libre"),
        (38, "xDrip-G6"),
        (39, ""),
        (400, ""),
        (401, ""),
        (450, ""),
    ]
    sensed = [
        {"sgv": sgv, "device": device, "dateString": utc(5 * step)}
        for step, (sgv, device) in enumerate(values)
    ]
    person = read(tmp_path, sensed)
    same(person.signals.glucose_mg_dl, [NAN, 31, 38, NAN, NAN, 400, NAN, 450])
    same(person.signals.out_of_range, [-1, NAN, NAN, NAN, -1, NAN, 1, NAN])
    assert person.account.left_out == {"a sensor's error code": 2}


def test_nightscout_finger_sticks_and_what_is_not_read(tmp_path):
    treatments = [
        treatment(0, "BG Check", glucose=5.5, units="mmol", glucoseType="Finger"),
        treatment(4, "Meal Bolus", glucose="180", glucoseType="Finger", carbs=10, fat=12),
        treatment(10, "BG Check", glucose=120, glucoseType="Sensor"),
        treatment(15, "BG Check", glucose=30),
        treatment(20, "BG Check", glucose=30, units="mg/dl"),
        treatment(20, "Kim's Bolus", amount=3),
        treatment(25, "Insulin Change"),
    ]
    person = read(tmp_path, HALF_HOUR, treatments)
    same(person.signals.meter_mg_dl, [99.1, 180, NAN, NAN, 30, NAN])
    assert person.account.not_read == (
        "glucose that a treatment notes, other than a finger-stick",
        "rows of the kind '... bolus'",
        "the fat and protein of meals",
    )


@pytest.mark.parametrize(
    ("in_profile", "zone", "rises_at"),
    [
        ("GMT+0530", None, "05:40"),
        ("UTC-03:30", None, "20:40"),
        ("GMT+4", "America/Toronto", "20:10"),
        ("Asia/Tokyo", "UTC", "00:10"),
    ],
)
def test_the_zone_of_a_schedule(tmp_path, in_profile, zone, rises_at):
    profiles = [profile(a=schedule({"00:00": 1.2, rises_at: 2.4}, in_profile))]
    same(10 * read(tmp_path, HALF_HOUR, [LOGGED], profiles, zone=zone).columns["basal_u"], [1, 1, 2, 2, 2, 2])


def test_an_offset_of_unclear_sign_is_refused_where_it_matters(tmp_path):
    with pytest.raises(InputError, match=r"east or west.*`zone=`"):
        read(tmp_path, HALF_HOUR, [LOGGED], [profile(a=schedule({"00:00": 1, "06:00": 2}, "GMT+4"))])
    flat = [profile(a=schedule({"00:00": 1.2}, "GMT+4"))]
    same(read(tmp_path, HALF_HOUR, [LOGGED], flat).columns["basal_u"], [0.1] * 6)
    with pytest.raises(InputError, match="some files have local times"):
        read(tmp_path, lines("EventDateTime,CGM", f"{at(0)},100"), [LOGGED], flat)


def test_a_switch_from_last_summer_follows_the_profiles_zone_into_winter(tmp_path):
    rates = {"00:00": 1.2, "01:10": 2.4}
    summer = switch(-200 * 1440, "a", profileJson=json.dumps(schedule(rates, "Africa/Maputo")))
    person = read(tmp_path, HALF_HOUR, [summer, LOGGED], [profile(a=schedule(rates, "Europe/Paris"))])
    same(10 * person.columns["basal_u"][-6:], [1, 1, 2, 2, 2, 2])


@pytest.mark.parametrize("seed", range(6))
def test_a_copy_under_another_zone_may_be_seconds_off(tmp_path, seed):
    random = np.random.default_rng(seed)
    mg_dl = random.integers(100, 130, 150).tolist()
    mg_dl[23] = 99  # a chance match just before the copy could not be told from it
    sensed = [{"sgv": value, "dateString": utc(2 + 5 * step)} for step, value in enumerate(mg_dl)]
    copies = [
        {"sgv": mg_dl[step], "dateString": utc(2 + 5 * step - 180 - random.integers(1, 9) / 60)}
        for step in range(60, 150)
    ]
    same(read(tmp_path, sensed + copies).signals.glucose_mg_dl, mg_dl)


def test_two_uploaders_of_one_sensor_lose_no_reading(tmp_path):
    minutes = [2 + 5 * step + late for step in range(50) for late in (0, 0.1)]
    assert read(tmp_path, entries(minutes)).account.readings == 50


@pytest.mark.parametrize("written", [list, json.dumps])
def test_tidepool_limits_scans_and_finger_sticks(tmp_path, written):
    def beyond(side):
        return written([{"code": "other"}, {"code": "bg/out-of-range", "value": side}])

    person = read(
        tmp_path,
        [
            datum(0, "cbg", value=2.2, annotations=beyond("low")),
            datum(5, "cbg", value=500, units="mg/dL", annotations=beyond("high")),
            datum(10, "cbg", value=401 / 18.01559),
            datum(15, "smbg", value=120, units="mg/dL", subType="scanned"),
            datum(0, "smbg", value=3.0, subType="manual"),
            datum(5, "smbg", value=33.4, annotations=beyond("high")),
            datum(15, "deviceEvent", value=110, units="mg/dL", subType="calibration"),
        ],
    )
    same(person.signals.glucose_mg_dl, [NAN, NAN, NAN, 120])
    same(person.signals.out_of_range, [-1, 1, 1, NAN])
    same(person.signals.meter_mg_dl, [54, NAN, NAN, 110])


def test_tidepool_says_what_its_export_lacks(tmp_path):
    records = [
        *(datum(minute, "cbg", value=6) for minute in (0, 5, 10)),
        datum(0, "bolus", normal=2),
        datum(5, "insulin"),
        datum(10, "insulin", dose={"total": 8}, formulation={"name": "Humalog Mix 75/25"}),
        datum(10, "cgmSettings"),
        datum(10, "mealPhoto"),
        {"exportError": "Too large"},
    ]
    person = read(tmp_path, records)
    same(person.columns["bolus_u"], [2, NAN, NAN])
    assert person.account.not_read == (
        "insulin injections, whose doses the export leaves out",
        "rows of the kind 'meal ...'",
    )
    for cause in ("cut this export short", "1 step: a dose has no amount", "rapid-acting or long-acting"):
        assert cause in str(person.account)
