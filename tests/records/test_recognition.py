"""Every sample of every format is shown to every format."""

import pytest

from isletguard.records import ReadOptions
from isletguard.records.formats import FORMATS
from isletguard.records.tables import headers
from tests.records import export_samples as made
from tests.records.samples import AZT1D, CLARITY, at, lines, read, text

LIBREVIEW = "Device,Serial Number,Device Timestamp,Record Type,Historic Glucose mg/dL,Scan Glucose mg/dL"
EXPORTS = {
    "Medtronic CareLink": {"Robin Quill.csv": made.carelink((0, {"rate": 1.0}))},
    "Medtronic CareLink (Paradigm)": {"Robin Quill.csv": made.paradigm()},
    "Glooko": made.glooko(notes=[(0, "Robin")]),
    "Tandem Source": made.tandem(),
    "Tandem t:connect": {"Robin Quill.csv": made.timeline(basal=[(0, 1)])},
    "Nightscout CSV": {"entries.csv": made.entries_csv([100, 110])},
    "nightscout-exporter": {"data.csv": made.exporter((0, '"Note","","","Robin Quill"'))},
}
OTHERS = {
    "AZT1D": lines(AZT1D.replace("CGM", "Readings (CGM / BGM)"), f"{at(0)},,1,0,0,100"),
    "Dexcom Clarity": lines(CLARITY, f"1,{at(0)},EGV,,,,G6,100,,,,,300,8A"),
    "LibreView": lines("Glucose Data,Generated on,03-14-2026 08:00 AM", LIBREVIEW, f"Libre,1,{at(0)},0,100,"),
    "simglucose": lines("Time,BG,CGM,CHO,insulin,LBGI,HBGI,Risk", f"{at(0)},100,100,0,0.02,0,0,0"),
    "trace": lines("time,glucose_mg_dl,basal_u", f"{at(0)},100,0.1"),
}


@pytest.mark.parametrize("name", [*EXPORTS, *OTHERS])
def test_no_format_is_taken_for_another(tmp_path, name):
    for file_name, content in (EXPORTS.get(name) or {"cgm_data_1.csv": OTHERS[name]}).items():
        path = tmp_path / file_name.rpartition("/")[2]
        path.write_text(content, encoding="utf-8")
        top = list(headers(path))
        found = [
            each.name
            for each in FORMATS
            if each.is_table and any(each.recognises(header, ReadOptions()) for header in top)
        ]
        assert found == [name], file_name


@pytest.mark.parametrize("name", EXPORTS)
def test_no_name_or_serial_number_reaches_the_output(tmp_path, name):
    person = made.read_zip(tmp_path, EXPORTS[name])
    assert [source.format for source in person.account.sources] == [name]
    output = (repr(person.account) + text(person)).lower()
    assert not [word for word in ("robin", "quill", "ng1234567h", "sn1") if word in output]


def test_named_columns_come_before_a_format(tmp_path):
    columns = ["time=Event Date Time", "glucose=Readings (mg/dL)"]
    person = read(tmp_path, next(iter(made.tandem().values())), columns=columns)
    assert [source.format for source in person.account.sources] == ["table with named columns"]
