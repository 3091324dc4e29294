import pytest

from isletguard.core.errors import InputError
from tests.records.export_samples import by_minute, entries_csv, exporter, totals
from tests.records.samples import NAN, read, same


@pytest.mark.parametrize("top", ["", "dateString,date,sgv,direction,device\n"])
@pytest.mark.parametrize("separator", ",\t")
def test_entries_keep_their_first_row(tmp_path, separator, top):
    person = read(tmp_path, top.replace(",", separator) + entries_csv([100, 39, 401, 9, "", 120], separator))
    assert person.account.first == "2026-03-14T00:00:00+00:00"
    same(person.columns["glucose_mg_dl"], [100, NAN, NAN, NAN, NAN, 120])
    same(person.columns["out_of_range"], [NAN, -1, 1, NAN, NAN, NAN])


def test_entries_can_start_with_one_of_the_meter(tmp_path):
    assert read(tmp_path, entries_csv([100, 110, ""])).account.readings == 2


def test_such_rows_under_another_header_are_not_entries(tmp_path):
    with pytest.raises(InputError, match="no known format"):
        read(tmp_path, "when,epoch,pulse,trend,source\n" + entries_csv([100, 110]))


@pytest.mark.parametrize("spelling", ['"%m/%d/%Y","%I:%M:%S\u202f%p"', '"%d.%m.%Y","%H:%M:%S"'])
def test_the_exporter(tmp_path, spelling):
    treatments = [(5, '"SMB","0.3","",""'), (20, '"Carb Correction","","25","a ""big""\n10 g, or so"')]
    text = exporter(*treatments, (30, '"Temp Basal","","",""'), entries=[(14, 250, "mbg")], spelling=spelling)
    person = read(tmp_path, text)
    assert (person.account.readings, totals(person)) == (12, [None, 0.3, 25])
    assert by_minute(person, "meter_mg_dl") == {15: 250}
    assert "temporary basals" in person.account.not_read[0]
    assert person.account.notes[0].startswith("basal is unknown in 12 steps")


def test_the_exporters_note_can_name_a_long_acting_insulin(tmp_path):
    person = read(tmp_path, exporter((0, '"Note","22","","Tresiba"'), (5, '"Bolus","3","","long walk"')))
    assert totals(person) == [None, 3, None, 22]
