import zipfile

import pytest

from isletguard.core.errors import InputError
from isletguard.records import ReadOptions, each_person, read_person
from isletguard.records.people import of_each_person
from isletguard.records.traces import read_trace
from tests.records.export_samples import carelink, glooko, ohio, stamp, timeline, totals
from tests.records.samples import at, lines, read, same, save

COLUMNS = ["glucose=gl"]


def data_set(folder, names, zipped=False):
    """One reading in each file, each on a day of its own."""
    tables = {name: lines("time,gl", f"{at(1440 * day)},{100 + day}") for day, name in enumerate(names)}
    if zipped:
        with zipfile.ZipFile(folder / "study.zip", "w") as archive:
            for name, table in tables.items():
                archive.writestr(f"Trial 555/{name}", table)
        return folder / "study.zip"
    for name, table in tables.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(table)
    return folder


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("names", "second"),
    [
        (["HUPA0001P.csv", "HUPA0002P.csv"], "HUPA0002P"),
        (["Glucose/UoMGlucose2301.csv", "Glucose/UoMGlucose2302.csv"], "2302"),
        (["001/glucose.csv", "002/glucose.csv"], "2"),
        (["T1D_013.csv", "T1D_014.csv"], "T1D_014"),
        (["2000_0_20210730.csv", "2001_0_20210801.csv"], "2001"),
        (["Patient 1.csv", "Patient 2.csv"], "2"),
    ],
)
def test_numbered_files_are_different_people(tmp_path, names, second, zipped):
    path, options = data_set(tmp_path, names, zipped), ReadOptions.parse(columns=COLUMNS)
    with pytest.raises(InputError, match="2 people, by their names"):
        read_person([path], options)
    assert [read_person([each], options).account.readings for each in each_person(path, options)] == [1, 1]
    same(read_person([path], ReadOptions.parse(columns=COLUMNS, person=second)).signals.glucose_mg_dl, [101])


@pytest.mark.parametrize(
    "names",
    [
        ["cgm_2025.csv", "cgm_2026.csv"],
        ["cgm_202501.csv", "cgm_202502.csv"],
        ["cgm_1.csv", "cgm_2.csv"],
        ["part-001.csv", "part-002.csv"],
        ["cgm_001.csv", "cgm_002.csv"],
        ["pump-640g.csv", "pump-780g.csv"],
        ["libre_123.csv", "dexcom_456.csv"],
    ],
)
def test_years_pieces_and_devices_are_one_person(tmp_path, names):
    assert read_person([data_set(tmp_path, names)], ReadOptions.parse(columns=COLUMNS)).account.readings == 2


def test_a_kind_of_file_that_one_person_has_is_not_given_to_another(tmp_path):
    data_set(tmp_path, ["cgm101.csv", "cgm102.csv"])
    (tmp_path / "meals102.csv").write_text(lines("time,carbs_g", f"{at(1440)},30"))
    people = [read_person([tmp_path], ReadOptions.parse(columns=COLUMNS, person=n)) for n in ("101", "102")]
    assert [totals(each)[2] for each in people] == [None, 30]


CLARITY = lines(
    "Index,Timestamp (YYYY-MM-DDThh:mm:ss),Event Type,Event Subtype,Patient Info,Device Info,"
    "Source Device ID,Glucose Value (mg/dL),Insulin Value (u),Carb Value (grams)",
    "1,,FirstName,,Robin,,,,,",
    "2,,LastName,,Quill,,,,,",
    f"3,{at(0)},EGV,,,,G7,100,,",
)


@pytest.mark.parametrize(
    "export", [carelink(), timeline(), glooko()["cgm_data_1.csv"], CLARITY], ids=range(4)
)
def test_exports_that_name_different_people_are_refused(tmp_path, export):
    other = export.replace("Robin", "Sam")
    with pytest.raises(InputError, match="name different people") as refusal:
        read(tmp_path, export, other)
    assert "Quill" not in str(refusal.value)
    readings = read(tmp_path, export, other, columns=["person=none"]).account.readings
    assert readings == read(tmp_path, export, export.replace("Robin", "ROBIN")).account.readings


def test_each_person_in_a_labelled_trace_is_a_trace(tmp_path):
    rows = (f"{name},{at(1440 * name + 5 * step)},{100 + name}," for name in (1, 2) for step in range(2))
    path = save(tmp_path, lines("subject,time,glucose_mg_dl,attack", *rows))

    def traces(**options):
        people = of_each_person([path], ReadOptions.parse(**options))
        return [read_trace(each).signals.glucose_mg_dl.tolist() for each in people]

    assert traces() == [[101, 101], [102, 102]]
    assert traces(person="2") == [[102, 102]]


def test_ohios_last_rate_holds_on_into_the_test_file(tmp_path):
    training = ohio(basal=[{"ts": stamp(0), "value": 1.2}])
    test = ohio(
        minutes=range(60, 90, 5),
        basal=[{"ts": stamp(80), "value": 0.6}],
        temp_basal=[{"ts_begin": stamp(65), "ts_end": stamp(70), "value": 0}],
    )
    same(read(tmp_path, test, training).columns["basal_u"], [0.1] * 13 + [0, 0.1, 0.1, 0.05, 0.05])
    days_later = ohio().replace("05-04-", "09-04-")
    assert totals(read(tmp_path, training, days_later))[0] == pytest.approx(1.2)


@pytest.mark.parametrize("day", ["15APR25", "15Apr2025"])
def test_times_as_sas_writes_them(tmp_path, day):
    table = lines("time,gl", f"{day}:08:00:00,100", f"{day}:08:05:00,101")
    assert read(tmp_path, table, columns=COLUMNS).account.last == "2025-04-15T08:05:00"
