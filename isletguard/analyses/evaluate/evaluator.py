"""Judges an exported detector on some cases, and each baseline at the same rate of false alerts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from isletguard.analyses.evaluate import scoring as detectors
from isletguard.analyses.evaluate.cases import Case
from isletguard.analyses.evaluate.forecasting import judge_forecasts
from isletguard.analyses.evaluate.judging import (
    Scored,
    attack_free_days,
    judge,
    matching_threshold,
    trade_off,
)
from isletguard.analyses.evaluate.plugin import Plugin
from isletguard.analyses.evaluate.results import Evaluation, Forecast, LeftOut, Result, Source, TradeOff
from isletguard.analyses.evaluate.rule_baseline import noncompliance
from isletguard.analyses.evaluate.scoring import Errors
from isletguard.core.progress import WORKERS, Stage, in_threads
from isletguard.core.seeds import stream
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.paper.spec import PaperDesign
from isletguard.fl.metrics import Mean

if TYPE_CHECKING:
    from isletguard.analyses.evaluate.baselines import Rivals, Scoring

_MOST_LONE_DEVICES = 5


@dataclass(frozen=True)
class Brief:
    detector: Detector
    source: Source
    cases: Sequence[Case]
    half_size_cases: Sequence[Case] | None  # simulated cases have them, recorded ones do not
    rivals: "Rivals | None"
    left_out: str | None
    plugin: Plugin | None
    seed: int


class Evaluator:
    def __init__(self, brief: Brief, stage: Stage) -> None:
        self._brief, self._stage = brief, stage
        self._baselines: dict[str, Result] = {}
        self._trade_offs: dict[str, list[TradeOff]] = {}
        self._false_alerts = 0

    def evaluate(self) -> Evaluation:
        brief, threshold = self._brief, self._brief.detector.manifest.threshold
        # A mistake in the user's detector should show at once, not after the long work.
        theirs = brief.plugin and self._score("yours", brief.plugin.scores, brief.cases, workers=1)
        ours = self._score("detector", self._exported, brief.cases)
        self._false_alerts = sum(each.false_alerts(threshold) for each in ours)
        self._trade_offs["detector"] = trade_off(ours)
        if theirs:
            self._add_plugin(theirs)
        half_size = bare = None
        if brief.half_size_cases:
            half_size = judge(self._score("half size", self._exported, brief.half_size_cases), threshold)
            recorded = [detectors.without_device_signals(case) for case in brief.cases]
            bare = judge(self._score("as records", self._exported, recorded), threshold)
        forecasts = self._add_plain_rules()
        left_out = self._add_rivals(brief.rivals) if brief.rivals else None
        glucose = np.concatenate(
            [np.where(c.attack_free, c.watched.history.glucose_mg_dl, np.nan) for c in brief.cases]
        )
        return Evaluation(
            **dict(judge(ours, threshold)),
            source=brief.source,
            seed=brief.seed,
            people=len(brief.cases),
            attack_free_days=attack_free_days(brief.cases).sum(),
            time_in_range=Mean.of(
                np.where(np.isnan(glucose), np.nan, (glucose >= 70) & (glucose <= 180))
            ).value,
            last_value_rmse_mg_dl=Mean.of(np.diff(glucose) ** 2).root,
            baselines=self._baselines,
            forecasts=forecasts,
            trade_offs=self._trade_offs,
            half_size=half_size,
            without_device_signals=bare,
            left_out=left_out,
        )

    def _exported(self, case: Case) -> Scored:
        design, models = self._brief.detector.manifest.design, self._brief.detector.models()
        if isinstance(design, PaperDesign):
            return detectors.paper_scores(design, models.estimator, models.classifier, case)
        return detectors.episode_scores(models.estimator, models.classifier, case)

    def _score(
        self, name: str, scoring: Callable[[Case], Scored], cases: Sequence[Case], workers: int = WORKERS
    ) -> list[Scored]:
        with self._stage(name, len(cases)) as advance:
            return in_threads(scoring, cases, advance, workers)

    def _matched(self, scored: Sequence[Scored]) -> Result:
        return judge(scored, matching_threshold(scored, self._false_alerts))

    def _add(self, name: str, scored: Sequence[Scored]) -> None:
        self._baselines[name], self._trade_offs[name] = self._matched(scored), trade_off(scored)

    def _add_plugin(self, scored: Sequence[Scored]) -> None:
        """Plain flags have no threshold to move, so they are judged at their own rate of false alerts."""
        values = np.concatenate([part.ravel() for each in scored for part in (each.history, each.episodes)])
        if np.isin(np.nan_to_num(values), (0, 1)).all():
            self._baselines["yours"] = judge(scored, 0.5)
        else:
            self._add("yours", scored)

    def _add_plain_rules(self) -> dict[int, Forecast]:
        """They read the run's own errors, so its forecasts are judged on the way."""
        brief = self._brief
        is_paper = isinstance(brief.detector.manifest.design, PaperDesign)
        with self._stage("plain rules", 1):
            estimator = None if is_paper else brief.detector.models().estimator
            errors = [Errors.of(estimator, case) for case in brief.cases]
            self._add("thresholds", [each.largest() for each in errors])
            # CUSUM gets the allowance that serves it best here, which can only flatter it.
            sums = ([each.cusum(allowance) for each in errors] for allowance in detectors.CUSUM_ALLOWANCES)
            self._add("cusum", max(sums, key=lambda scored: self._matched(scored).episode_recall or 0))
            self._add("behaviour_rules", [noncompliance(case) for case in brief.cases])
            rng = stream(brief.seed, "random alarm")
            self._add("random", [detectors.random_scores(rng, case) for case in brief.cases])
            if brief.source != "simulation":
                self._baselines["three_rules"] = judge(
                    [detectors.rule_flags(case) for case in brief.cases], 0.5
                )
            return {} if is_paper else judge_forecasts([(each.case, each.forecasts_mg_dl) for each in errors])

    def _add_rivals(self, rivals: "Rivals") -> LeftOut | None:
        brief, lone_devices = self._brief, range(min(len(rivals.devices), _MOST_LONE_DEVICES))
        trainings: list[Callable[[], Scoring]] = [rivals.pooled, rivals.paper]
        trainings += [partial(rivals.alone, device) for device in lone_devices]
        if brief.left_out:
            trainings.append(partial(rivals.without, brief.left_out, brief.detector.models().estimator))
        with self._stage("retrain", len(trainings)) as advance:
            results = in_threads(lambda train: list(map(train(), brief.cases)), trainings, advance)
        pooled, paper, *alone = results[: 2 + len(lone_devices)]
        self._add("paper", paper)
        self._add("pooled", pooled)
        thresholds = np.repeat(
            [matching_threshold(each, self._false_alerts) for each in alone], len(brief.cases)
        )
        self._baselines["alone"] = judge(
            [s for each in alone for s in each], thresholds.tolist(), len(brief.cases)
        )
        return LeftOut(kind=brief.left_out, result=self._matched(results[-1])) if brief.left_out else None
