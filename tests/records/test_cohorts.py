import pytest

from isletguard.core.errors import InputError
from isletguard.records import ReadOptions, each_person, read_person
from isletguard.records.people import find_people, read_people
from tests.records.samples import AZT1D, at, lines, read, same, save

LEVELS = {"A1": 100, "B2": 180}


def cohort(header, row="{time},{mg_dl}", steps=4):
    """Two people on the same days, with their rows mixed."""
    rows = (
        f"{name}," + row.format(time=at(5 * step), mg_dl=level + step)
        for step in range(steps)
        for name, level in LEVELS.items()
    )
    return lines(header, *rows)


@pytest.mark.parametrize("column", ["id", "Subject ID", "patient", "PtID", "USUBJID", "participant_no"])
@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        ("time,glucose_mg_dl", "{time},{mg_dl}", []),
        ("when,gl", "{time},{mg_dl}", ["time=when", "glucose=gl"]),
        (AZT1D, "{time},,1,,,{mg_dl}", []),
    ],
    ids=["trace", "named", "AZT1D"],
)
def test_several_people_are_refused_unless_one_is_picked(tmp_path, column, header, row, columns):
    table = cohort(f"{column},{header}", row)
    with pytest.raises(InputError, match=r"holds 2 people.*A1, B2.*`person=`"):
        read(tmp_path, table, columns=columns)
    same(read(tmp_path, table, columns=columns, person="b2").signals.glucose_mg_dl, range(180, 184))


def test_people_on_different_days_and_in_different_files_are_refused(tmp_path):
    tables = [lines("subject,time,glucose_mg_dl", f"{name},{at(9000 * name)},100") for name in (1, 2)]
    with pytest.raises(InputError, match="2 people"):
        read(tmp_path, *tables)
    assert read(tmp_path, *tables, columns=["person=none"]).account.readings == 2


def test_row_numbers_a_total_and_one_name_in_two_spellings_are_one_person(tmp_path):
    rows = [f"{step},{at(5 * step)},100" for step in range(30)]
    assert read(tmp_path, lines("id,time,glucose_mg_dl", *rows, *rows)).account.readings == 30
    table = lines("subject,time,glucose_mg_dl", f"007,{at(0)},100", f"7.0,{at(5)},100", "Total,,200")
    assert read(tmp_path, table).account.readings == 2


def test_conflicting_readings_are_refused_until_their_column_is_named(tmp_path):
    table = cohort("who,time,glucose_mg_dl", steps=20)
    with pytest.raises(InputError, match="differ in 20 steps"):
        read(tmp_path, table)
    same(read(tmp_path, table, columns=["person=who"], person="A1").signals.glucose_mg_dl, range(100, 120))


def test_a_choice_that_cannot_be_met_is_refused(tmp_path):
    table = cohort("id,time,glucose_mg_dl")
    with pytest.raises(InputError, match="none of the people: A1, B2"):
        read(tmp_path, table, person="C")
    with pytest.raises(InputError, match="line 10: id is empty"):
        read(tmp_path, table + f",{at(30)},100\n", person="A1")
    path, options = save(tmp_path, lines("time,glucose_mg_dl", f"{at(0)},100")), ReadOptions(person="A1")
    with pytest.raises(InputError, match="no table has a column of people"):
        read_person([path], options)
    assert read_person([path], options.for_baseline()).account.readings == 1


def test_an_error_in_one_persons_rows_names_the_line_of_the_whole_table(tmp_path):
    with pytest.raises(InputError, match="line 10: 4 cells"):
        read(tmp_path, cohort("id,time,glucose_mg_dl") + f"B2,{at(30)},100,7\n", person="B2")


def test_each_person_gets_their_rows_of_every_table(tmp_path):
    save(tmp_path, cohort("id,time,gl"))
    save(tmp_path, lines("id,time,carbs_g", f"B2,{at(5)},50", f"A1,{at(5)},20"))
    options = ReadOptions.parse(columns=["glucose=gl"])
    people = [read_person([path], options) for path in each_person(tmp_path, options)]
    assert [(each.signals.glucose_mg_dl[0], each.account.totals[2].amount) for each in people] == [
        (100, 20),
        (180, 50),
    ]
    save(tmp_path, lines("time,carbs_g", f"{at(5)},50"))
    with pytest.raises(InputError, match="does not say whose"):
        each_person(tmp_path, options)


def test_a_run_takes_each_person_of_a_table_as_a_record(tmp_path):
    path = save(tmp_path, cohort("subject,time,glucose_mg_dl"))
    people = read_people(find_people([path], ReadOptions()))
    first = {name: signals.glucose_mg_dl[0] for name, signals in people.items()}
    assert first == {f"{path} ({name})": level for name, level in LEVELS.items()}


def test_folders_named_for_subjects_are_people(tmp_path):
    for number in (1, 2):
        (folder := tmp_path / f"Subject {number}").mkdir()
        save(folder, lines("time,glucose_mg_dl", f"{at(9000 * number)},{100 * number}"))
    people = [read_person([path], ReadOptions()) for path in each_person(tmp_path, ReadOptions())]
    assert [each.signals.glucose_mg_dl.tolist() for each in people] == [[100], [200]]
    with pytest.raises(InputError, match="2 people, by their names"):
        read_person([tmp_path], ReadOptions())
