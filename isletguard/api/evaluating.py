"""Judges a run's detector beside its baselines."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from isletguard.analyses.evaluate.results import AttackResult, DetectorResult, Evaluation
from isletguard.api.host import PathLike, as_paths, hosted
from isletguard.display.progress import StageTimer
from isletguard.records import ReadOptions
from isletguard.records.people import find_people, of_each_person, read_people
from isletguard.run.folder import RunFolder
from isletguard.simulator.attack_choice import listed_attacks

_GUARD_FIGURES = ("averted", "averted_slow", "checks_per_day", "false_alerts_per_day")
_FIGURES = [name for name in AttackResult.model_fields if name != "intervals"]


@dataclass(frozen=True)
class EvaluatedRun:
    """An evaluation, with tables of its main figures."""

    folder: Path
    result: Evaluation = field(repr=False)
    """What `evaluate --json` prints, with its keys as attributes."""

    @property
    def detectors(self) -> pd.DataFrame:
        """A row for the run's detector, and one for each baseline."""
        rows = [
            {"detector": name, **_figures(each), "false_alerts_per_day": each.false_alerts_per_day}
            for name, each in self._by_name().items()
        ]
        return pd.DataFrame(rows).set_index("detector")

    @property
    def attacks(self) -> pd.DataFrame:
        """A row for each detector and kind of attack."""
        rows = [
            {"detector": name, "attack": kind, **_figures(figures)}
            for name, each in self._by_name().items()
            for kind, figures in each.attacks.items()
        ]
        return pd.DataFrame(rows, columns=["detector", "attack", *_FIGURES]).set_index(["detector", "attack"])

    @property
    def guards(self) -> pd.DataFrame:
        """A row for the default guard and for each that it was compared with, if a response was simulated."""
        ours = self.result.guard
        guards = {"default": ours, **ours.comparisons} if ours else {}
        rows = [each.model_dump(include=set(_GUARD_FIGURES)) for each in guards.values()]
        return pd.DataFrame(rows, pd.Index(guards, name="guard"), list(_GUARD_FIGURES))

    def _by_name(self) -> Mapping[str, DetectorResult]:
        return {"detector": self.result, **self.result.baselines}


def _figures(result: AttackResult) -> dict[str, float | None]:
    return {name: getattr(result, name) for name in _FIGURES}


def evaluate(
    run: PathLike,
    *,
    seed: int = 0,
    traces: PathLike | Iterable[PathLike] = (),
    records: PathLike | Iterable[PathLike] = (),
    detector: object = None,
    controller: object = None,
    attack: object = None,
    guard: object = True,
    leave_out: str | None = None,
    retrain: bool = True,
    estimator: object = None,
    classifier: object = None,
    patients: int | None = None,
    days: int | None = None,
    episodes: int | None = None,
    dates: str | None = None,
    unit: str | None = None,
    zone: str | None = None,
    columns: Sequence[str] | None = None,
    person: str | None = None,
    keep: bool = True,
    verbose: bool = False,
) -> EvaluatedRun:
    """Attack patients outside the run in the closed loop, and judge the detector beside its baselines.

    `attack` is one attack or a list. `guard` is likewise for sets of countermeasures to judge beside the
    default one, or False for none at all. With `keep`, the result is stored in the run and its report.
    """
    folder = RunFolder.finished(Path(run).expanduser())
    with hosted(verbose):
        from isletguard.analyses.evaluate import pipeline

        read_options = ReadOptions.parse(dates, unit, zone, columns, person)
        request = pipeline.EvaluationRequest(
            seed=seed,
            traces=of_each_person(as_paths(traces), read_options),
            records=read_people(find_people(as_paths(records), read_options), read_options),
            plugin=detector,
            leave_out=leave_out,
            retrain=retrain,
            days=days,
            episodes=episodes,
            controller=controller,
            attacks=listed_attacks(attack),
            patients=patients,
            guards=None if guard is False else [] if guard is True else listed_attacks(guard),
            models={"estimator": estimator, "classifier": classifier},
        )
        evaluation = pipeline.evaluate(folder, request, StageTimer())
        if keep:
            from isletguard.analyses.evaluate.view import analysis_of
            from isletguard.report.page import keep_analysis

            keep_analysis(folder, analysis_of(evaluation), evaluation)
    return EvaluatedRun(folder.root, evaluation)
