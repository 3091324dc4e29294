"""Compares finished runs: the settings in which they differ, their figures, and the spread over seeds."""

import json
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue

from isletguard.core.errors import InputError
from isletguard.core.values import Value
from isletguard.display.terminal import printable
from isletguard.report.comparison_figures import Measure, figures_of
from isletguard.run.config import stored_values
from isletguard.run.folder import RunFolder
from isletguard.run.settings import Settings
from isletguard.run.summary import Summary

MAX_COMPARED_RUNS = 5000


class ComparedRun(Value):
    """A run's differing settings, and its figures. One that it lacks, or that is withheld, is null."""

    run: str
    settings: dict[str, JsonValue]
    figures: dict[str, float | int | None]


class Spread(Value):
    """A figure over the seeds that have it. `sd` is the sample standard deviation, which needs two."""

    n: int
    mean: float
    sd: float | None
    min: float
    max: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        sd = statistics.stdev(values) if len(values) > 1 else None
        return cls(n=len(values), mean=statistics.fmean(values), sd=sd, min=min(values), max=max(values))


class SeedGroup(Value):
    """Runs that differ in nothing but their seeds."""

    settings: dict[str, JsonValue]
    runs: tuple[str, ...]
    seeds: tuple[int, ...]
    figures: dict[str, Spread]


class RunComparison(Value):
    """What `compare --json` prints. It is for anyone."""

    format: Literal["isletguard-runs/1"] = "isletguard-runs/1"
    runs: tuple[ComparedRun, ...]
    spread: tuple[SeedGroup, ...]
    unfinished: tuple[str, ...]
    """The runs that were left out, because they stopped or failed."""
    measures: tuple[Measure, ...] = Field(exclude=True)
    summaries: dict[str, Summary] = Field(exclude=True, repr=False)

    def run_rows(self) -> list[dict[str, JsonValue]]:
        """Return a flat row for each run."""
        return [{"run": each.run, **_cells(each.settings), **each.figures} for each in self.runs]

    def spread_rows(self) -> list[dict[str, JsonValue]]:
        """Return a flat row for each group of seeds, with each figure's statistics."""
        return [
            {**_cells(group.settings), "seeds": len(group.seeds)}
            | {
                f"{measure.key}.{name}": getattr(group.figures.get(measure.key), name, None)
                for measure in self.measures
                for name in Spread.model_fields
            }
            for group in self.spread
        ]


@dataclass(frozen=True)
class _OpenedRun:
    name: str
    summary: Summary
    settings: dict[str, JsonValue]
    figures: dict[Measure, float]


def compare_runs(paths: Iterable[Path]) -> RunComparison:
    """Compare the runs that the paths are, or hold as a sweep's folder does. No plug-in is loaded."""
    folders = {each.root.resolve(): each for path in paths for each in _runs_in(path)}
    if len(folders) > MAX_COMPARED_RUNS:
        raise InputError(f"a comparison has at most {MAX_COMPARED_RUNS:,} runs, not {len(folders):,}")
    named = dict(zip(_names(list(folders)), folders.values(), strict=True))
    runs = [_open(name, each) for name, each in named.items() if each.summary.is_file()]
    if not runs:
        raise InputError("there is no finished run to compare")
    keys, measures = _differing(runs), _in_order([each.figures for each in runs])
    rows = [
        ComparedRun(
            run=each.name,
            settings={key: each.settings.get(key) for key in keys},
            figures={measure.key: _figures(each).get(measure.key) for measure in measures},
        )
        for each in runs
    ]
    return RunComparison.model_construct(
        runs=tuple(rows),
        spread=tuple(_groups(rows, [each.summary.config.seed for each in runs])),
        unfinished=tuple(name for name, each in named.items() if not each.summary.is_file()),
        measures=tuple(measures),
        summaries={each.name: each.summary for each in runs},
    )


def _runs_in(path: Path) -> list[RunFolder]:
    def is_run(folder: RunFolder) -> bool:
        return folder.summary.is_file() or folder.plan.is_file()

    def by_number(child: Path) -> list[str | float]:
        parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", child.name)
        return [float(part) if index % 2 else part for index, part in enumerate(parts)]

    if not path.is_dir():
        raise InputError(f"{path} is not a folder; name runs, or a sweep's folder")
    if is_run(RunFolder(path)):
        return [RunFolder(path)]
    if not (runs := list(filter(is_run, map(RunFolder, sorted(path.iterdir(), key=by_number))))):
        raise InputError(f"{path} is not a run, and holds none")
    return runs


def _names(roots: Sequence[Path]) -> list[str]:
    """Name each run by the end of its path, with as many folders as it takes to tell all apart."""
    depth = 1
    while len({each.parts[-depth:] for each in roots}) < len(roots):
        depth += 1
    return [printable(Path(*each.parts[-depth:]).as_posix()) for each in roots]


def _open(name: str, folder: RunFolder) -> _OpenedRun:
    summary = Summary.load(folder).for_anyone()
    settings = {"data": summary.data, **stored_values(summary.config)}
    return _OpenedRun(name, summary, settings, figures_of(summary, folder))


def _figures(run: _OpenedRun) -> dict[str, float]:
    return {measure.key: value for measure, value in run.figures.items()}


def _differing(runs: Sequence[_OpenedRun]) -> list[str]:
    """Return the keys of the settings that differ, except those that only follow each run's design."""
    designs = {each.summary.config.detector.design for each in runs}
    usual = {name: stored_values(Settings.model_validate({"detector": {"design": name}})) for name in designs}

    def differs(key: str) -> bool:
        if all(each.settings.get(key) == runs[0].settings.get(key) for each in runs):
            return False
        return key == "detector.design" or any(
            each.settings.get(key) != usual[each.summary.config.detector.design].get(key) for each in runs
        )

    keys = filter(differs, dict.fromkeys(key for each in runs for key in each.settings))
    return sorted(keys, key=lambda key: key == "seed")


def _in_order(figures: Sequence[Mapping[Measure, float]]) -> list[Measure]:
    """Return each measure once, in the order of the run that has most, and the others by topic."""
    measures: dict[str, Measure] = {}
    for measure in (each for own in sorted(figures, key=len, reverse=True) for each in own):
        if measure.is_main or measure.key not in measures:
            measures[measure.key] = measure
    topics = list(dict.fromkeys(each.topic for each in measures.values()))
    return sorted(measures.values(), key=lambda each: topics.index(each.topic))


def _groups(rows: Sequence[ComparedRun], seeds: Sequence[int]) -> Iterator[SeedGroup]:
    """Group the runs by all settings but the seed. A seed that is repeated starts another group."""
    groups: dict[tuple[str, int], dict[int, ComparedRun]] = {}
    repeats: Counter[tuple[str, int]] = Counter()
    for row, seed in zip(rows, seeds, strict=True):
        settings = json.dumps({key: value for key, value in row.settings.items() if key != "seed"})
        repeats[settings, seed] += 1
        groups.setdefault((settings, repeats[settings, seed]), {})[seed] = row
    for (settings, _), members in groups.items():
        known = {
            key: [value for each in members.values() if (value := each.figures[key]) is not None]
            for key in rows[0].figures
        }
        yield SeedGroup(
            settings=json.loads(settings),
            runs=tuple(each.run for each in members.values()),
            seeds=tuple(members),
            figures={key: Spread.of(values) for key, values in known.items() if values},
        )


def _cells(settings: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Return the settings with lists as JSON text, so that each fits a cell."""
    return {key: json.dumps(each) if isinstance(each, list) else each for key, each in settings.items()}
