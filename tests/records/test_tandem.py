import pytest

from tests.records.export_samples import HOUR, by_minute, read_zip, tandem, timeline, totals
from tests.records.samples import NAN, at, read, same

PUMP = "t:slim X2,77"


def bolus(minute, units, carbs=0, extended=("", "", ""), percent=100):
    return f"Bolus,Food,171,77,{at(minute)},{units},1,1,{','.join(extended)},{percent},20,{carbs},110,50,10"


def test_tandem_source(tmp_path):
    files = tandem(
        BG=[f"{PUMP},BG,{at(20)},171,"],
        Basal=[
            f"{PUMP},{at(minute)},{units}" for minute, units in ((0, 0.05), (4.9, 0.07), (10, 0), (30, 0.1))
        ],
        Bolus=[bolus(6, 4.7, 35), bolus(41, 0.65)],
        Hourly=["77,2026-03-14,0.22" + "," * 23],
    )
    person = read_zip(tmp_path, files)
    same(person.columns["glucose_mg_dl"], [100 + minute for minute in HOUR])
    assert totals(person) == [0.22, 5.35, 35]
    same(person.columns["basal_u"][2:8], [0, NAN, NAN, NAN, 0.1, NAN])
    assert by_minute(person, "meter_mg_dl") == {20: 171}
    assert len(person.account.not_read) == 1
    assert "hourly" in person.account.not_read[0]


@pytest.mark.parametrize("listed", [5, 3])
def test_an_extended_part_counts_once_whether_or_not_the_total_includes_it(tmp_path, listed):
    row = bolus(10, listed, extended=(at(10), at(20), "2"), percent=60)
    assert by_minute(read_zip(tmp_path, tandem(Bolus=[row])), "bolus_u") == {10: 4, 15: 1}


def test_tandem_source_in_one_file_and_in_mmol_l(tmp_path):
    files = tandem(CGM=[f"{PUMP},EGV,{at(0)},5.0", f"{PUMP},EGV,{at(5)},High"], Bolus=[bolus(1, 2, 20)])
    person = read(tmp_path, "\n".join(files.values()).replace("mg/dL", "mmol/L"))
    same(person.columns["glucose_mg_dl"], [90.1, NAN])
    assert (totals(person), person.account.high) == ([None, 2, 20], 1)


def test_a_timeline_under_control_iq(tmp_path):
    boluses = [
        f'"Bolus","Standard","171",,"12","{at(6)}","4.70","3.50",,,,"{at(4)}","0","35","0","500",',
        f'"Bolus","Extended 50%",,,"13","{at(20)}","1.00","1","{at(20)}","{at(30)}","1.00",,"10","0",,',
        f'"Bolus","Extended 0.00%/0.00",,,"14",,,,"{at(40)}",,"0.60","{at(40)}","15","0",,',
    ]
    person = read(tmp_path, timeline([(21, "BG", 250), (60, "EGV", 401)], boluses=boluses))
    assert (person.account.readings, person.account.high) == (12, 1)
    assert by_minute(person, "bolus_u") == {5: 4.7, 20: 1.5, 25: 0.5, 40: 0.2, 45: 0.2, 50: 0.2}
    assert by_minute(person, "meter_mg_dl") == {25: 250}
    assert totals(person) == [None, 7.3, 35]
    assert "Control-IQ" in person.account.notes[0]


def test_a_timelines_rates_hold_until_the_next(tmp_path):
    person = read(tmp_path, timeline(basal=[(0, 1.2), (45, 0.6)]))
    same(person.columns["basal_u"], [0.1] * 9 + [0.05] * 3)


def test_a_table_of_an_unknown_layout_is_named_and_not_read_as_the_one_above(tmp_path):
    other = f"Type,Note,Description,Start Time,Units\nPen,,EGV,{at(70)},200\n"
    person = read(tmp_path, timeline().replace("Type,EventID", other + "Type,EventID"))
    assert person.account.readings == 12
    assert "a table of an unknown layout, among those of one file" in person.account.not_read


def test_a_bolus_without_its_amount_is_unknown(tmp_path):
    person = read_zip(tmp_path, tandem(Bolus=[bolus(0, 1), bolus(5, "", 30)]))
    same(person.columns["bolus_u"][:3], [1, NAN, 0])
