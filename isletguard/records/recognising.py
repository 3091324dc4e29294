"""Finds the format of a file: the user's named columns, or else the first of `formats.FORMATS` to fit."""

from pathlib import Path
from typing import Any

from isletguard.records import formats
from isletguard.records.file_kinds import is_xml, start_of
from isletguard.records.formats import NAMED_COLUMNS, Format, named_columns
from isletguard.records.json_files import JsonRecords, is_json
from isletguard.records.options import ReadOptions
from isletguard.records.tables import Header, headers
from isletguard.records.xml_files import XmlStart


def is_table(path: Path) -> bool:
    """Return whether the file is neither JSON nor XML."""
    return not (is_json(path) or is_xml(start_of(path)))


def json_fields() -> tuple[str, ...]:
    """Return the fields by which JSON formats are recognised."""
    return tuple(dict.fromkeys(name for each in formats.FORMATS for name in each.json_fields))


def json_format(first: JsonRecords, options: ReadOptions) -> Format[Any] | None:
    """Return the format of the JSON file whose first records these are."""
    return next(
        (each for each in formats.FORMATS if each.json_fields and each.recognises(first, options)), None
    )


def xml_format(start: XmlStart, options: ReadOptions) -> Format[Any] | None:
    """Return the format of the XML file that starts so."""
    return next((each for each in formats.FORMATS if each.is_xml and each.recognises(start, options)), None)


def table_format(path: Path, options: ReadOptions) -> tuple[Format[Any], Header] | None:
    """Return a table's format, with its header. Named columns come before any known format."""
    lines = list(headers(path))
    for header in lines:
        if named_columns.takes_precedence(header, options):
            return NAMED_COLUMNS, header
    for header in lines:
        for candidate in formats.FORMATS:
            if candidate.is_table and candidate.recognises(header, options):
                return candidate, header
    return None
