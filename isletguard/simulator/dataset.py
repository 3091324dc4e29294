"""Exports labelled traces of many simulated patients under many attacks, split by patient."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from isletguard.core.errors import InputError
from isletguard.core.plugins import Plugin
from isletguard.core.progress import Stage
from isletguard.core.seeds import stream
from isletguard.core.signals import STEP_MIN, STEPS_PER_DAY, STEPS_PER_HOUR
from isletguard.core.values import Value
from isletguard.simulator.attack_choice import TOGETHER, attack_parts, kinds_given
from isletguard.simulator.attacks import KINDS
from isletguard.simulator.conditions import EVERYDAY, Conditions
from isletguard.simulator.controller_choice import controller_name, controller_named
from isletguard.simulator.episodes import LaunchedAttack
from isletguard.simulator.interface import check_count
from isletguard.simulator.loop import Loop, start_loop
from isletguard.simulator.patients import patient_name
from isletguard.simulator.scenarios import Scenario
from isletguard.simulator.trace import MAX_SIMULATED_DAYS, full_trace

MAX_PATIENTS, MAX_PATIENT_DAYS, MIN_DAYS = 1000, 20_000, 3
# The indices of each split's published patients. A variation goes where its published patient does.
_SPLITS = {"train": range(18), "validation": range(18, 24), "test": range(24, 30)}
_SPLIT_ORDER = ("train", "test", "validation", "train", "train")
_PUBLISHED = 30
_MAX_ATTACK_FREE_DAYS = 10
# An attack begins at any time in the first day of such a stretch, and leaves at least eight quiet hours.
_STEPS_PER_EPISODE = 36 * STEPS_PER_HOUR
_PATIENT_DAYS_TOGETHER = 1500
_EPISODE_COLUMNS = ("split", "patient", "file", "episode", "attack", "first_time", "last_time")


class DatasetManifest(Value):
    """Says how a data set was made, and which traces it has."""

    format: Literal["isletguard-dataset/1"] = "isletguard-dataset/1"
    seed: int
    days: int
    controller: str
    attacks: list[str]
    conditions: Conditions
    episodes: int
    files: dict[str, list[str]]  # by split, as paths within the data set's folder


class _PlannedTrace(NamedTuple):
    split: str
    patient: str
    episodes: list[list[Scenario]]

    @property
    def file(self) -> str:
        return f"{self.split}/{self.patient.replace('#', '-')}.csv"


def export_dataset(
    out: Path,
    *,
    patients: int = 30,
    days: int = 30,
    attacks: Sequence[object] = (),
    controller: object = None,
    seed: int = 0,
    conditions: Conditions = EVERYDAY,
    stage: Stage = lambda *_: nullcontext(lambda: None),
) -> DatasetManifest:
    """Write the data set to a new or empty folder, which is filled whole or not at all.

    Without `attacks`, it plays the kinds of the standard evaluation.
    """
    check_count("`patients=`", patients, MAX_PATIENTS)
    check_count("`days=`", days, MAX_SIMULATED_DAYS, MIN_DAYS)
    if patients * days > MAX_PATIENT_DAYS:
        raise InputError(f"a data set holds at most {MAX_PATIENT_DAYS:,} days; lower `patients=` or `days=`")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists; name a new or empty folder")
    attacks = attacks or list(KINDS)
    names = list(kinds_given(attacks))
    planned = list(_plan(patients, days, [attack_parts(each) for each in attacks], seed))
    together, episodes = _PATIENT_DAYS_TOGETHER // days, []
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=out.parent) as draft, stage("simulate", patients) as advance:
        folder = Path(draft, "dataset")
        for start in range(0, patients, together):
            group = planned[start : start + together]
            people = [each.patient for each in group]
            loop = start_loop(people, conditions, days, seed, "dataset", controller_named(controller))
            for plan, trace in zip(group, _traces(loop, group, seed), strict=True):
                (folder / plan.split).mkdir(parents=True, exist_ok=True)
                trace.to_csv(folder / plan.file, index=False)
                episodes += _episode_rows(plan, trace)
                advance()
        pd.DataFrame(episodes, columns=_EPISODE_COLUMNS).to_csv(folder / "episodes.csv", index=False)
        manifest = DatasetManifest(
            seed=seed,
            days=days,
            controller=controller_name(controller),
            attacks=names,
            conditions=conditions,
            episodes=len(episodes),
            files={split: [each.file for each in planned if each.split == split] for split in _SPLITS},
        )
        (folder / "dataset.json").write_text(manifest.model_dump_json(indent=1))
        out.mkdir(exist_ok=True)
        for each in folder.iterdir():
            each.rename(out / each.name)
    return manifest


def _plan(patients: int, days: int, attacks: list[list[str | Plugin]], seed: int) -> Iterator[_PlannedTrace]:
    """Yield each patient's split and episodes. Every split goes through all attacks before it repeats one."""
    turns = {split: _in_random_turns(attacks, stream(seed, "dataset kinds", split)) for split in _SPLITS}
    taken = dict.fromkeys(_SPLITS, 0)
    first = min(days // 3, _MAX_ATTACK_FREE_DAYS) * STEPS_PER_DAY
    starts = np.arange(first, days * STEPS_PER_DAY - _STEPS_PER_EPISODE + 1, _STEPS_PER_EPISODE)
    for _, split in zip(range(patients), cycle(_SPLIT_ORDER)):
        variation, position = divmod(taken[split], len(_SPLITS[split]))
        taken[split] += 1
        patient = patient_name(variation * _PUBLISHED + _SPLITS[split][position])
        onsets = starts + stream(seed, "dataset onsets", patient).integers(STEPS_PER_DAY, size=len(starts))
        episodes = [
            [Scenario(kind=part, onset_min=onset * STEP_MIN) for part in next(turns[split])]
            for onset in onsets.tolist()
        ]
        yield _PlannedTrace(split, patient, episodes)


def _in_random_turns(
    attacks: list[list[str | Plugin]], rng: np.random.Generator
) -> Iterator[list[str | Plugin]]:
    while True:
        yield from (attacks[index] for index in rng.permutation(len(attacks)))


def _traces(loop: Loop, planned: Sequence[_PlannedTrace], seed: int) -> Iterator[pd.DataFrame]:
    """Run the loop to its end, and yield each person's trace with the numbers of its episodes."""
    rngs = [stream(seed, "dataset attacks", each.patient) for each in planned]
    launched: list[list[list[LaunchedAttack]]] = [[[] for _ in each.episodes] for each in planned]
    timeline = [
        (row, index, scenario)
        for row, each in enumerate(planned)
        for index, scenarios in enumerate(each.episodes)
        for scenario in scenarios
    ]
    for row, index, scenario in sorted(timeline, key=lambda each: each[2].onset_min):
        launched[row][index].append(LaunchedAttack.start(loop, row, scenario, rngs[row]))
    loop.advance()
    for row, own in enumerate(launched):
        labels, numbers = np.full(loop.step, "", object), np.zeros(loop.step, int)
        for number, parts in enumerate(own, 1):
            # Attacks that are played together are one episode, under one name.
            acted = [
                (str(each.scenario.kind), steps)
                for each in parts
                if (steps := each.labelled_steps(loop)).size
            ]
            for _, steps in acted:
                labels[steps], numbers[steps] = TOGETHER.join(name for name, _ in acted), number
        yield full_trace(loop, row, labels).assign(episode=numbers)


def _episode_rows(plan: _PlannedTrace, trace: pd.DataFrame) -> list[tuple[object, ...]]:
    return [
        (
            plan.split,
            plan.patient,
            plan.file,
            number,
            rows.attack.iloc[0],
            rows.time.iloc[0],
            rows.time.iloc[-1],
        )
        for number, rows in trace[trace.episode > 0].groupby("episode")
    ]
