"""Clarity and the Libre's layouts in other languages, and clocks that mislead, on samples of our own."""

import numpy as np
import pandas as pd
import pytest

from isletguard.core.errors import InputError
from tests.records.samples import CLARITY, NAN, at, lines, read, same

NAMED = {"columns": ["time=t", "glucose=g", "carbs_g=c"]}
# Only the shape of these headers matters, so their words need not be the makers' own.
CLARITY_FI = (
    "Nro;Aikaleima (VVVV-KK-PPTtt:mm:ss);Laji;Alalaji;Potilas;Laite;Lähde;Arvo (mmol/l);Annos (y);HH (g);"
    "Kesto (tt:mm:ss);Muutos (mmol/l/min);Lähettimen aika;Lähetin"
)
LIBRE = {
    "web": "기기,일련 번호,시각,유형,과거 mg/dL,스캔 mg/dL,"
    "비수치 초속효성 인슐린,초속효성 인슐린(단위),음식,탄수화물(그램),"
    "탄수화물(인분),비수치 지속성,지속성(단위),메모,스트립 mg/dL,"
    "케톤 mmol/L,식사,교정,변경,과거 케톤 mmol/L,스캔 케톤 mmol/L",
    "old web": "Mätare,Serienummer,Tid,Typ,Historik mg/dL,Skanning mg/dL,a,b,c,Kolhydrater (gram),d,e,f,"
    "Sticka mg/dL,Keton mmol/L,g,h,i",
    "desktop": "ID,Ora,Tipo,Storico (mg/dL),Scansione (mg/dL),Insulina rapida non numerica,"
    "Insulina rapida (unità),Cibo,Carboidrati (grammi),Lenta non numerica,Lenta (unità),Note,"
    "Striscia (mg/dL),Chetoni (mmol/L),N/A,N/A,N/A",
}
# Of the time, rapid-acting insulin, grams, long-acting insulin and the finger-stick.
POSITIONS = {"web": (2, 7, 9, 12, 14), "old web": (2, 7, 9, 11, 13), "desktop": (1, 6, 8, 10, 12)}


def libre(header, time, *rows):
    def line(minute, kind, index, value):
        cells = {0: "x", time: at(minute, "%Y/%m/%d %H:%M"), time + 1: kind, index: value}
        return ",".join(str(cells.get(column, "")) for column in range(header.count(",") + 1))

    return lines(
        "Title", header, line(0, 0, time + 2, 100), line(15, 0, time + 2, 110), *(line(*row) for row in rows)
    )


@pytest.mark.parametrize("layout", LIBRE)
def test_libre_by_position(tmp_path, layout):
    time, rapid, grams, long, meter = POSITIONS[layout]
    rows = [
        (5, 4, rapid, 3),
        (10, 5, grams, 40),
        (0, 4, long, 12),
        (10, 2, meter, 95),
        (5, 3, meter + 1, 0.4),
    ]
    person = read(tmp_path, libre(LIBRE[layout], time, *rows))
    same(person.columns["glucose_mg_dl"], [100, NAN, NAN, 110])
    same(person.columns["bolus_u"], [0, 3, 0, 0])
    same(person.columns["carbs_g"], [0, 0, 40, 0])
    same(person.columns["long_acting_u"], [12, NAN, NAN, NAN])
    same(person.columns["meter_mg_dl"], [NAN, NAN, 95, NAN])
    assert person.account.not_read == ()


def test_servings_are_not_grams(tmp_path):
    person = read(tmp_path, libre(LIBRE["desktop"].replace("grammi", "porzioni"), 1, (5, 5, 8, 4)))
    assert np.isnan(person.columns["carbs_g"][1])
    assert person.account.not_read == ("column 9 (carbohydrate that is not in grams)",)


def test_moved_columns_and_other_tables_are_not_read_by_position(tmp_path):
    with pytest.raises(InputError, match="columns have been moved"):
        read(tmp_path, libre(LIBRE["web"], 2, (5, 5, 7, 40)))
    with pytest.raises(InputError, match="no known format"):
        read(tmp_path, libre("id,when,what,cgm mg/dL,meter mg/dL,basal,bolus,carbs,steps", 1))


def test_columns_after_a_missing_one_are_named_and_not_guessed(tmp_path):
    without_tick = LIBRE["web"].replace("비수치 초속효성 인슐린,", "").replace("일련 번호", "Serial")
    without_dose = lines(
        CLARITY_FI.replace("Annos (y);", ""), f"1;{at(0)};Arvio;;;;G7;5,5", f"2;{at(0)};Ruoka;;;;G7;;35"
    )
    for content, last in ((libre(without_tick, 2, (5, 4, 6, 3)), 6), (without_dose, 8)):
        person = read(tmp_path, content)
        assert np.isnan([person.columns["bolus_u"], person.columns["carbs_g"]]).all()
        assert f"the columns after column {last}," in person.account.not_read[-1]


def test_a_reading_whose_kind_was_retyped_is_no_finger_stick(tmp_path):
    rows = [f"1,{at(5 * step)},{kind},,,,G6,100,,,,,," for step, kind in enumerate(["EGV", "egv.", "ＥＧＶ"])]
    report = read(tmp_path, lines(CLARITY, *rows)).account
    assert (report.readings, report.finger_sticks) == (3, 0)


def test_a_meters_least_value_in_mmol_l_is_a_reading(tmp_path):
    content = (
        libre(LIBRE["web"].replace("mg/dL", "mmol/L"), 2).replace(",100,", ",1.1,").replace(",110,", ",4.0,")
    )
    same(read(tmp_path, content).columns["glucose_mg_dl"], [20, NAN, NAN, 72.1])


def test_clarity_by_position_with_words_that_nobody_listed(tmp_path):
    rows = [
        (0, "Arvio", "", "2,5", "", ""),
        (5, "Arvio", "Alle", "Alle", "", ""),
        (10, "Arvio", "", "21,9", "", ""),
        (15, "Arvio", "Yli", "Yli", "", ""),
        (5, "Sormi", "", "2,0", "", ""),
        (0, "Annos", "Nopeavaikutteinen", "", "2,5", ""),
        (5, "Annos", "Pitkävaikutteinen", "", "20", ""),
        (10, "Annos", "Muu", "", "7", ""),
        (15, "Ruoka", "", "", "", "35"),
    ]
    body = [f"1;{at(minute)};{kind};{sub};;;G7;{';'.join(values)};;;" for minute, kind, sub, *values in rows]
    person = read(tmp_path, lines(CLARITY_FI, *body))
    same(person.columns["glucose_mg_dl"], [45, NAN, 394.5, NAN])
    same(person.columns["out_of_range"], [NAN, -1, NAN, 1])
    same(person.columns["meter_mg_dl"], [NAN, 36, NAN, NAN])
    same(person.columns["bolus_u"], [2.5, 0, NAN, 0])
    same(person.columns["long_acting_u"], [NAN, 20, NAN, NAN])
    same(person.columns["carbs_g"], [0, 0, 0, 35])
    assert "rapid-acting or long-acting" in person.account.notes[0]


@pytest.mark.parametrize("clock", [lambda step: 0, lambda step: f"{1_230_000 + 300 * step:.2E}"])
def test_a_masked_or_rounded_transmitter_clock_is_no_change_of_zone(tmp_path, clock):
    rows = [f"{step},{at(5 * step)},EGV,,,,G6,{100 + step % 3},,,,,{clock(step)},X" for step in range(80)]
    assert read(tmp_path, lines(CLARITY, *rows)).account.readings == 80


@pytest.mark.parametrize("set_after", [30, 400, 500])
def test_a_clock_that_is_set_to_summer_time_late(tmp_path, set_after):
    shown = pd.date_range("2026-03-29 00:00", periods=500, freq="5min")
    shown += pd.to_timedelta(np.where(np.arange(500) >= set_after, 1, 0), "h")
    rows = [f"{time:%F %R},{60 + step % 300},{30 * (step % 100 == 50)}" for step, time in enumerate(shown)]
    person = read(tmp_path, lines("t,g,c", *rows), zone="Europe/Berlin", **NAMED)
    assert person.start == pd.Timestamp("2026-03-28 23:00Z")
    same(person.columns["glucose_mg_dl"], 60 + np.arange(500) % 300)
    assert np.flatnonzero(person.columns["carbs_g"]).tolist() == [50, 150, 250, 350, 450]


def test_other_columns_of_glucose_insulin_or_food_are_named(tmp_path):
    azt1d = lines("EventDateTime,CGM,DeviceMode,FoodDelivered,Snack", f"{at(0)},100,sleep,2,10")
    assert read(tmp_path, azt1d).account.not_read == ("column 4 (food delivered)", "column 5 (snack)")
