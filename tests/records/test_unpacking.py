import gzip
import io
import json
import os
import threading
import zipfile
from datetime import date, datetime, time, timedelta

import pytest
from openpyxl import Workbook

from isletguard.core.errors import InputError
from isletguard.records import ReadOptions, formats, read_person, unpacking
from isletguard.records.formats import Format
from isletguard.records.recording import Recording
from isletguard.records.tables import read_table
from tests.records.samples import at, entries, lines, same, text

TRACE = lines("time,glucose_mg_dl", *(f"{at(5 * step)},{100 + step}" for step in range(6)))
MEALS = lines("time,Eaten", f"{at(10)},30")
COLUMNS = ["carbs_g=Eaten"]


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def person_at(path, **options):
    return read_person([path], ReadOptions.parse(**options))


@pytest.mark.parametrize(
    "packed",
    [
        gzip.compress(TRACE.encode()),
        gzip.compress(TRACE[:40].encode()) + gzip.compress(TRACE[40:].encode()),
        zipped({"a/b/t.csv": TRACE, "__MACOSX/a/b/._t.csv": b"\0\5", "a/.DS_Store": b"\0"}),
        zipped({"..\\..\\t.csv": TRACE}),
        zipped({"in.zip": zipped({"t.csv.gz": gzip.compress(TRACE.encode())})}),
    ],
    ids=["gzip", "joined gzip", "zip from macOS", "zip from Windows", "nested"],
)
def test_a_packed_table_reads_like_the_plain_one_whatever_its_name(tmp_path, packed):
    person = person_at(put(tmp_path / "download", packed))
    assert list(tmp_path.iterdir()) == [tmp_path / "download"]
    assert text(person) == text(person_at(put(tmp_path / "plain.csv", TRACE)))
    assert not person.account.not_read


def test_a_folder_gives_its_archives_and_subfolders_and_names_the_rest(tmp_path, caplog):
    packed = {"site/entries.json": json.dumps(entries([0, 5, 10])), "Jane Doe insulin.pdf": "%PDF-1.4"}
    put(tmp_path / "site.zip", zipped(packed))
    put(tmp_path / "food" / "meals.csv", MEALS)
    put(tmp_path / "pump.xls", b"\xd0\xcf\x11\xe0")
    put(tmp_path / "other.xml", "<?xml version='1.0'?><a><b/></a>")
    report = person_at(tmp_path, columns=COLUMNS, zone="UTC").account
    assert (report.readings, report.totals[2].amount) == (3, 30)
    assert report.not_read == ("files of no known format: 3 (... insulin)",)
    assert all(name in caplog.text for name in ("Jane Doe insulin.pdf", "pump.xls", "other.xml"))


def test_readings_come_from_one_folder(tmp_path, caplog):
    for name in ("ann", "bob"):
        put(tmp_path / name / "t.csv", TRACE)
    put(tmp_path / "ann" / "food" / "meals.csv", MEALS)
    with pytest.raises(InputError, match=r"ann and .*bob each hold sensor readings"):
        person_at(tmp_path)
    put(tmp_path / "own.csv", TRACE.replace(",10", ",20"))
    person = person_at(tmp_path, columns=COLUMNS)
    same(person.signals.glucose_mg_dl, range(200, 206))
    assert person.account.totals[2].amount is None
    assert "meals.csv" in caplog.text


def test_an_xml_format_is_given_the_name_of_the_member(tmp_path, monkeypatch):
    seen = []

    def read(start, options, counts):
        seen.append((start.path.parent.name, start.path.name))
        return Recording(zoned=False)

    acme = Format("Acme", lambda start, _: start.tags[:1] == ("acme",), read, is_xml=True)
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, acme))
    person_at(put(tmp_path / "a.zip", zipped({"pump/log.xml": "<acme>\n<a/></acme>", "t.csv": TRACE})))
    assert seen == [("pump", "log.xml")]


def test_each_sheet_is_a_table_with_real_dates_and_numbers(tmp_path):
    midnight = datetime(2026, 3, 4)
    sensor = [["Export"], ["When", "BG"], [midnight, 5.5]]
    sensor += [
        [midnight + timedelta(minutes=5, milliseconds=-3), "LOW"],
        [midnight + timedelta(minutes=10), 10],
    ]
    pump = [["Day", "When", "Dose"], [date(2026, 3, 4), time(0, 5), 1.125], [midnight, time(0, 10), "0,5"]]
    path = put(tmp_path / "log.xlsx", workbook(Sensor=sensor, Pump=pump))
    person = person_at(path, columns=["date=Day", "time=When", "glucose=BG", "bolus_u=Dose"])
    assert (person.account.first, person.account.low) == ("2026-03-04T00:00:00", 1)
    same(person.columns["glucose_mg_dl"][[0, 2]], [99.1, 180.2])
    same(person.columns["bolus_u"], [0, 1.125, 0.5])


def test_one_table_is_found_by_its_columns_or_named(tmp_path):
    sheets = {"Notes": [["made by", "us"]], "A": [["x", "y"], [1, 2]], "B": [["x", "z"], [3, 4]]}
    path = put(tmp_path / "book.xlsx", workbook(**sheets))
    assert read_table(path, ["y"]).cells["y"].tolist() == ["2"]
    assert read_table(path / "B", ["x"]).cells["x"].tolist() == ["3"]
    with pytest.raises(InputError, match=r"2 files that fit \(A, B\); name one, like .*book.xlsx/A"):
        read_table(path, ["x"])
    with pytest.raises(InputError, match="holds Notes, A, B"):
        read_table(path / "C", ["x"])


def test_a_workbook_expands_no_entities(tmp_path):
    with zipfile.ZipFile(io.BytesIO(workbook(A=[["x", "y"], [1, 2]]))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    sheet = "xl/worksheets/sheet2.xml"
    parts[sheet] = b'<!DOCTYPE w [<!ENTITY e "7">]>' + parts[sheet].replace(b"<v>2</v>", b"<v>&e;</v>")
    with pytest.raises(InputError, match="XML entities"):
        read_table(put(tmp_path / "book.xlsx", zipped(parts)), ["y"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TRACE.encode("utf-16"), "UTF-16"),
        (TRACE.encode("utf-16-le"), "UTF-16"),
        (gzip.compress(TRACE.encode("utf-16")), "UTF-16"),
        (json.dumps(entries([0])).encode("utf-16"), "UTF-16"),
        (("Größe\n" + TRACE).encode("cp1252"), "Windows-1252"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", r"old Excel file \(.xls\)"),
        (b"%PDF-1.7\n", "a PDF"),
        (b"<!DOCTYPE html><html>Sign in</html>", "a web page"),
        (gzip.compress(b"t.csv".ljust(257, b"\0") + b"ustar\x0000"), "a tar archive"),
        (zipped({"mimetype": "x", "content.xml": "<a/>"}), "OpenDocument"),
        (zipped({"t.csv": TRACE}, zipfile.ZIP_BZIP2), "not Deflate"),
        (zipped({"t.csv": TRACE})[:-30], "damaged or cut short"),
        (zipped({"t.csv": TRACE}, zipfile.ZIP_STORED).replace(b",103", b",203"), "damaged or cut short"),
        (gzip.compress(TRACE.encode())[:-9], "damaged or cut short"),
        (zipped({"report.pdf": "%PDF-"}), r"no file of a known format \(it holds report.pdf\)"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"a")))), "limit of 3 archives"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_true_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        person_at(put(tmp_path / "export.csv", content))


@pytest.mark.parametrize(
    ("limit", "value", "content", "cause"),
    [
        ("MAX_FILES", 2, zipped({"a.zip": zipped({"a.csv": "", "b.csv": ""})}), "limit of 2 files"),
        ("MAX_UNPACKED_BYTES", 200, zipped({"a.csv": TRACE, "b.csv": TRACE}), "more than the limit"),
        ("MAX_TABLE_BYTES", 100, gzip.compress(TRACE.encode()), "for a table"),
        ("MAX_WORKBOOK_BYTES", 200, workbook(), "for a workbook"),
        ("_SMALL_BYTES", 200, gzip.compress(b"0" * 10**6), "200 times its size"),
        ("_SMALL_BYTES", 200, zipped({"a.csv": "0" * 10**6}), "200 times its size"),
    ],
    ids=["files", "bytes", "table", "workbook", "gzip ratio", "zip ratio"],
)
def test_limits(tmp_path, monkeypatch, limit, value, content, cause):
    monkeypatch.setattr(unpacking, limit, value)
    with pytest.raises(InputError, match=cause):
        person_at(put(tmp_path / "export", content))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_is_read_whole(tmp_path, pack):
    os.mkfifo(pipe := tmp_path / "pipe")
    rows = [f"{row:0100}" for row in range(50_000)]
    content = pack(lines("x,y", *(f"{row},0" for row in rows)).encode())
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    assert read_table(pipe, ["x"]).cells["x"].tolist() == rows


@pytest.mark.parametrize("units", ["-,-", "[s],(mg/dL)", "min,mmol/L", ",U/h", "n/a,g"])
def test_a_row_of_units_is_no_row(tmp_path, units):
    table = read_table(put(tmp_path / "t.csv", lines("x,y", units, "1,2")), ["x", "y"])
    assert table.lines.tolist() == [3]


def test_labels_that_look_like_units_stay(tmp_path):
    assert len(read_table(put(tmp_path / "t.csv", lines("x,y", "-,s", "+,s", "-,m")), ["x", "y"])) == 3
