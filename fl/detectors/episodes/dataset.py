"""Builds one device's examples and scores for the default detector."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from isletguard.core.seeds import stream
from isletguard.core.signals import STEPS_PER_DAY, Flags, Floats
from isletguard.fl import baselines
from isletguard.fl.detectors.alerts import alert_steps, first_alerts
from isletguard.fl.detectors.dataset import THRESHOLDS, Models, Spans, lowest_within
from isletguard.fl.detectors.episodes import forecast
from isletguard.fl.detectors.episodes.attack_episodes import LabelledHistory
from isletguard.fl.detectors.episodes.blocks import LEAD_STEPS, MIXED, HistoryBlock, blocks
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import FeatureExtractor, Observation, bare
from isletguard.fl.detectors.episodes.injection import INJECTIONS
from isletguard.fl.detectors.episodes.patient_stats import PatientStats
from isletguard.fl.detectors.episodes.sampler import WindowSampler
from isletguard.fl.detectors.episodes.scoring import PersonalScorer, Scorer
from isletguard.fl.detectors.episodes.trigger import stored_trigger
from isletguard.fl.examples import Examples, Predictor
from isletguard.fl.metrics import Confusion, Mean, Scores
from isletguard.fl.network import Tier
from isletguard.fl.windows import later

if TYPE_CHECKING:
    from isletguard.fl.detectors.episodes.spec import EpisodeSpec

# Examples drawn in a round, for each day of training history.
_PER_SIMULATED_DAY = {Tier.ESTIMATOR: 50, Tier.CLASSIFIER: 80}
_PER_RECORDED_DAY = {Tier.ESTIMATOR: 200, Tier.CLASSIFIER: 120}
# A history of a few days is drawn from more often, or a round would be two or three steps of the optimiser.
_FEWEST_DRAWN = 1024
_STEPS_PER_VALIDATION_EXAMPLE, _MAX_VALIDATION_EXAMPLES = 4, 3000
_HALF_HOUR = 6
_WANTED_TRAINING_DAYS, _MAX_PASSES = 100, 4
_INJECTIONS_PER_RECORDED_DAY, _INJECTIONS_PER_SIMULATED_DAY = 12, 2


class EpisodeDataset:
    """Implements `LocalDataset` for the default design.

    `injections` names the attacks that are written into its recorded readings.
    """

    def __init__(
        self,
        design: "EpisodeSpec",
        spans: Spans[LabelledHistory],
        seed: int,
        injections: Sequence[str] = (*INJECTIONS,),
    ) -> None:
        self._injections = injections
        self._design = design
        self._spans = spans
        self._seed = seed
        self._estimator: Predictor | None = None
        self._sampler: WindowSampler | None = None
        self._validation: Examples | None = None
        self._days = (spans.training.history.steps - LEAD_STEPS) / STEPS_PER_DAY
        self._is_recorded = _is_recorded(spans)
        # A real record is short, so it is gone through several times.
        self._passes = (
            min(math.ceil(_WANTED_TRAINING_DAYS / self._days), _MAX_PASSES) if self._is_recorded else 1
        )

    def size(self, tier: Tier) -> int:
        return math.ceil((_PER_RECORDED_DAY if self._is_recorded else _PER_SIMULATED_DAY)[tier] * self._days)

    def training(self, estimator: Predictor | None, rng: np.random.Generator) -> Examples:
        if estimator is None:
            return _sample(self._estimator_training, max(self.size(Tier.ESTIMATOR), _FEWEST_DRAWN), rng)
        self._use_estimator(estimator)
        if self._sampler is None:
            attacked = self._attacked(blocks(self._spans.training, MIXED, self._passes), "training")
            self._sampler = WindowSampler(attacked, estimator)
        return self._sampler.draw(max(self.size(Tier.CLASSIFIER), _FEWEST_DRAWN), rng)

    def validation(self, estimator: Predictor | None) -> Examples:
        self._use_estimator(estimator)
        if self._validation is None:
            span, rng = self._spans.validation, stream(self._seed, "validation")
            count = min(
                math.ceil((span.history.steps - LEAD_STEPS) / _STEPS_PER_VALIDATION_EXAMPLE),
                _MAX_VALIDATION_EXAMPLES,
            )
            if estimator is None:
                self._validation = _sample(_estimator_examples(span), count, rng)
            else:
                self._validation = WindowSampler(self._attacked(blocks(span), "validation"), estimator).draw(
                    count, rng
                )
        return self._validation

    def sweep(self, estimator: Predictor, classifier: Predictor) -> Floats:
        """Count the steps watched, and the false alerts and the doubts about the sensor at each threshold.

        The alerts have two rows: with all signals, and without command, reservoir and timing.
        """
        self._use_estimator(None)  # training is over
        return self._count_alerts(
            estimator,
            classifier,
            lambda scorer, seen: [
                scorer.scores(seen),
                scorer.scores(seen, bare(seen.windows())),
                stored_trigger().judge(seen),
            ],
        )

    def test(self, trained: Models, exported: Models) -> Scores:
        # The baseline's limit on the largest error is set for the same budget, on the same validation days.
        steps, plain = self._count_alerts(
            trained.estimator, trained.classifier, lambda _, seen: [seen.largest_error()]
        )
        limit = THRESHOLDS[lowest_within(plain, steps, self._design.aimed_alerts_per_day)]
        return sum(
            (
                self._test(block, trained, exported, limit)
                for block in self._attacked(blocks(self._spans.test), "test")
            ),
            Scores(),
        )

    @cached_property
    def _estimator_training(self) -> Examples:
        return _estimator_examples(self._spans.training)

    def _use_estimator(self, estimator: Predictor | None) -> None:
        """Drop the cached examples if they were made for another tier, or with another estimator."""
        if estimator is not self._estimator:
            vars(self).pop("_estimator_training", None)
            self._estimator, self._sampler, self._validation = estimator, None, None

    def _attacked(self, blocks: Iterator[HistoryBlock], purpose: str) -> Iterator[HistoryBlock]:
        """Add injected attacks to the blocks.

        A simulated device gets them for training only. It is validated and tested on its loop's attacks
        alone.
        """
        if purpose != "training" and not self._is_recorded:
            return blocks
        per_day = _INJECTIONS_PER_RECORDED_DAY if self._is_recorded else _INJECTIONS_PER_SIMULATED_DAY
        rng = stream(self._seed, "injections", purpose)
        kinds = self._injections
        if self._is_recorded and purpose != "test":
            kinds = [name for name in kinds for _ in range(INJECTIONS[name].record_weight)]
        return (block.with_injections(kinds, per_day, rng) for block in blocks)

    def _count_alerts(
        self,
        estimator: Predictor,
        classifier: Predictor,
        judge: Callable[[Scorer, Observation], list[Floats]],
    ) -> Floats:
        """Count the validation steps watched, and the alerts by threshold for each row that `judge` gives."""
        counts = []
        for block in blocks(self._spans.validation):
            scorer = Scorer(block.calibration, estimator, classifier)
            seen, kept = (
                scorer.extractor().observe(block.watched.history[None]),
                slice(block.lead_steps, None),
            )
            alerts = [
                [len(alert_steps(scores[0, kept] > at)) for at in THRESHOLDS]
                for scores in judge(scorer, seen)
            ]
            counts.append([[seen.ready[0, kept].sum()] * len(THRESHOLDS), *alerts])
        return np.sum(counts, axis=0)

    def _test(self, block: HistoryBlock, trained: Models, exported: Models, limit: float) -> Scores:
        history, kept = block.watched.history, slice(block.lead_steps, None)
        linear = partial(baselines.linear_forecast_mg_dl, self._spans.training.history, history)
        forecasts = {"last_value": (history.glucose_mg_dl,) * 2, "linear": (linear(1), linear(_HALF_HOUR))}
        flagged = {}
        for name, models in (("float", trained), ("exported", exported)):
            scorer = PersonalScorer(block.calibration, models, self._design.aimed_alerts_per_day)
            observations = block.watched.observe(scorer.extractor())
            alone = [Scorer.scores(scorer, each) for each in observations]
            flagged[name] = [
                each > models.threshold for each in map(scorer.personal_scores, observations, alone)
            ]
            forecasts[name] = tuple(observations[0].forecasts_mg_dl[0].T)
        flagged["classifier"] = [each > exported.threshold for each in alone]
        flagged["threshold"] = [each.largest_error() > limit for each in observations]
        watched = observations[0].ready[0] & (np.arange(history.steps) >= block.lead_steps)

        def squared_errors(index: int, ahead: int) -> dict[str, Mean]:
            truth = later(history.glucose_mg_dl, ahead)
            return {name: Mean.of((pair[index] - truth)[kept] ** 2) for name, pair in forecasts.items()}

        attack_episodes = block.watched.attack_episodes
        scores = Scores(
            squared_errors=squared_errors(0, 1),
            squared_errors_30_min=squared_errors(1, _HALF_HOUR),
            by_attack={
                kind: _confusion(flagged["exported"][1][attack_episodes.kinds == kind], True)
                for kind in dict.fromkeys(attack_episodes.kinds.tolist())
            },
        )
        for name, ((quiet,), attacked) in flagged.items():
            confusion = _confusion(quiet[watched], False) + _confusion(attacked, True)
            scores += Scores(
                confusions={} if name == "classifier" else {name: confusion},
                episodes_caught={
                    name: Mean.of(1.0 * (first_alerts(quiet, attack_episodes.onsets, attacked) >= 0))
                },
                false_alerts={name: Mean(total=watched[alert_steps(quiet)].sum(), count=int(watched.sum()))},
            )
        return scores


def labelled_test_windows(
    spans: Spans[LabelledHistory], estimator: Predictor, rng: np.random.Generator
) -> Iterator[tuple[Floats, np.ndarray]]:
    """Yield the classifier's window at every watched step of the test span, with its kind of attack or ""."""
    for block in blocks(spans.test):
        if _is_recorded(spans):
            block = block.with_injections(list(INJECTIONS), _INJECTIONS_PER_RECORDED_DAY, rng)
        extractor = FeatureExtractor(Calibration.fit(block.calibration, estimator), estimator)
        quiet, attacked = block.watched.observe(extractor)
        watched = quiet.ready & (np.arange(quiet.ready.shape[1]) >= block.lead_steps)
        yield quiet.windows()[watched], np.full(watched.sum(), "")
        kinds = np.broadcast_to(block.watched.attack_episodes.kinds[:, None], attacked.ready.shape)
        yield attacked.windows()[attacked.ready], kinds[attacked.ready]


def _is_recorded(spans: Spans[LabelledHistory]) -> bool:
    """Tell a real record from a simulated history: it has no loop in which attacks could be played out."""
    return not len(spans.training.attack_episodes)


def _estimator_examples(span: LabelledHistory) -> Examples:
    """Return the first tier's examples from all blocks of a span."""
    return Examples.joined(
        [
            forecast.estimator_examples(PatientStats.of(block.calibration), block.watched.history)[
                block.lead_steps :
            ]
            for block in blocks(span, MIXED)
        ]
    )


def _sample(examples: Examples, count: int, rng: np.random.Generator) -> Examples:
    return examples[rng.choice(len(examples), count)]


def _confusion(flagged: Flags, malicious: bool) -> Confusion:
    """Count the flags on steps that are all malicious, or all benign."""
    return Confusion.of(np.full(flagged.size, malicious), flagged.ravel())
