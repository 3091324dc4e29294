"""Tells apart the people whose records share a table, a folder or an archive, as in a research data set."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.signals import Floats
from isletguard.records.file_kinds import is_xml, start_of
from isletguard.records.options import NO_COLUMN, ReadOptions
from isletguard.records.recognising import is_table, table_format, xml_format
from isletguard.records.spool import ListedPath, Spool
from isletguard.records.table_files import opened
from isletguard.records.tables import MISSING, Header, column_key
from isletguard.records.traces import STEP_S
from isletguard.records.unpacking import listed
from isletguard.records.xml_files import xml_start

MAX_PEOPLE = 10_000
_PERSON = (
    "subject|subj|patient|pat|pt|participant|person|individual|user|volunteer|proband|paciente|sujeto|sujet"
)
_NUMBER = "id|no|nr|num|number|code|name|key|identifier"
_PERSON_COLUMN = re.compile(
    rf"({_PERSON})(_?({_NUMBER}))?|({_NUMBER})_?({_PERSON})|p_?id|p_num|sid|usubjid|mrn|deident_?id|patienten_?(id|nr)"
)
# These can number rows as well as people.
_ID_COLUMN = re.compile(r"id|(study|record|case)_?id")
_ID_SAMPLE_ROWS = 20_000
_ROWS_FOR_EACH_ID = 1.5
# The last two are how OhioT1DM and the Shanghai data sets name their files.
_PERSON_IN_A_NAME = re.compile(
    r"(?i)(subject|patient|participant|person)[ _-]?\d{1,3}(?!-?\d)|\d+(?=-ws-t)|\d{4}(?=_\d_\d{8}\.)"
)
# A name's one long number, as in HUPA0001P.csv or T1D_014, unless it is a year or a pump such as the 780G.
_NUMBERED_NAME = re.compile(r"(?i)((?:t[12]d|\D)*?)(?!(?:19|20)\d\d(?!\d))(\d{3,5})(?!g\b)(\D*)")
_NUMBERED_PIECE = re.compile(
    r"(?i)(part|chunk|page|batch|split|export|file|sheet|day|week|month|sensor|entries|treatments)[ _.-]*$"
)
_COUNTED_FILE = re.compile(
    r"(?i)(cgm|glucose|readings|basal|bolus|insulin|carbs|meals|log|trace)(_data)?[ _.-]*0"
)
_ANY_TIME = re.compile(r"\d[-/.:]\d+[-/.:]\d|\d:\d\d|\d{5}")
_BY_NAME = ""  # stands for the column, where it is the files' names that tell people apart
# Two readings of one sensor this close in time differ by no more than its noise and the fastest change.
_CLOSE_S = STEP_S / 2
_NOISE_MG_DL, _FASTEST_MG_DL_PER_S = 5, 5 / 60
_CONFLICTING_STEPS = 13  # the hour that a clock repeats touches this many
_CONFLICTING_SHARE = 0.2


@dataclass
class _Owners:
    """The people in one file."""

    path: Path
    column: str = _BY_NAME  # the key of the column that names them
    names: dict[str, str] = field(default_factory=dict)  # as first written, by `_key`
    header: Header | None = None
    unnamed_line: int | None = None  # of the first row that names nobody


def each_person(path: Path, options: ReadOptions) -> list[Path]:
    """Return a path for each person whose records a path holds, to give to `read_person`.

    If the options pick a person, that is the only one.
    """
    path = listed(path)
    if options.person is not None:
        return [path]
    files = _owners([path], options)[0]
    if not _several(files):
        return [path]
    if nobodys := [each.path for each in files if not each.names and _is_record(each.path, options)]:
        raise InputError(f"{path} holds several people, and {nobodys[0]} does not say whose it is")
    names = _names(files)
    if len(names) > MAX_PEOPLE:
        raise InputError(f"{path} has more than the limit of {MAX_PEOPLE:,} people")
    parts = [_parts(each, names) for each in files if each.names]
    people = [
        ListedPath.of(f"{path} ({name})", [part[key] for part in parts if key in part])
        for key, name in names.items()
    ]
    people[0].others = path.others + [each.path for each in files if not each.names]
    return list(people)


def of_one_person(paths: Sequence[ListedPath], options: ReadOptions) -> list[ListedPath]:
    """Return the paths with the rows and files of the person whom the options pick, and of nobody else.

    Several people are refused if none is picked. A file that names nobody is taken to be that person's.
    """
    by_path = _owners(paths, options)
    files = [each for owners in by_path for each in owners]
    names = _names(files)
    if options.person is None:
        if several := _several(files):
            raise InputError(_several_people(several))
        return list(paths)
    if not names and options.person_required and any(map(_has_rows, files)):
        raise InputError(
            "no table has a column of people; name that column with `columns=['person=HEADER']`, "
            "or drop `person=`"
        )
    key = _picked(options.person, files) if names else ""
    chosen = []
    for path, owners in zip(paths, by_path, strict=True):
        kept = [
            part for each in owners for part in (_parts(each, [key]).values() if each.names else [each.path])
        ]
        if kept or not path.files:
            chosen.append(ListedPath.of(path, kept, path.others))
    return chosen


def may_name_people(key: str, options: ReadOptions) -> bool:
    """Return whether a column with this key is one that is looked at to tell people apart."""
    named = key == column_key(options.person_column or "")
    return named or bool(_PERSON_COLUMN.fullmatch(key) or _ID_COLUMN.fullmatch(key))


def check_one_sensor(what: Path | str, time_s: Floats, mg_dl: Floats) -> None:
    """Refuse a table with many different readings at the same times, which no column tells apart."""
    known = np.flatnonzero(np.isfinite(time_s + mg_dl))
    known = known[np.argsort(time_s[known], kind="stable")]
    apart_s, steps = np.diff(time_s[known]), time_s[known] // STEP_S
    conflicts = (apart_s <= _CLOSE_S) & (
        np.abs(np.diff(mg_dl[known])) > _NOISE_MG_DL + _FASTEST_MG_DL_PER_S * apart_s
    )
    count = np.unique(steps[1:][conflicts]).size
    if count > _CONFLICTING_STEPS and count > _CONFLICTING_SHARE * np.unique(steps).size:
        raise InputError(
            f"{what}: readings at the same time differ in {count:,} steps, as those of several people or "
            "sensors would; name the column that tells them apart, like `columns=['person=ID']`, "
            "and pick one with `person=`"
        )


def _owners(paths: Sequence[ListedPath], options: ReadOptions) -> list[list[_Owners]]:
    """Return the people in each file of each path."""
    by_path = [[_in_file(file, options) for file in path.files] for path in paths]
    files = [each for owners in by_path for each in owners]
    # A short table of meals can have one row for each person, which alone looks like row numbers.
    known = {key for each in files if _ID_COLUMN.fullmatch(each.column) for key in each.names}
    for path, owners in zip(paths, by_path, strict=True):
        for index, each in enumerate(owners):
            if known and each.header and not each.names and (at := _id_column(each.header)) is not None:
                found = _in_column(each.header, at)
                if len(known) > 1 and found.names.keys() <= known:
                    owners[index] = found
        if options.person_column is None and not _several(owners):
            named = [_in_name(each.path, path) for each in owners]
            if len(_names(named)) < 2 and not _names(owners):
                named = _by_number(path)
            if len(_names(named)) > 1:
                owners[:] = named
    given = options.person_column not in (None, NO_COLUMN) and options.person_required
    tables = [each for each in files if each.header]
    if given and tables and all(each.column != column_key(options.person_column or "") for each in tables):
        raise InputError(f"`columns=['person={options.person_column}']`: no file has that column")
    return by_path


def _in_name(file: Path, within: Path) -> _Owners:
    """Return the person whom a file's folder or name gives, like `Subject 7/cgm.csv`."""
    found = next(filter(None, map(_PERSON_IN_A_NAME.match, file.parts[len(within.parts) :])), None)
    return _Owners(file, names={_key(found[0]): found[0]} if found else {})


def _by_number(path: ListedPath) -> list[_Owners]:
    """Return the people of files or folders whose names differ only in a number, like `UoMBolus2301.csv`."""
    found = [list(filter(None, map(_numbered, file.parts[len(path.parts) :]))) for file in path.files]
    numbers = defaultdict(set)
    for match in chain.from_iterable(found):
        numbers[match[1], match[3]].add(match[2])
    if all(len(each) == 1 for each in numbers.values()):
        return []
    owners = []
    for file, matches in zip(path.files, found, strict=True):
        # A kind of file that only one person has is still that person's.
        own = [each[2] for each in matches if len(numbers[each[1], each[3]]) > 1 or each[0] == file.name]
        owners.append(_Owners(file, names={_key(number): number for number in own[:1]}))
    return owners


def _numbered(name: str) -> re.Match[str] | None:
    found = _NUMBERED_NAME.fullmatch(name)
    return None if found and (_NUMBERED_PIECE.search(found[1]) or _COUNTED_FILE.match(name)) else found


def _picked(person: str, files: Sequence[_Owners]) -> str:
    """Return the key of the person who is meant. One whom a file's name gives can be picked by number."""
    key, names = _key(person), _names(files)
    if key in names:
        return key
    in_names = _names([each for each in files if each.column == _BY_NAME])
    numbered = _numbered(person)
    number = _key(numbered[2]) if numbered else key
    alike = [each for each in in_names if _key(re.sub(r"\D", "", each)) == number]
    if len(alike) != 1:
        raise InputError(f"`person={person}` is none of the people: {_first_few(names.values())}")
    return alike[0]


def _in_file(path: Path, options: ReadOptions) -> _Owners:
    if options.person_column != NO_COLUMN and is_xml(start_of(path)):
        start = xml_start(path)
        named = _key(start.root_id) and xml_format(start, options)
        return _Owners(path, "patient id", {_key(start.root_id): start.root_id} if named else {})
    if options.person_column == NO_COLUMN or not is_table(path) or not (found := table_format(path, options)):
        return _Owners(path)
    header = found[1]
    if options.person_column and column_key(options.person_column) in header.keys:
        return _in_column(header, header.keys.index(column_key(options.person_column)))
    taken = {column_key(name) for _, name in options.columns}
    indices = [at for at, key in enumerate(header.keys) if _PERSON_COLUMN.fullmatch(key) and key not in taken]
    columns = [each for each in (_in_column(header, at) for at in indices) if each.names]
    if not columns and (at := _id_column(header)) is not None and _repeats(header, at):
        columns = [_in_column(header, at)]
    return max(columns, key=lambda each: len(each.names), default=_Owners(path, header=header))


def _id_column(header: Header) -> int | None:
    return next((at for at, key in enumerate(header.keys) if _ID_COLUMN.fullmatch(key)), None)


def _repeats(header: Header, index: int) -> bool:
    """Return whether different rows share the values of a column, so that it does not number them."""
    rows = {tuple(cells) for _, _, cells in islice(_rows(header), _ID_SAMPLE_ROWS) if len(cells) > index}
    ids = [row[index] for row in rows if row[index].strip()]
    return len(ids) >= _ROWS_FOR_EACH_ID * len(set(ids))


def _in_column(header: Header, index: int) -> _Owners:
    owners = _Owners(header.path, header.keys[index], header=header)
    for line, text, cells in _rows(header):
        name = cells[index] if index < len(cells) else ""
        # A repeated header, a row of units and a total have no time.
        if (key := _key(name)) not in owners.names and _ANY_TIME.search(text):
            if key:
                owners.names[key] = name.strip()
            elif owners.unnamed_line is None:
                owners.unnamed_line = line
    return owners


def _rows(header: Header) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each row below the header: its line, its text and its cells."""
    text: list[str] = []

    def noted(lines: Iterator[str]) -> Iterator[str]:
        for line in lines:
            text.append(line)
            yield line

    with opened(header.path) as file:
        below = noted(islice(file, header.line, None))
        rows = csv.reader(below, delimiter=header.separator, skipinitialspace=True)
        try:
            for line, cells in enumerate(rows, header.line + 1):
                yield line, "".join(text), cells
                text.clear()
        except csv.Error as error:
            raise InputError(f"{header.path}, line {header.line + rows.line_num}: {error}") from error


def _parts(owners: _Owners, wanted: Collection[str]) -> dict[str, Path]:
    """Return a file for each wanted person who is in this one, with that person's rows alone."""
    header = owners.header
    if len(owners.names) == 1 or header is None:
        return {key: owners.path for key in owners.names if key in wanted}
    if owners.unnamed_line is not None:
        raise InputError(
            f"{owners.path}, line {owners.unnamed_line}: {owners.column} is empty, among several people"
        )
    index = header.keys.index(owners.column)
    texts: dict[str, bytearray] = {key: bytearray() for key in owners.names if key in wanted}
    lines: dict[str, list[int]] = defaultdict(list)
    for line, text, cells in _rows(header):
        if index < len(cells) and (key := _key(cells[index])) in texts:
            texts[key] += text.encode()
            lines[key].append(line)
    with opened(header.path) as file:
        top = "".join(islice(file, header.line)).encode()
    spool, parts = Spool(), {}
    for key in list(texts):
        parts[key] = spool.add(str(owners.path), [top, bytes(texts.pop(key))])
        parts[key].source_lines = np.array([*range(header.line + 1), *lines.pop(key)])
    return dict(parts)


@lru_cache(maxsize=MAX_PEOPLE)
def _key(name: str) -> str:
    """Return a person's name in one spelling, since a spreadsheet turns 007 into 7 or 7.0."""
    word = name.strip().lower()
    if number := re.fullmatch(r"0*(\d+)([.,]0+)?", word):
        return number[1]
    return "" if word in MISSING else re.sub(r"(?<=[^\W\d])[ _-](?=\d)", "", word)


def _names(files: Sequence[_Owners]) -> dict[str, str]:
    return {key: name for each in files for key, name in each.names.items()}


def _several(files: Sequence[_Owners]) -> list[_Owners]:
    """Return the files in which one column names more than one person.

    Columns of different names are not compared: one may give a person's number, and another their name.
    """
    for column in dict.fromkeys(each.column for each in files):
        sharing = [each for each in files if each.column == column and each.names]
        if len(_names(sharing)) > 1:
            return sharing
    return []


def _several_people(files: Sequence[_Owners]) -> str:
    names, first = _names(files), files[0]
    what = f"{first.path} holds" if len(files) == 1 else f"{first.path} and the files with it hold"
    where = f"the column {first.column}" if first.column else "their names"
    return (
        f"{what} {len(names):,} people, by {where}: {_first_few(names.values())}; give one person's files "
        f"or pick one with `person=` (if all are one person, give `columns=['person={NO_COLUMN}']`)"
    )


def _first_few(names: Collection[str]) -> str:
    return ", ".join(name[:40] for name in islice(names, 8)) + (" and others" if len(names) > 8 else "")


def _has_rows(owners: _Owners) -> bool:
    """Return whether there is anything to read in a file. If not, reading it gives the better refusal."""
    return any(_rows(owners.header)) if owners.header else not is_table(owners.path)


def _is_record(path: Path, options: ReadOptions) -> bool:
    return not is_table(path) or table_format(path, options) is not None
