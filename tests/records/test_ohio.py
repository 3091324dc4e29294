import pytest

from isletguard.core.errors import InputError
from isletguard.records import ReadOptions, read_person, xml_files
from isletguard.records.cohorts import each_person
from tests.records.export_samples import by_minute, ohio, stamp, totals
from tests.records.samples import read, same


def span(first, last, **attributes):
    return {"ts_begin": stamp(first), "ts_end": stamp(last), **attributes}


def test_a_patient(tmp_path):
    text = ohio(
        finger_stick=[{"ts": stamp(10), "value": 166}],
        basal=[{"ts": stamp(0), "value": 1.2}, {"ts": stamp(30), "value": 0.6}],
        temp_basal=[span(20, 40, value=0.0)],
        bolus=[
            span(5, 5, type="normal dual", dose=3.0, bwz_carb_input=52),
            span(10, 20, type="square dual", dose=2.0, bwz_carb_input="NA"),
            span(50, 50, type="normal", dose=0.5),
        ],
        meal=[{"ts": stamp(8), "type": "Lunch", "carbs": 52}],
        basis_heart_rate=[{"ts": stamp(0), "value": 70}],
    )
    person = read(tmp_path, text, dates="mdy")
    assert (person.account.first, person.account.readings) == ("2026-04-05T00:00:00", 12)
    same(person.columns["basal_u"], [0.1] * 4 + [0] * 4 + [0.05] * 4)
    assert by_minute(person, "bolus_u") == {5: 3, 10: 1, 15: 1, 50: 0.5}
    assert (by_minute(person, "carbs_g"), by_minute(person, "meter_mg_dl")) == ({5: 52}, {10: 166})
    assert person.account.left_out == {"not a sensor reading, a dose or a meal": 1}
    assert not person.account.not_read


def test_training_and_test_files_are_one_person(tmp_path):
    assert read(tmp_path, ohio(), ohio(minutes=range(60, 90, 5))).account.readings == 18


def test_food_and_insulin_that_are_not_read_are_named(tmp_path):
    bolus = [span(5, 5, type="normal", dose=3, bwz_carb_input=40)]
    person = read(tmp_path, ohio(bolus=bolus, long_acting_insulin=[{"ts": stamp(0), "dose": 20}]))
    assert totals(person) == [None, 3, None]
    assert "bwz_carb_input" in person.account.not_read[0]
    assert "acting insulin" in person.account.not_read[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE patient [<!ENTITY a "100">]>' + ohio(), "DOCTYPE"),
        ('<!DOCTYPE patient SYSTEM "patient.dtd">' + ohio(), "DOCTYPE"),
        (f"<!--{' ' * 5000}--><!DOCTYPE patient []>" + ohio(), "no known format"),
        (ohio().replace('"100"', '"&a;"'), "line 3: the XML is broken"),
        (ohio()[:-30], "cut short"),
        ("<patient><meal>" + "<a>" * 30, "deeper than the limit"),
        ('<patient><meal><event ts="' + "x" * 4 * 2**20, "tag longer than the limit"),
        ("<patient><name>Robin</name></patient>", "no known format"),
    ],
    ids=range(8),
)
def test_unsafe_broken_and_other_xml_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_the_limit_on_elements(tmp_path, monkeypatch):
    monkeypatch.setattr(xml_files, "MAX_ELEMENTS", 10)
    with pytest.raises(InputError, match="limit of 10 elements"):
        read(tmp_path, ohio())


def test_no_rate_holds_until_a_stray_date(tmp_path):
    text = ohio(basal=[{"ts": stamp(0), "value": 1.2}]).replace(stamp(55), "05-04-2031 00:55:00")
    assert totals(read(tmp_path, text))[0] == 1.1


def test_a_folder_of_patients_is_several_people(tmp_path):
    later = range(60, 90, 5)
    with pytest.raises(InputError, match="2 people"):
        read(tmp_path, ohio(), ohio(minutes=later), ohio(902, range(100, 120, 5)))
    people = [read_person([path], ReadOptions()) for path in each_person(tmp_path, ReadOptions())]
    assert [person.account.readings for person in people] == [18, 4]
    assert read_person([tmp_path], ReadOptions(person="902")).account.readings == 4
