"""The table of the export formats that can be read. A new format is one module here and one entry in it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from isletguard.records.formats import (
    azt1d,
    carelink,
    carelink_paradigm,
    clarity,
    glooko,
    libreview,
    named_columns,
    nightscout,
    nightscout_csv,
    nightscout_exporter,
    ohio,
    simglucose,
    tandem,
    tidepool,
    trace,
)
from isletguard.records.formats.nightscout_insulin import PumpCommands
from isletguard.records.formats.trace import TraceRows
from isletguard.records.import_report import ImportCounts
from isletguard.records.json_files import JsonRecords
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Recording
from isletguard.records.tables import Header
from isletguard.records.xml_files import XmlStart

FileStart = TypeVar("FileStart", Header, JsonRecords, XmlStart)
# An export gives a Recording. Traces are on a grid already, and Nightscout's basal takes several files.
ParsedFile = Recording | TraceRows | tuple[Recording, PumpCommands]


@dataclass(frozen=True)
class Format(Generic[FileStart]):
    """An export format: its name, how a file of it is recognised, and how that file is read.

    Both functions are given the start of the file. For a table that is a `Header`, a line that may name the
    columns, whose `read` gives the rows. For JSON it is the first block of records, and
    `json_files.read_records` gives all the blocks of its `path`. For XML it is what `xml_files.xml_start`
    returns.
    """

    name: str  # in the import report; a person's files of one name are joined
    recognises: Callable[[FileStart, ReadOptions], bool]
    read: Callable[[FileStart, ReadOptions, ImportCounts], ParsedFile]  # counts the rows that it leaves out
    json_fields: tuple[str, ...] = ()  # the fields that `recognises` looks at; none unless the format is JSON
    is_xml: bool = False

    @property
    def is_table(self) -> bool:
        """Return whether the format's files are tables."""
        return not (self.json_fields or self.is_xml)


NAMED_COLUMNS = Format("table with named columns", named_columns.recognises, named_columns.read)

# The first format that recognises a file reads it.
FORMATS: tuple[Format[Any], ...] = (
    Format(nightscout.NAME, nightscout.recognises, nightscout.read, nightscout.RECOGNISED_BY),
    Format("Tidepool", tidepool.recognises, tidepool.read, tidepool.RECOGNISED_BY),
    Format(ohio.NAME, ohio.recognises, ohio.read, is_xml=True),
    Format("Medtronic CareLink", carelink.recognises, carelink.read),
    Format("Medtronic CareLink (Paradigm)", carelink_paradigm.recognises, carelink_paradigm.read),
    Format("Glooko", glooko.recognises, glooko.read),
    Format("Tandem Source", tandem.recognises_source, tandem.read),
    Format("Tandem t:connect", tandem.recognises_timeline, tandem.read),
    Format("Nightscout CSV", nightscout_csv.recognises, nightscout_csv.read),
    Format("nightscout-exporter", nightscout_exporter.recognises, nightscout_exporter.read),
    Format(trace.NAME, trace.recognises, trace.read),
    Format("AZT1D", azt1d.recognises, azt1d.read),
    Format("simglucose", simglucose.recognises, simglucose.read),
    Format("Dexcom Clarity", clarity.recognises, clarity.read),
    Format("LibreView", libreview.recognises, libreview.read),
    NAMED_COLUMNS,
)
