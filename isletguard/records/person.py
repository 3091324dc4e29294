"""Reads one person's files and merges them on the five-minute grid."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from isletguard.core.errors import InputError
from isletguard.core.signals import STEP_MIN, STEPS_PER_DAY, Floats, Integers, Signals
from isletguard.records import clocks, merging, repeats
from isletguard.records.cells import possible
from isletguard.records.coverage import Span
from isletguard.records.files import Contents, read_files
from isletguard.records.formats import nightscout
from isletguard.records.formats import trace as rows
from isletguard.records.formats.nightscout_insulin import PumpCommands
from isletguard.records.formats.trace import TraceRows
from isletguard.records.grid import Grid, reading_steps
from isletguard.records.import_report import Gaps, ImportCounts, ImportReport, SkipReason, SourceFiles, Total
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Entries, Recording
from isletguard.records.tables import Texts
from isletguard.records.times import to_index, to_text
from isletguard.records.traces import (
    LATE,
    LONG_ACTING,
    METER,
    NUMBER_LIMITS,
    OUT_OF_RANGE,
    STEP_S,
    as_known,
    lay_labels,
    side_names,
    steps_of,
)

_MAIN_COLUMNS = ("glucose_mg_dl", *LATE)
_ROWS_AT_ONCE = 10_000
_GAP_STEPS = 3  # a Libre keeps one reading in a quarter of an hour
# Two sensors on one person seldom differ by this much.
_OTHER_PERSON_MG_DL = 40
_OTHER_PERSON_SHARE = 0.3


@dataclass(frozen=True)
class Person:
    """One person's merged records, with the report of their import."""

    signals: Signals  # as a monitor could have known them
    start: pd.Timestamp  # of the first step: in UTC if the files or the options name a zone
    account: ImportReport
    columns: Mapping[str, Floats]  # the trace's, with amounts as delivered and `out_of_range` as -1 or 1
    attack: Texts | None  # by step, if a trace names attacks
    # The rows of a trace given alone, and otherwise every step. A row that was set aside has step -1.
    row_times_s: Floats
    row_steps: Integers

    def row_times(self) -> Texts:
        """Return the time of each row as ISO 8601."""
        return to_text(self.row_times_s, self.start.tz is not None)

    @property
    def steps_without_a_row(self) -> int:
        """How many five-minute steps lie between the rows."""
        return self.signals.steps - np.unique(self.row_steps[self.row_steps >= 0]).size

    def trace_lines(self) -> Iterator[str]:
        """Yield the trace as CSV text, many lines at a time.

        No cell needs quoting, and pandas would take three times as long.
        """
        times_s = self.start.timestamp() + STEP_S * np.arange(self.signals.steps)
        cells = {"time": to_text(times_s, self.start.tz is not None)}
        cells |= {name: _as_cells(values) for name, values in self.columns.items()}
        if OUT_OF_RANGE in cells:
            cells[OUT_OF_RANGE] = side_names(self.columns[OUT_OF_RANGE])
        if self.attack is not None:
            cells["attack"] = self.attack
        yield ",".join(cells) + "\n"
        for first in range(0, len(times_s), _ROWS_AT_ONCE):
            columns = (column[first : first + _ROWS_AT_ONCE].tolist() for column in cells.values())
            yield "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"


def _as_cells(values: Floats) -> Texts:
    """Format numbers as CSV cells.

    Years of data hold few distinct values, so each is written out once.
    """
    codes, distinct = pd.factorize(values)
    return np.array([*(repr(value).removesuffix(".0") for value in distinct.tolist()), ""], object)[codes]


def read_person(paths: Sequence[Path], options: ReadOptions) -> Person:
    """Read and merge one person's records. Each path is a file, or a folder of files."""
    counts = ImportCounts()
    contents = read_files(paths, options, counts)
    sources = contents.sources()
    commands = PumpCommands.joined(contents.pump_commands)
    zoned = clocks.on_one_clock(contents, options.zone or commands.zone_name(), counts)
    clocks.drop_strays(contents, zoned, counts)
    sensed = _sensor_span(contents)
    recordings = _by_format(contents, counts)
    recordings = [
        nightscout.completed(each, commands, sensed, options.zone, counts)
        if each.format == nightscout.NAME
        else each
        for each in recordings
    ]
    trace = TraceRows.joined(contents.traces) if contents.traces else None
    grid, trace_steps = _grid(recordings, trace)
    columns = merging.merge(recordings, grid, sensed, counts) if recordings else {}
    attack = None
    if trace:
        columns = _overlaid(columns, rows.lay(trace, trace_steps, grid.steps, counts))
        if trace.attack is not None:
            attack = lay_labels(trace.attack[trace_steps >= 0], trace_steps[trace_steps >= 0], grid.steps)
    columns = _tidied(columns, grid, counts)
    if trace and not recordings:
        row_times_s, row_steps = trace.time_s, trace_steps
    else:
        row_steps = np.arange(grid.steps)
        row_times_s = grid.start_s + STEP_S * row_steps
    start = to_index(np.array([grid.start_s]), zoned)[0]
    report = _report(sources, columns, grid, zoned, counts)
    return Person(as_known(columns), start, report, columns, attack, row_times_s, row_steps)


def read_attack_free(
    paths: Sequence[Path], options: ReadOptions, seen: dict[bytes, Path] | None = None
) -> Iterator[Person]:
    """Read one person from each path in turn, to train on or to count false alerts on.

    Refuses a person who is given twice, and a record that is labelled with attacks. Calls that share `seen`
    remember each other's people.
    """
    seen = {} if seen is None else seen
    for path in paths:
        person = read_person([path], options)
        if (readings := hashlib.sha256(person.signals.glucose_mg_dl.tobytes()).digest()) in seen:
            raise InputError(f"{path} has the same readings as {seen[readings]}; name each person once")
        if person.attack is not None and (person.attack != "").any():
            raise InputError(f"{path} is labelled with attacks, but a record must be free of them")
        seen[readings] = path
        yield person


def _sensor_span(contents: Contents) -> Span:
    """Return the span from the start of the first reading's step to the end of the last one's."""
    times_s = [each.time_s for each in contents.traces]
    times_s += [
        entries.start_s for each in contents.recordings for entries in (each.glucose_mg_dl, each.scans_mg_dl)
    ]
    known_s = np.concatenate([np.empty(0), *times_s])
    if np.isnan(known_s).all():
        raise InputError("the files hold no usable glucose reading; add the sensor's export")
    last_step = reading_steps(np.array([np.nanmax(known_s)]))[0]
    return np.nanmin(known_s) // STEP_S * STEP_S, (last_step + 1.0) * STEP_S


def _by_format(contents: Contents, counts: ImportCounts) -> list[Recording]:
    """Return one recording for each format, the one with the most readings first."""
    formats = sorted({each.format for each in contents.recordings})
    joined = (
        Recording.joined([each for each in contents.recordings if each.format == name]) for name in formats
    )
    recordings = [repeats.without_zone_copies(repeats.once(each, counts), counts) for each in joined]
    files = [each.glucose_mg_dl for each in contents.recordings if len(each.glucose_mg_dl)]
    if len(files) > 1 and not counts.left_out[SkipReason.ZONE_COPY]:
        _check_one_person(files)
    return sorted(recordings, key=lambda each: -len(each.glucose_mg_dl))


def _check_one_person(files: Sequence[Entries]) -> None:
    """Refuse files whose glucose differs so widely that they must be different people's."""
    files = [each[np.isfinite(each.value)] for each in files]
    by_file = [pd.Series(each.value).groupby(each.start_s // STEP_S).mean() for each in files]
    by_step = pd.concat(by_file).groupby(level=0)
    spread = (by_step.max() - by_step.min())[by_step.size() > 1]
    if len(spread) >= STEPS_PER_DAY / 2 and (spread > _OTHER_PERSON_MG_DL).mean() > _OTHER_PERSON_SHARE:
        raise InputError(
            "the files give very different glucose for the same times; "
            "give one person's files at a time, and check `zone=`"
        )


def _grid(recordings: Sequence[Recording], trace: TraceRows | None) -> tuple[Grid, Integers]:
    """Return the grid, and the step of each row of the traces.

    With no other export beside them, traces keep their own minutes.
    """
    first_s, last_s = merging.extent(recordings)
    time_s = trace.time_s if trace else np.empty(0)
    steps, timed = np.full(time_s.size, -1), ~np.isnan(time_s)
    if timed.any():
        origin_s = time_s[timed].min()
        if recordings:
            origin_s = np.ceil(origin_s / STEP_S) * STEP_S
        own_steps = steps_of(time_s[timed])
        first_s, last_s = min(first_s, origin_s), max(last_s, origin_s + STEP_S * own_steps.max())
        steps[timed] = own_steps + round((origin_s - first_s) / STEP_S)
    return Grid(first_s, round((last_s - first_s) / STEP_S) + 1), steps


def _overlaid(exports: Mapping[str, Floats], trace: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return the exports' columns, overwritten wherever the trace knows a value.

    The trace comes first because it may have been made from the same exports.
    """
    columns = {**exports, **trace}
    for name in (exports.keys() & trace.keys()) - set(LATE.values()):
        columns[name] = np.where(np.isnan(trace[name]), exports[name], trace[name])
        if name in LATE:
            columns[LATE[name]] = np.where(
                np.isnan(trace[name]), exports[LATE[name]], trace.get(LATE[name], 0)
            )
    return columns


def _tidied(columns: Mapping[str, Floats], grid: Grid, counts: ImportCounts) -> dict[str, Floats]:
    """Return the columns in a trace's order, without optional ones that say nothing.

    Limits are checked again, since possible doses can add up to an impossible one.
    """
    mg_dl, tidy = columns["glucose_mg_dl"], {}
    columns = {
        **columns,
        "glucose_mg_dl": np.where(np.isinf(mg_dl), np.nan, mg_dl),
        OUT_OF_RANGE: np.where(np.isinf(mg_dl), np.sign(mg_dl), np.nan),
    }
    for name in NUMBER_LIMITS:
        values = columns.get(name, np.full(grid.steps, np.nan))
        if name in _MAIN_COLUMNS or (values > 0 if name in LATE.values() else ~np.isnan(values)).any():
            tidy[name] = possible(values, name, counts)
    return tidy


def _report(
    sources: tuple[SourceFiles, ...],
    columns: Mapping[str, Floats],
    grid: Grid,
    zoned: bool,
    counts: ImportCounts,
) -> ImportReport:
    read, sides = ~np.isnan(columns["glucose_mg_dl"]), columns.get(OUT_OF_RANGE, np.full(grid.steps, np.nan))
    empty = np.diff(np.flatnonzero(read | ~np.isnan(sides)), prepend=-1, append=grid.steps) - 1
    gaps_min = STEP_MIN * empty[empty >= _GAP_STEPS]
    totals = []
    for name in filter(columns.__contains__, (*LATE, LONG_ACTING)):
        known = int(np.sum(~np.isnan(columns[name])))
        amount = round(float(np.nansum(columns[name])), 6) if known else None
        totals.append(Total(name, amount, grid.steps if name == LONG_ACTING else known))
    if (late_min := np.nanmax(columns.get(LATE["basal_u"], 0))) > STEP_MIN:
        counts.notes.add(f"basal is known up to {late_min:g} minutes late, and models see it no sooner")
    first, last = to_text(grid.start_s + STEP_S * np.array([0.0, grid.steps - 1]), zoned)
    return ImportReport(
        sources,
        first,
        last,
        grid.steps,
        int(read.sum()),
        Gaps(len(gaps_min), int(gaps_min.sum()), int(gaps_min.max(initial=0))),
        tuple(totals),
        {str(reason): count for reason, count in sorted(counts.left_out.items())},
        tuple(sorted(counts.notes)),
        low=int(np.sum(sides < 0)),
        high=int(np.sum(sides > 0)),
        finger_sticks=int(np.sum(~np.isnan(columns.get(METER, np.nan)))),
        not_read=tuple(sorted(counts.not_read)),
    )
