"""Judges an exported detector on some cases, and each baseline at the same rate of false alerts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from isletguard.analyses.evaluate import scoring
from isletguard.analyses.evaluate.cases import Case, fewest_real_people
from isletguard.analyses.evaluate.forecasting import judge_forecasts
from isletguard.analyses.evaluate.judging import (
    Scored,
    attack_free_days,
    checks_per_day,
    judge,
    matching_threshold,
    trade_off,
)
from isletguard.analyses.evaluate.own_detector import score_case
from isletguard.analyses.evaluate.results import (
    CaseSource,
    DetectorResult,
    Evaluation,
    ForecastQuality,
    LeftOut,
    TradeOff,
)
from isletguard.analyses.evaluate.rule_baseline import noncompliance
from isletguard.analyses.evaluate.scoring import CalibratedErrors
from isletguard.core.plugins import Plugin
from isletguard.core.progress import WORKERS, Stage, in_threads
from isletguard.core.seeds import stream
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.metrics import Mean

if TYPE_CHECKING:
    from isletguard.analyses.evaluate.baselines import Scoring, TrainedBaselines

_MAX_LONE_DEVICES = 5
_FLAGGED = 0.5  # the threshold for plain flags


@dataclass(frozen=True)
class EvaluationConfig:
    """Holds the detector to evaluate, the cases, and what it is compared with."""

    detector: Detector
    source: CaseSource
    cases: Sequence[Case]
    half_size_cases: Sequence[Case] | None  # simulated cases have them, recorded ones do not
    baselines: "TrainedBaselines | None"
    left_out: str | None
    plugin: Plugin | None
    seed: int


class Evaluator:
    """Runs one evaluation, and shows its progress through `stage`."""

    def __init__(self, config: EvaluationConfig, stage: Stage) -> None:
        self._config, self._stage = config, stage
        self._baselines: dict[str, DetectorResult] = {}
        self._trade_offs: dict[str, list[TradeOff]] = {}
        self._false_alerts = 0
        self.own_threshold = _FLAGGED  # at which the user's detector was judged

    def evaluate(self) -> Evaluation:
        """Score and judge the detector and all baselines."""
        config, threshold = self._config, self._config.detector.manifest.threshold
        # A mistake in the user's detector should show at once, not after the long work.
        theirs = config.plugin and self._score(
            "yours", partial(score_case, config.plugin), config.cases, workers=1
        )
        ours = self._score("detector", self._exported, config.cases)
        self._false_alerts = sum(each.false_alerts(threshold) for each in ours)
        self._trade_offs["detector"] = trade_off(ours)
        if theirs:
            self._add_plugin(theirs)
        classifier_alone = self._matched(self._score("classifier", self._alone, config.cases))
        half_size = bare = None
        if config.half_size_cases:
            half_size = judge(self._score("half size", self._exported, config.half_size_cases), threshold)
            recorded = [scoring.without_device_signals(case) for case in config.cases]
            bare = judge(self._score("as records", self._exported, recorded), threshold)
        forecasts = self._add_plain_rules()
        left_out = self._add_trained_baselines(config.baselines) if config.baselines else None
        glucose = np.concatenate(
            [np.where(c.attack_free, c.watched.history.glucose_mg_dl, np.nan) for c in config.cases]
        )
        result = dict(judge(ours, threshold))
        if config.source != "simulation" and (checks := checks_per_day(ours, threshold)):
            result["checks_per_day"] = checks.value
            result["intervals"]["checks_per_day"] = checks.low, checks.high
        return Evaluation(
            **result,
            source=config.source,
            seed=config.seed,
            people=len(config.cases),
            real_people=fewest_real_people(config.cases),
            attack_free_days=attack_free_days(config.cases).sum(),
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
            classifier_alone=classifier_alone,
        )

    def _exported(self, case: Case) -> Scored:
        design, models = self._config.detector.manifest.design, self._config.detector.models()
        return scoring.detector_scores(design, models, case)

    def _alone(self, case: Case) -> Scored:
        detector = self._config.detector
        return scoring.classifier_scores(detector.manifest.design, detector.models(), case)

    def _score(
        self, name: str, scoring: Callable[[Case], Scored], cases: Sequence[Case], workers: int = WORKERS
    ) -> list[Scored]:
        with self._stage(name, len(cases)) as advance:
            return in_threads(scoring, cases, advance, workers)

    def _matched(self, scored: Sequence[Scored]) -> DetectorResult:
        """Judge scores at the lowest threshold that raises no more false alerts than the detector."""
        return judge(scored, matching_threshold(scored, self._false_alerts))

    def _add(self, name: str, scored: Sequence[Scored]) -> None:
        self._baselines[name], self._trade_offs[name] = self._matched(scored), trade_off(scored)

    def _add_plugin(self, scored: Sequence[Scored]) -> None:
        """Add the user's detector to the baselines.

        Plain flags have no threshold to move, so they are judged at their own rate of false alerts.
        """
        values = np.concatenate([part.ravel() for each in scored for part in (each.history, each.episodes)])
        if np.isin(np.nan_to_num(values), (0, 1)).all():
            self._baselines["yours"] = judge(scored, _FLAGGED)
        else:
            self.own_threshold = matching_threshold(scored, self._false_alerts)
            self._add("yours", scored)

    def _add_plain_rules(self) -> dict[int, ForecastQuality]:
        """Add the baselines that need no training, and return the quality of the run's forecasts.

        The rules read the errors of those forecasts, so both are computed together.
        """
        config = self._config
        has_forecasts = config.detector.manifest.design.has_default_estimator
        with self._stage("plain rules", 1):
            estimator = config.detector.models().estimator if has_forecasts else None
            errors = [CalibratedErrors.of(estimator, case) for case in config.cases]
            self._add("thresholds", [each.largest() for each in errors])
            # CUSUM gets the allowance that serves it best here, which can only flatter it.
            sums = ([each.cusum(allowance) for each in errors] for allowance in scoring.CUSUM_ALLOWANCES)
            self._add("cusum", max(sums, key=lambda scored: self._matched(scored).episode_recall or 0))
            self._add("behaviour_rules", [noncompliance(case) for case in config.cases])
            rng = stream(config.seed, "random alarm")
            self._add("random", [scoring.random_scores(rng, case) for case in config.cases])
            if config.source != "simulation":
                self._baselines["three_rules"] = judge(
                    [scoring.rule_flags(case) for case in config.cases], _FLAGGED
                )
            if not has_forecasts:
                return {}
            return judge_forecasts([(each.case, each.forecasts_mg_dl) for each in errors])

    def _add_trained_baselines(self, baselines: "TrainedBaselines") -> LeftOut | None:
        """Train and add the other baselines, and return the result without the attack that is left out."""
        config, lone_devices = self._config, range(min(len(baselines.devices), _MAX_LONE_DEVICES))
        trainings: list[Callable[[], Scoring]] = [baselines.pooled, baselines.paper]
        trainings += [partial(baselines.alone, device) for device in lone_devices]
        if config.left_out:
            trainings.append(partial(baselines.without, config.left_out, config.detector.models().estimator))
        with self._stage("retrain", len(trainings)) as advance:
            results = in_threads(lambda train: list(map(train(), config.cases)), trainings, advance)
        pooled, paper, *alone = results[: 2 + len(lone_devices)]
        self._add("paper", paper)
        self._add("pooled", pooled)
        thresholds = np.repeat(
            [matching_threshold(each, self._false_alerts) for each in alone], len(config.cases)
        )
        self._baselines["alone"] = judge(
            [s for each in alone for s in each], thresholds.tolist(), len(config.cases)
        )
        return LeftOut(kind=config.left_out, result=self._matched(results[-1])) if config.left_out else None
