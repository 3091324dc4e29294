import pytest

from isletguard.core.errors import InputError
from tests.records.export_samples import GLOOKO, HOUR, by_minute, glooko, read_zip, totals
from tests.records.samples import NAN, lines, read, same

ROWS = {
    "bg": [(10, "201.0,M,SN1")],
    "bolus": [(5, "Normal,140.0,38.0,10.0,3.8,,,SN1"), (40, "Normal,0.0,0.0,,0.75,,,SN1")],
    "basal": [(0, "Scheduled,30,,1.2,,SN1"), (30, "Suspend,10,,,,SN1"), (40, "Scheduled,20,,0.6,,SN1")],
    "insulin": [(59, "4.55,5.35,0.8,SN1")],
    "alarms": [(3, "Low Power Alert,SN1")],
    "notes": [(4, "Robin felt fine")],
    "exercise": [(6, "Run,High,30,200")],
}


def test_an_export(tmp_path):
    files = glooko(**ROWS)
    files["cgm_data_2.csv"] = glooko(cgm=[(60, "90.0,SN1")])["cgm_data_1.csv"]
    person = read_zip(tmp_path, files)
    same(person.columns["glucose_mg_dl"], [*(100 + minute for minute in HOUR), 90])
    assert totals(person) == [0.8, 4.55, 38]
    assert by_minute(person, "meter_mg_dl") == {10: 201}
    assert person.account.not_read == ("Glooko's daily totals of insulin",)
    assert not person.account.notes


@pytest.mark.parametrize("renamed", [False, True])
def test_a_translated_export_is_read_by_its_places(tmp_path, renamed):
    headers = {
        "cgm": "Horodatage,Valeur MCG (mmol/l),Numéro de série",
        "bolus": "Heure,Type,Glycémie (mmol/l),Glucides (g),Ratio,Délivrée (U),Début (U),Suite (U),N°",
        "basal": "Horodatage,Type,Durée (minutes),Pourcentage (%),Débit,Délivrée (U),Numéro de série",
    }
    files = glooko(
        headers,
        "Nom :Robin Quill,Plage de dates :14/03/2026 - 15/03/2026",
        "%d/%m/%Y",
        cgm=[(0, '"5,0",S'), (5, '"0,1",S'), (10, '"111,1",S'), (15, '"10,0",S')],
        bolus=[(5, 'Normal,"0,0","38,0",,"1,275",,,S')],
        basal=[(0, 'Programmé,20,,"1,5",,S')],
    )
    person = read(tmp_path, *files.values()) if renamed else read_zip(tmp_path, files)
    same(person.columns["glucose_mg_dl"], [90.1, NAN, NAN, 180.2])
    same(person.columns["out_of_range"], [NAN, -1, 1, NAN])
    assert totals(person) == [0.5, 1.275, 38]


def test_low_and_high_in_mg_dl(tmp_path):
    person = read_zip(tmp_path, glooko(cgm=[(0, "1.0,S"), (5, "2001,S"), (10, "100.0,S"), (15, "201.0,S")]))
    same(person.columns["glucose_mg_dl"], [NAN, NAN, 100, 201])
    assert (person.account.low, person.account.high) == (1, 1)


def test_basal_to_the_minute_and_where_none_is_listed(tmp_path):
    basal = [
        (0, "Scheduled,1,,9.0,,S"),
        (0, "Scheduled,9,,1.2,,S"),
        (10, "Automated,5,,,0.2,S"),
        (50, "Suspend,10,,0,,S"),
    ]
    person = read_zip(tmp_path, glooko(basal=basal))
    same(person.columns["basal_u"], [0.1, 0.1, 0.2, *[NAN] * 7, 0, 0])
    assert person.account.notes[0].startswith("basal is unknown in 7 steps: Glooko lists no rate")


def test_an_extended_bolus_has_no_duration(tmp_path):
    person = read_zip(tmp_path, glooko(bolus=[(0, "Normal,,,,1.0,,,S"), (45, "Extended,,,,5.0,2.0,3.0,S")]))
    same(person.columns["bolus_u"], [1, *[0] * 8, 5, NAN, NAN])
    assert len(person.account.notes) == 2


def test_what_was_entered_by_hand(tmp_path):
    injections = [(0, "Tresiba,22,Long acting"), (10, "Fiasp,4,Rapid acting"), (20, "NovoMix 30,12,Premixed")]
    files = glooko(
        manual_insulin=injections,
        food=[(10, "Rice,45,1,4,200,1,1")],
        cgm_carbs=[(30, "15")],
        medication=[(0, "Metformin,500,Tablet")],
    )
    person = read_zip(tmp_path, files)
    assert totals(person) == [None, 4, 60, 22]
    assert len(person.account.not_read) == 2


def test_a_table_of_another_layout_is_named(tmp_path):
    headers = {**GLOOKO, "Insulin data/bolus": "Timestamp,Dose,Serial Number"}
    person = read_zip(tmp_path, glooko(headers, bolus=[(0, "4,S")]))
    assert person.account.not_read == ("a Glooko table of an unknown layout",)


def test_a_table_of_time_and_glucose_is_not_glookos(tmp_path):
    with pytest.raises(InputError, match="no known format"):
        read(tmp_path, lines("Timestamp,Glucose Value (mg/dl),Insulin", "2026-03-14 08:00,100,2"))


@pytest.mark.parametrize(
    ("dates", "day", "month"),
    [("01.03.2026 - 05.03.2026", "03.04.%Y", 4), ("03/01/2026 - 03/15/2026", "03/04/%Y", 3)],
)
def test_the_title_settles_the_order_of_day_and_month(tmp_path, dates, day, month):
    assert read_zip(tmp_path, glooko(title=f"Name:R,Date Range:{dates}", day=day)).start.month == month


def test_a_column_that_is_added_is_named_and_one_that_is_lost_shifts_nothing(tmp_path):
    bolus = GLOOKO["Insulin data/bolus"]
    added = {**GLOOKO, "Insulin data/bolus": bolus + ",Pen Dose"}
    person = read_zip(tmp_path, glooko(added, bolus=[(5, "Normal,0,38,10,3.8,,,S,2")]))
    assert (totals(person), person.account.not_read) == ([None, 3.8, 38], ("column 10 (... dose)",))
    lost = {**GLOOKO, "Insulin data/bolus": bolus.replace("Insulin Type,", "")}
    person = read_zip(tmp_path, glooko(lost, bolus=[(5, "0,38,10,3.8,,,S")]))
    assert (totals(person), len(person.account.not_read)) == ([None] * 3, 1)
