"""Reads each of a person's files by its format, and names those that were not read."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.records import unread
from isletguard.records.cohorts import check_one_sensor, may_name_people, of_one_person
from isletguard.records.file_kinds import check_readable
from isletguard.records.formats import NAMED_COLUMNS, ParsedFile, named_columns, ohio, trace
from isletguard.records.formats.nightscout_insulin import PumpCommands
from isletguard.records.formats.trace import TraceRows
from isletguard.records.import_report import ImportCounts, SourceFiles
from isletguard.records.json_files import JsonRecords, is_json, read_records
from isletguard.records.options import NO_COLUMN, VALUE_ROLES, ReadOptions
from isletguard.records.recognising import is_table, json_fields, json_format, table_format, xml_format
from isletguard.records.recording import Recording
from isletguard.records.spool import ListedPath
from isletguard.records.tables import Header, NoRowsError, headers
from isletguard.records.titles import check_one_name
from isletguard.records.unpacking import listed, names_within
from isletguard.records.xml_files import XmlStart, xml_start

# A file's name or a header may be a person's, so it goes whole only to the log, which is standard error.
_log = logging.getLogger(__name__)


@dataclass
class Contents:
    """What was read from all of a person's files."""

    recordings: list[Recording] = field(default_factory=list)
    traces: list[TraceRows] = field(default_factory=list)
    pump_commands: list[PumpCommands] = field(default_factory=list)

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

    def files_with_readings(self) -> int:
        """Return how many files so far gave sensor readings."""
        return len(self.traces) + sum(len(each.glucose_mg_dl) > 0 for each in self.recordings)


def read_files(paths: Sequence[Path], options: ReadOptions, counts: ImportCounts) -> Contents:
    """Read files, folders, archives and pipes, refusing a path that holds nothing of a known format."""
    reader = _Reader(options, counts)
    for path in of_one_person([listed(path) for path in dict.fromkeys(paths)], options):
        reader.read_path(path)
    return reader.finish()


@dataclass
class _Reader:
    """Reads one person's files in turn, and keeps what can only be judged after the last."""

    options: ReadOptions
    counts: ImportCounts
    contents: Contents = field(default_factory=Contents)
    tables: list[Path] = field(default_factory=list)  # those that were read
    named_roles: set[str] = field(default_factory=set)
    # Tables that have a named column of values but none of times, by that column's role.
    timeless: dict[str, Path] = field(default_factory=dict)
    without_rows: NoRowsError | None = None
    without_role: dict[str, None] = field(default_factory=dict)  # the headers of columns, in their order
    passed_over: dict[str, list[Path]] = field(default_factory=dict)  # by the reason

    def read_path(self, path: ListedPath) -> None:
        """Read a path's files, taking its sensor readings from one folder on the disk alone.

        Glooko keeps insulin in a subfolder, but one with readings of its own may be anybody's, or a run's.
        """
        unknown: list[Path] = []
        skipped: list[Path] = []
        main: Path | None = None  # the folder that gave readings
        for folder, files in _by_folder(path):
            if main and (set(skipped) & set(folder.parents) or _holds_readings(files, self.options)):
                if main not in folder.parents:
                    raise InputError(
                        f"{main} and {folder} each hold sensor readings; if they are one person's, "
                        "name both, and otherwise give each person's folder by itself"
                    )
                skipped.append(folder)
                self._pass_over("in a subfolder that has readings of its own", files)
                continue
            before = self.contents.files_with_readings()
            unknown += [file for file in files if not self.read_file(file)]
            if self.contents.files_with_readings() > before:
                main = folder
        if len(unknown) == len(path.files):
            raise InputError(self._nothing_known(path))
        self._pass_over("of no known format", [file for file in unknown if file.stat().st_size] + path.others)

    def read_file(self, path: Path) -> bool:
        """Add a file to the contents, and return whether any format recognised it."""
        check_readable(path)
        if is_table(path):
            return self._read_table(path)
        start: JsonRecords | XmlStart
        if not is_json(path):
            found = xml_format(start := xml_start(path), self.options)
        elif (first := next(read_records(path, json_fields()), None)) is not None:
            found = json_format(start := first, self.options)
        else:  # an empty list, such as a Nightscout site with no treatments gives
            return True
        if found:
            self.contents.add(found.name, found.read(start, self.options, self.counts))
        return found is not None

    def _read_table(self, path: Path) -> bool:
        recognised = table_format(path, self.options)
        if self.options.columns and not (recognised and recognised[0] is NAMED_COLUMNS):
            for header in headers(path):
                for role in named_columns.named_in(header, self.options).keys() & VALUE_ROLES:
                    if not recognised:
                        raise InputError(_no_time(path, role, self.options))
                    self.timeless[role] = path
        if not recognised:
            return False
        found, header = recognised
        if found is NAMED_COLUMNS:
            self.named_roles |= named_columns.column_indices(header, self.options).keys()
            if known := table_format(path, replace(self.options, columns=())):
                self.counts.notes.add(f"the named columns were read in place of the format {known[0].name}")
        try:
            parsed = found.read(header, self.options, self.counts)
        except NoRowsError as error:
            self.without_rows = error
            return True
        if isinstance(parsed, TraceRows):
            check_one_sensor(path, parsed.time_s, parsed.columns["glucose_mg_dl"])
        elif isinstance(parsed, Recording) and (found is NAMED_COLUMNS or parsed.continuous):
            check_one_sensor(path, parsed.glucose_mg_dl.start_s, parsed.glucose_mg_dl.value)
        self.contents.add(found.name, parsed)
        self.tables.append(path)
        if found is NAMED_COLUMNS:
            self._name_columns_without_role(header)
        return True

    def _name_columns_without_role(self, header: Header) -> None:
        used = named_columns.column_indices(header, self.options).values()
        unread.name_columns(header, used, self.counts)
        for index, (key, name) in enumerate(zip(header.keys, header.names, strict=True)):
            if key and index not in used and not may_name_people(key, self.options):
                self.without_role[name] = None

    def finish(self) -> Contents:
        """Check that the named columns were found, name the files that were not read, and return the rest."""
        contents = self.contents
        if self.without_rows and not (contents.recordings or contents.traces):
            raise self.without_rows
        for role, name in self.options.columns:
            if role not in self.named_roles and role in self.timeless:
                raise InputError(_no_time(self.timeless[role], role, self.options))
            if self.named_roles and role not in self.named_roles:
                others = (
                    f"; the unused columns are {', '.join(self.without_role)[:400]}"
                    if self.without_role
                    else ""
                )
                raise InputError(f"`columns=['{role}={name}']`: no file has that column{others}")
        if self.options.columns and not self.named_roles:
            self.counts.notes.add("no table has the named columns, so each was read by its format")
        if self.options.person_column != NO_COLUMN:
            check_one_name(self.tables)
        if len(contents.traces) > 1:
            joined = TraceRows.joined(contents.traces)
            check_one_sensor("the traces together", joined.time_s, joined.columns["glucose_mg_dl"])
        self._name_unread()
        named = [each for each in contents.recordings if each.format == NAMED_COLUMNS.name]
        patients = [each for each in contents.recordings if each.format == ohio.NAME]
        rest = [each for each in contents.recordings if each.format not in (NAMED_COLUMNS.name, ohio.NAME)]
        contents.recordings = rest + ohio.with_basal(patients) + named_columns.held_across_files(named)
        return contents

    def _name_unread(self) -> None:
        if others := [name for name in self.without_role if not unread.holds_data(name)]:
            self.counts.not_read.add(f"columns with no role and an unknown header: {len(others):,}")
        if self.without_role:
            _log.warning(
                "Not read, as they have no role: the columns %s", ", ".join(map(repr, self.without_role))
            )
        for reason, files in self.passed_over.items():
            names = sorted({unread.safe_name(file.stem) for file in files if unread.holds_data(file.stem)})
            self.counts.not_read.add(
                f"files {reason}: {len(files):,}" + (f" ({'; '.join(names)})" if names else "")
            )
            for file in files:
                _log.warning("Not read, as it is %s: %r", reason, str(file))

    def _pass_over(self, reason: str, files: list[Path]) -> None:
        if files:
            self.passed_over.setdefault(reason, []).extend(files)

    def _nothing_known(self, path: ListedPath) -> str:
        files = path.files + path.others
        if not files:
            return f"{path} holds no files to read"
        if len(files) == 1 and path.files and not files[0].stat().st_size:
            return f"{files[0]} is empty"
        if self.options.columns:
            names = ", ".join(name for _, name in self.options.columns)
            advice = f"no table has both times and values under the headers that you named ({names})"
        else:
            advice = (
                "to read any other table, name its columns, as in `columns=['time=Date', 'glucose=Sensor']`"
            )
        if files == [path]:
            return f"{path} is in no known format; {advice}"
        return f"{path} holds no file of a known format (it holds {names_within(path, files)}); {advice}"


def _no_time(path: Path, role: str, options: ReadOptions) -> str:
    names = " or ".join(name for each, name in options.columns if each == "time")
    called = f" called {names}" if names else ""
    return f"{path} has the {role} column, but no time column{called}; name it with `columns=['time=HEADER']`"


def _by_folder(path: ListedPath) -> list[tuple[Path, list[Path]]]:
    """Return the files by the folder on the disk that holds them or their archive, outer folders first."""
    folders: dict[Path, list[Path]] = {}
    for file in path.files:
        folder = next((each for each in map(Path, file.parents) if each.is_dir()), Path())
        folders.setdefault(folder, []).append(file)
    return sorted(folders.items(), key=lambda each: len(each[0].parts))


def _holds_readings(files: Sequence[Path], options: ReadOptions) -> bool:
    trial = _Reader(options, ImportCounts())
    return any(trial.read_file(file) and trial.contents.files_with_readings() for file in files)
