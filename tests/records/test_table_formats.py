"""AZT1D, simglucose, Clarity, LibreView, named columns and traces, on samples of our own."""

import numpy as np
import pandas as pd
import pytest

from isletguard.core.errors import InputError
from isletguard.records import ReadOptions, read_person, tables
from isletguard.records.traces import read_trace
from tests.records.samples import AZT1D, CLARITY, NAN, at, lines, read, same, save, text

NAMED = {"columns": ["time=When", "glucose=Sensor"]}
LIBREVIEW = {
    "en": "Device,Serial Number,Device Timestamp,Record Type,Historic Glucose mg/dL,Scan Glucose mg/dL,"
    "Non-numeric Rapid-Acting Insulin,Rapid-Acting Insulin (units),Non-numeric Food,Carbohydrates (grams),"
    "Carbohydrates (servings),Non-numeric Long-Acting Insulin,Long-Acting Insulin Value (units),Notes",
    "de": "Gerät,Seriennummer,Gerätezeitstempel,Aufzeichnungstyp,Glukosewert-Verlauf mg/dL,"
    "Glukose-Scan mg/dL,Nicht numerisches schnellwirkendes Insulin,Schnellwirkendes Insulin (Einheiten),"
    "Nicht numerische Nahrungsdaten,Kohlenhydrate (Gramm),Kohlenhydrate (Portionen),"
    "Nicht numerisches Depotinsulin,Depotinsulin (Einheiten),Notizen",
    "fr": "Appareil,Numéro de série,Horodatage de l'appareil,Type d'enregistrement,Historique mg/dL,"
    "Scan mg/dL,Insuline à action rapide non numérique,Insuline à action rapide (unités),"
    "Aliments non numériques,Glucides (grammes),Glucides (portions),Insuline à action lente non numérique,"
    "Insuline à action lente (unités),Notes",
    "other": "Laite,Sarjanumero,Aika,Laji,Historia mg/dL,Skannaus mg/dL," + ",".join("abcdefghijklm"),
}


def test_an_azt1d_hour_of_basal_is_seen_only_after_the_hour_also_through_a_trace(tmp_path):
    # The row at 00:58 is the nearest to 01:00, and already holds that hour's basal.
    rows = [f"{at(minute)},,{2.4 if 58 <= minute < 118 else 1.2},,,100" for minute in range(3, 240, 5)]
    person = read(tmp_path, lines(AZT1D, *rows))
    assert np.nansum(person.columns["basal_u"]) == pytest.approx(3 * 1.2 + 2.4)
    same(person.columns["basal_u"][10:13], [0.1, 0.14, 0.2])
    written = save(tmp_path, text(person))
    for signals in (
        person.signals,
        read_person([written], ReadOptions()).signals,
        read_trace(written).signals,
    ):
        assert np.nanmax(signals.basal_u[:24]) == pytest.approx(0.1)
        same(signals.basal_u[24:26], [0.14, 0.2])


def test_a_bolus_is_not_seen_before_the_reading_that_it_answers(tmp_path):
    rows = [f"{at(3)},,,,,100", f"{at(8)},Automatic,,2,30,200", f"{at(13)},,,,,210"]
    person = read(tmp_path, lines(AZT1D, *rows))
    same(person.columns["glucose_mg_dl"], [100, 200, 210])
    same(person.columns["bolus_u"], [2, 0, 0])
    same(person.signals.bolus_u, [0, 2, 0])
    same(person.signals.carbs_g, [0, 30, 0])
    assert np.isnan([person.signals.basal_u, person.signals.reservoir_u, person.signals.commanded_u]).all()


def test_azt1d_repeats_conflicts_and_lost_decimal_points(tmp_path):
    rows = [f"{at(0)},,1.2,3,,100"] * 3 + [
        f"{at(5)},,2022,,,110",
        f"{at(5)},,2022,,,150",
        f"{at(10)},,9,,,120",
    ]
    person = read(tmp_path, lines(AZT1D, *rows))
    same(person.columns["glucose_mg_dl"], [100, NAN, 120])
    same(person.columns["basal_u"], [0.1, NAN, NAN])
    same(person.columns["bolus_u"], [3, 0, 0])
    assert person.account.left_out == {
        "different values at one time": 2,
        "impossible basal": 3,
        "repeated": 2,
    }


def test_weeks_without_a_logged_meal_are_unknown(tmp_path):
    carbs = {0: 40, 10: 20, 1500: 30} | dict.fromkeys(range(50, 1500, 50), 0)
    rows = [f"{at(5 * step)},,,,{carbs.get(step, '')},100" for step in range(1502)]
    same(
        read(tmp_path, lines(AZT1D, *rows)).columns["carbs_g"][[0, 5, 10, 725, 1500, 1501]],
        [40, 0, 20, NAN, 30, 0],
    )


def test_simglucose_is_per_minute(tmp_path):
    rows = [f"{at(3 * row)},0,{100 + row},{10 * (row == 1)},{0.02 + (row == 2)}" for row in range(5)]
    person = read(tmp_path, lines("Time,BG,CGM,CHO,insulin", *rows, f"{at(15)},0,105,,"))
    same(person.columns["glucose_mg_dl"], [100, 101, 103, 105])
    same(person.columns["carbs_g"], [20, 10, 0, NAN])
    same(person.columns["basal_u"], [0.1, 0.1, 0.1, NAN])
    same(person.columns["bolus_u"], [0, 3, 0, NAN])


@pytest.mark.parametrize("german", [False, True])
def test_clarity(tmp_path, german):
    content = lines(
        CLARITY,
        "1,,FirstName,,Surname,,,,,,,,,",
        "2,,DateOfBirth,,1980-07-23,,,,,,,,,",
        "3,,Alert,High,,,G6,250,,,,,,",
        f"4,{at(0)},EGV,,,,G6,144,,,,,300,SERIAL",
        f"5,{at(1)},Insulin,Fast-Acting,,,G6,,4.5,,,,,",
        f"6,{at(2)},Insulin,Long-Acting,,,G6,,27,,,,,",
        f"7,{at(5)},EGV,High,,,G6,High,,,,,600,SERIAL",
        f"8,{at(5)},Calibration,,,,G6,99,,,,,,SERIAL",
        f"9,{at(6)},Carbs,,,,G6,,,30,,,,",
        f"10,{at(10)},EGV,,,,G6,180,,,,,900,SERIAL",
        f"11,{at(-350)},EGV,,,,receiver,180,,,,,900,SERIAL",
    )
    translation = {
        ",": ";",
        "4.5": "4,5",
        "Timestamp (YYYY-MM-DD": "Zeitstempel (JJJJ-MM-TT",
        "Event Type": "Ereignisart",
        "Event Subtype": "Ereignisunterart",
        "Glucose Value (mg/dL)": "Glukosewert (mmol/l)",
        "Carb Value": "Kohlenhydratwert",
        "High": "Hoch",
        "Fast-Acting": "Schnell wirkend",
        "Long-Acting": "Lang wirkend",
        "Calibration": "Kalibrierung",
        ";99;": ";5,5;",
        ";144;": ";8,0;",
        ";180;": ";10,0;",
    }
    for english, other in translation.items() if german else ():
        content = content.replace(english, other)
    person = read(tmp_path, content)
    same(person.columns["glucose_mg_dl"].round(), [144, NAN, 180])
    same(person.columns["meter_mg_dl"].round(), [NAN, 99, NAN])
    same(person.columns["out_of_range"], [NAN, 1, NAN])
    same(person.columns["bolus_u"], [4.5, 0, 0])
    same(person.columns["carbs_g"], [0, 30, 0])
    same(person.columns["long_acting_u"], [27, NAN, NAN])
    assert np.isnan(person.columns["basal_u"]).all()
    assert person.account.left_out == {
        "not a sensor reading, a dose or a meal": 3,
        "repeated after a change of time zone": 1,
    }
    assert not [word for word in ("Surname", "1980", "SERIAL") if word in text(person) + str(person.account)]


@pytest.mark.parametrize("language", LIBREVIEW)
@pytest.mark.parametrize("spelling", ["%d-%m-%Y %H:%M", "%m/%d/%y %I:%M %p"])
def test_libreview(tmp_path, language, spelling):
    rows = {
        15: "0,110",
        0: "0,100",
        14: "1,,125",
        5: "1,,104",
        6: "4,,,,3",
        7: "5,,,,,,45",
        11: "4,,,1",
        1: "6",
    }
    body = [f"Libre,SERIAL,{at(720 + minute, spelling)},{cells}" for minute, cells in rows.items()]
    person = read(
        tmp_path,
        lines("Patient report,Generated by,Surname", "Surname,23-07-1980", LIBREVIEW[language], *body),
    )
    assert person.start == pd.Timestamp("2026-03-14 12:00")
    same(person.columns["glucose_mg_dl"], [100, 104, NAN, 110])
    same(person.columns["bolus_u"], [0, 3, NAN, 0])
    same(person.columns["carbs_g"], [0, 45, 0, 0])


def test_named_columns_across_two_files(tmp_path):
    sensor = lines("Day;Clock;Sensor", *(f"14.03.2026;00:{minute:02};5,5" for minute in range(0, 50, 5)))
    pump = lines("Clock,Rate,Dose", f"{at(0)},1.2,", f"{at(7)},,2", f"{at(30)},0,", f"{at(50)},0.6,")
    columns = ["date=day", "time=Clock", "glucose=Sensor", "basal_u_per_h=Rate", "bolus_u=Dose"]
    person = read(tmp_path, sensor, pump, columns=columns)
    same(person.columns["glucose_mg_dl"][:10], [99.1] * 10)
    same(person.columns["basal_u"][:10], [0.1] * 6 + [0] * 4)
    same(person.columns["bolus_u"][:3], [0, 2, 0])
    assert np.isnan(person.columns["carbs_g"]).all()


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y%m%dT%H%M%S",
        "%d.%m.%y %H.%M",
        "%b %d, %Y, %I:%M:%S %p",
        "%a %d-%b-%y %H:%M",
        "%y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
    ],
)
def test_midnight_tells_day_from_month(tmp_path, spelling):
    times = pd.date_range("2026-03-04 23:55", periods=3, freq="5min")
    person = read(tmp_path, lines("When;Sensor", *(f"{time:{spelling}};100" for time in times)), **NAMED)
    assert (person.start, person.account.readings) == (times[0], 3)


@pytest.mark.parametrize(
    ("cell", "start"),
    [
        ("1773446400", "00:00Z"),
        ("1773446400000", "00:00Z"),
        ("46095.5", "12:00"),
        ("14/3/2026 2:00+02", "00:00Z"),
    ],
)
def test_counted_and_zoned_times(tmp_path, cell, start):
    assert read(tmp_path, f"When,Sensor\n{cell},100", **NAMED).start == pd.Timestamp(f"2026-03-14 {start}")


@pytest.mark.parametrize(
    ("row", "option", "settled", "start", "mg_dl"),
    [
        ("03/04/2026 10:00,100", "`dates=", {"dates": "mdy"}, "2026-03-04 10:00", 100),
        ("03/04/2026 10:00,100", "`dates=", {"dates": "DMY"}, "2026-04-03 10:00", 100),
        ("2026-03-04 10:00,25", "`unit=", {"unit": "mmol/l"}, "2026-03-04 10:00", 450.4),
    ],
)
def test_what_cannot_be_told_names_its_option(tmp_path, row, option, settled, start, mg_dl):
    with pytest.raises(InputError, match=f"line 2: .*{option}"):
        read(tmp_path, f"When,Sensor\n{row}", **NAMED)
    person = read(tmp_path, f"When,Sensor\n{row}", **NAMED, **settled)
    assert (person.start, *person.signals.glucose_mg_dl) == (pd.Timestamp(start), mg_dl)


@pytest.mark.parametrize(
    ("contents", "options", "cause"),
    [
        (["a,b\n1,2"], {}, "no known format.*`columns="),
        ([""], {}, "is empty"),
        ([[]], {}, "no usable glucose"),
        ([f"time,glucose_mg_dl\n{at(0)},5.5"], {}, "`unit=mmol/L`"),
        ([f"When,Sensor\n{at(0)},a\n{at(5)},b"], NAMED, "line 2: glucose 'a' is not a number"),
        (["When,Sensor\n2026-03-14,100\n2026-03-14,110"], NAMED, "no time of day"),
        (["When,Sensor\n13/01/2026 10:00,100\n01/14/2026 10:00,110"], NAMED, "other way round"),
        ([f"When,Sensor\n{at(0)},100"], {"columns": [*NAMED["columns"], "bolus_u=Dose"]}, "no file has that"),
        ([f"When,Sensor\n{at(0)},100", f"When,Sensor\n{at(5)}Z,100"], NAMED, "`zone=`"),
        ([f"When,Sensor\n{at(0)},100" + "," * 9 + "1"], NAMED, "line 2: more cells"),
        ([f'When,Sensor\n{at(0)},100\n{at(5)},"100'], NAMED, "broken row"),
        ([""], {"zone": "Mars/Olympus"}, "not a time zone"),
        ([""], {"columns": ["sugar=BG"]}, "ROLE is one of time"),
        (
            [lines("When,Sensor", *(f"{year}-01-01 10:00,100" for year in range(2000, 2012)))],
            NAMED,
            "3700 days",
        ),
    ],
)
def test_refusals(tmp_path, contents, options, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, *contents, **options)


def test_a_table_has_a_limit_of_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read(tmp_path, lines("time,glucose_mg_dl", *(f"{at(5 * step)},100" for step in range(3))))


@pytest.mark.parametrize("year", ["2204", "0001", "9999"])
@pytest.mark.parametrize("header", ["time,glucose_mg_dl", "EventDateTime,CGM"])
def test_a_stray_year_is_set_aside(tmp_path, year, header):
    person = read(
        tmp_path, lines(header, f"{at(0)},100", f"{year}-01-01T00:00,90", f"{at(5)},110"), zone="Asia/Tokyo"
    )
    same(person.signals.glucose_mg_dl, [100, 110])
    assert person.account.left_out == {"dated more than a year from the rest": 1}


def test_a_trace_keeps_its_rows_and_loses_only_the_impossible(tmp_path):
    rows = [
        f"{at(12)},9,0.1,1,=cmd()",
        f"{at(2)},100,2022,0,",
        f"{at(2)},100,2022,0,",
        "soon,100,0,0,",
        f"{at(17)},110,0.1,x,",
    ]
    person = read(tmp_path, lines("time,glucose_mg_dl,basal_u,bolus_u,attack", *rows))
    assert person.row_steps.tolist() == [2, 0, 0, -1, 3]
    assert text(person).splitlines()[1:] == [
        f"{at(2)},100,,0,,",
        f"{at(7)},,,,,",
        f"{at(12)},,0.1,1,,_cmd__",
        f"{at(17)},110,0.1,,,",
    ]


def test_a_later_row_in_a_step_of_a_trace_changes_nothing_before_it(tmp_path):
    rows = [f"{at(0)},100,1", f"{at(2)},180,2", f"{at(5)},110,0"]
    signals = read(tmp_path, lines("time,glucose_mg_dl,bolus_u", *rows)).signals
    same([signals.glucose_mg_dl, signals.bolus_u], [[100, 110], [1, 2]])


def test_a_folder_of_two_people_is_refused(tmp_path):
    for mg_dl in (100, 200):
        save(
            tmp_path,
            lines("EventDateTime,CGM", *(f"{at(5 * step + mg_dl / 100)},{mg_dl}" for step in range(300))),
        )
    with pytest.raises(InputError, match="one person's files"):
        read_person([tmp_path], ReadOptions())
