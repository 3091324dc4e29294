"""Finds a person's files, and hands each to the reader that recognises it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.records.formats import (
    azt1d,
    clarity,
    libreview,
    named_columns,
    nightscout,
    simglucose,
    tidepool,
)
from isletguard.records.formats import trace as rows
from isletguard.records.formats.nightscout_insulin import PumpCommands
from isletguard.records.formats.trace import TraceRows
from isletguard.records.import_report import ImportCounts, SourceFiles
from isletguard.records.json_files import is_json, read_records
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Recording
from isletguard.records.tables import column_key, headers

MAX_FILES = 5000
_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
_TELLING_FIELDS = ("sgv", "mbg", "eventType", "created_at", "store", "type", "time")
_TABLE_READERS = (rows.read, azt1d.read, simglucose.read, clarity.read, libreview.read, named_columns.read)


@dataclass
class Contents:
    """Of all of a person's files."""

    recordings: list[Recording] = field(default_factory=list)
    traces: list[TraceRows] = field(default_factory=list)
    therapies: list[PumpCommands] = field(default_factory=list)
    named_roles: set[str] = field(default_factory=set)

    def sources(self) -> tuple[SourceFiles, ...]:
        files = [(each.format, each.unit) for each in self.recordings]
        files += [("trace", each.unit) for each in self.traces]
        return tuple(
            SourceFiles(
                name,
                sum(each == name for each, _ in files),
                tuple(sorted({unit for each, unit in files if each == name and unit})),
            )
            for name in sorted({name for name, _ in files})
        )


def read_files(paths: Sequence[Path], options: ReadOptions, tally: ImportCounts) -> Contents:
    contents, passed_over = Contents(), 0
    for path in dict.fromkeys(paths):
        files = _listed(path) if path.is_dir() else [path]
        recognised = [_read(file, options, contents, tally) for file in files]
        if not any(recognised):
            if path.is_file() and not path.stat().st_size:
                raise InputError(f"{path} is empty")
            what = "holds no file of a known format" if path.is_dir() else "is of no known format"
            raise InputError(f"{path} {what}; {_advice(options)}")
        passed_over += recognised.count(False)
    if passed_over:
        tally.notes.add(f"files of no known format in the folder, not read: {passed_over}")
    for role, name in options.columns:
        if contents.named_roles and role not in contents.named_roles:
            raise InputError(f"--column {role}={name}: no file has that column")
    return contents


def _advice(options: ReadOptions) -> str:
    if options.columns:
        return f"no header has a time and values among {', '.join(name for _, name in options.columns)}"
    return "for a table, name its columns, like --column time=Date --column glucose=Sensor"


def _listed(folder: Path) -> list[Path]:
    try:
        files = [each for each in folder.iterdir() if each.suffix.lower() in _SUFFIXES and each.is_file()]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    if len(files) > MAX_FILES:
        raise InputError(f"{folder} has more than the limit of {MAX_FILES:,} files")
    return sorted(each for each in files if not each.name.startswith("."))


def _read(path: Path, options: ReadOptions, contents: Contents, tally: ImportCounts) -> bool:
    return _read_json(path, contents, tally) if is_json(path) else _read_table(path, options, contents, tally)


def _read_json(path: Path, contents: Contents, tally: ImportCounts) -> bool:
    first = next(read_records(path, _TELLING_FIELDS), None)
    if first is None:  # an empty list, such as a Nightscout site with no treatments gives
        return True
    if any(each.sgv or each.mbg or each.eventType or each.created_at or each.store for each in first.records):
        recording, therapy = nightscout.read(read_records(path, nightscout.FIELDS), tally)
        contents.recordings.append(recording)
        contents.therapies.append(therapy)
        return True
    if any(each.type and each.time for each in first.records):
        contents.recordings.append(tidepool.read(read_records(path, tidepool.FIELDS), tally))
        return True
    return False


def _read_table(path: Path, options: ReadOptions, contents: Contents, tally: ImportCounts) -> bool:
    for header in headers(path):
        # A user who names all of a table's columns knows better than we do.
        all_named = all(column_key(name) in header.keys for _, name in options.columns)
        for reader in (named_columns.read,) * all_named + _TABLE_READERS:
            found = reader(header, options, tally)
            if isinstance(found, Recording):
                contents.recordings.append(found)
            elif found:
                contents.traces.append(found)
            else:
                continue
            if reader is named_columns.read:
                contents.named_roles |= named_columns.places(header, options).keys()
            return True
    return False
