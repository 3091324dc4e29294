from isletguard.records import cells, formats
from isletguard.records.formats import Format
from isletguard.records.json_files import read_records
from isletguard.records.recording import Recording
from tests.records.samples import at, lines, read, same, utc


def read_table(header, options, counts):
    table, times = cells.timed(header.read({"time": 0, "glucose": 1}), options, counts)
    mg_dl, unit = cells.glucose(table, "glucose", None, options, counts)
    return Recording(times.zoned, unit, glucose_mg_dl=cells.readings(times.seconds, mg_dl))


def read_json(first, options, counts):
    (block,) = read_records(first.path, ("at", "level"))
    return Recording(zoned=True, glucose_mg_dl=cells.readings(block.seconds("at"), block.numbers("level")))


def test_formats_of_ones_own_need_only_an_entry_in_the_table(tmp_path, monkeypatch):
    table = Format("Acme CSV", lambda header, _: header.keys == ("stamp", "acme"), read_table)
    json = Format("Acme JSON", lambda first, _: any(first.values("level")), read_json, ("level",))
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, table, json))
    rows = lines("Stamp,Acme", f"{at(0)},100", f"{at(5)},110")
    person = read(tmp_path, rows, [{"at": utc(10), "level": 120}], zone="UTC")
    same(person.signals.glucose_mg_dl, [100, 110, 120])
    assert [source.format for source in person.account.sources] == ["Acme CSV", "Acme JSON"]
