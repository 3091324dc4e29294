"""Finds a person's files, and reads each by the first of `formats.FORMATS` that recognises it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.records import formats
from isletguard.records.formats import NAMED_COLUMNS, ParsedFile, named_columns, trace
from isletguard.records.formats.nightscout_insulin import PumpCommands
from isletguard.records.formats.trace import TraceRows
from isletguard.records.import_report import ImportCounts, SourceFiles
from isletguard.records.json_files import is_json, read_records
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Recording
from isletguard.records.tables import column_key, headers

MAX_FILES = 5000
_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")


@dataclass
class Contents:
    """What was read from all of a person's files."""

    recordings: list[Recording] = field(default_factory=list)
    traces: list[TraceRows] = field(default_factory=list)
    pump_commands: list[PumpCommands] = field(default_factory=list)
    named_roles: set[str] = field(default_factory=set)

    def add(self, format_name: str, parsed: ParsedFile) -> None:
        """Keep what was read from one file."""
        if isinstance(parsed, tuple):
            parsed, commands = parsed
            self.pump_commands.append(commands)
        if isinstance(parsed, Recording):
            self.recordings.append(replace(parsed, format=format_name))
        else:
            self.traces.append(parsed)

    def sources(self) -> tuple[SourceFiles, ...]:
        """Return the number of files and the glucose units of each format, for the import report."""
        files = [(each.format, each.unit) for each in self.recordings]
        files += [(trace.NAME, each.unit) for each in self.traces]
        return tuple(
            SourceFiles(
                name,
                sum(each == name for each, _ in files),
                tuple(sorted({unit for each, unit in files if each == name and unit})),
            )
            for name in sorted({name for name, _ in files})
        )


def read_files(paths: Sequence[Path], options: ReadOptions, counts: ImportCounts) -> Contents:
    """Read files and folders, refusing a path that holds nothing of a known format."""
    contents, passed_over = Contents(), 0
    for path in dict.fromkeys(paths):
        files = _listed(path) if path.is_dir() else [path]
        recognised = [_read(file, options, contents, counts) for file in files]
        if not any(recognised):
            if path.is_file() and not path.stat().st_size:
                raise InputError(f"{path} is empty")
            what = "holds no file of a known format" if path.is_dir() else "is of no known format"
            raise InputError(f"{path} {what}; {_advice(options)}")
        passed_over += recognised.count(False)
    if passed_over:
        counts.notes.add(f"files of no known format in the folder, not read: {passed_over}")
    for role, name in options.columns:
        if contents.named_roles and role not in contents.named_roles:
            raise InputError(f"`column={role}={name}`: no file has that column")
    return contents


def _advice(options: ReadOptions) -> str:
    if options.columns:
        return f"no header has a time and values among {', '.join(name for _, name in options.columns)}"
    return "for a table, name its columns, like `column=time=Date` `column=glucose=Sensor`"


def _listed(folder: Path) -> list[Path]:
    try:
        files = [each for each in folder.iterdir() if each.suffix.lower() in _SUFFIXES and each.is_file()]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    if len(files) > MAX_FILES:
        raise InputError(f"{folder} has more than the limit of {MAX_FILES:,} files")
    return sorted(each for each in files if not each.name.startswith("."))


def _read(path: Path, options: ReadOptions, contents: Contents, counts: ImportCounts) -> bool:
    """Add a file to `contents`, and return whether any format recognised it."""
    read = _read_json if is_json(path) else _read_table
    return read(path, options, contents, counts)


def _read_json(path: Path, options: ReadOptions, contents: Contents, counts: ImportCounts) -> bool:
    candidates = [each for each in formats.FORMATS if each.json_fields]
    fields = tuple(dict.fromkeys(name for each in candidates for name in each.json_fields))
    first = next(read_records(path, fields), None)
    if first is None:  # an empty list, such as a Nightscout site with no treatments gives
        return True
    for candidate in candidates:
        if candidate.recognises(first, options):
            contents.add(candidate.name, candidate.read(first, options, counts))
            return True
    return False


def _read_table(path: Path, options: ReadOptions, contents: Contents, counts: ImportCounts) -> bool:
    for header in headers(path):
        candidates = [each for each in formats.FORMATS if not each.json_fields]
        # If the header has every column that the user named, those names come before any known format.
        if all(column_key(name) in header.keys for _, name in options.columns):
            candidates.insert(0, NAMED_COLUMNS)
        for candidate in candidates:
            if candidate.recognises(header, options):
                contents.add(candidate.name, candidate.read(header, options, counts))
                if candidate is NAMED_COLUMNS:
                    contents.named_roles |= named_columns.column_indices(header, options).keys()
                return True
    return False
