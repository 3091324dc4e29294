"""One simulated patient under a run's exported detector, on whom sensor manipulations are played."""

from dataclasses import dataclass

import numpy as np

from isletguard.core.dosing import MEMORY_STEPS, Therapy
from isletguard.core.signals import CHANNELS, STEPS_PER_DAY, Flags, Floats, Integers, Signals
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.fl.detectors.episodes.scoring import Scorer
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.paper.features import PaperFeatures
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.fl.examples import predict_each
from isletguard.monitor.monitor import Monitor
from isletguard.simulator.loop import Loop
from isletguard.simulator.perturbation import Perturbation

WATCHED_FROM = CALIBRATION_DAYS * STEPS_PER_DAY
_LEAD_STEPS = 2 * MEMORY_STEPS  # all that the controller and the paper's detector remember


@dataclass(frozen=True)
class LoopResult:
    """A row for each manipulation, and a column for each step from its onset."""

    seen: Signals
    blood_mg_dl: Floats
    flagged: Flags


class TargetPatient:
    """The detector calibrates on the first days of the loop's row, and watches the rest."""

    def __init__(self, detector: Detector, loop: Loop, row: int) -> None:
        self._detector, self._models, self._loop, self._row = detector, detector.models(), loop, row
        self.blood_mg_dl = loop.blood_mg_dl[row]
        self._baseline, watched = loop.seen[row, :WATCHED_FROM], loop.seen[row, WATCHED_FROM:][None]
        self._paper: list[PaperFeatures] = []
        if isinstance(design := detector.manifest.design, PaperSpec):
            therapy = Therapy(loop.therapy.basal_u[row], loop.therapy.carbs_g_per_u[row])
            # `evaluate` gives this design the pump's settings and `detect` does not. Attacks must pass both.
            self._paper = [PaperFeatures(design.window, self._baseline, each) for each in (therapy, None)]
            self._paper_lead = 2 * design.window + 4  # both tiers' windows, and a bridged reading
            scores = self._paper_scores(watched, watched.steps)
        else:
            self._scorer = Scorer(self._baseline, self._models.estimator, self._models.classifier)
            self._extractor = self._scorer.extractor(self._baseline)
            scores = self._scorer.scores(self._extractor.observe(watched))
        self.flagged = np.append(np.zeros(WATCHED_FROM, bool), scores[0] > self._models.threshold)

    def play(self, onsets: Integers, changes: Floats) -> LoopResult:
        """From each onset, the sensor's signal is off by a share for each step."""
        steps = changes.shape[1]
        branches = self._loop.branch(np.full(len(onsets), self._row), onsets, _LEAD_STEPS, steps)
        for index, change in enumerate(changes):
            branches.perturb(index, steps, Perturbation(sensor_gain=1 + change))
        branches.advance()
        seen = branches.seen[:, -steps:]
        if self._paper:
            scores = self._paper_scores(branches.seen, steps)
        else:
            scores = self._scorer.scores(self._extractor.branch(onsets - WATCHED_FROM).observe(seen))
        return LoopResult(seen, branches.blood_mg_dl[:, -steps:], scores > self._models.threshold)

    def monitor_flags(self, onset: int, seen: Signals) -> Flags:
        """One manipulation's signals through the on-device monitor, a step at a time, as `detect` runs it."""
        monitor = Monitor(self._detector, self._baseline)
        signals = Signals.joined([self._loop.seen[self._row, WATCHED_FROM:onset], seen])
        steps = np.column_stack([getattr(signals, name) for name in CHANNELS]).tolist()
        verdicts = [monitor.step(**dict(zip(CHANNELS, step, strict=True))) for step in steps]
        return np.array([each.status == "suspicious" for each in verdicts[-seen.steps :]])

    def _paper_scores(self, signals: Signals, steps: int) -> Floats:
        """Of the last steps. Forecasts from well before them change nothing, and are not made."""
        models, needed = self._models, min(steps + self._paper_lead, signals.steps)
        forecast_mg_dl = np.full_like(signals.glucose_mg_dl, np.nan)
        forecast_mg_dl[:, -needed:] = self._paper[0].forecast_mg_dl(signals[:, -needed:], models.estimator)
        windows = [each.classifier_windows(each.errors(signals, forecast_mg_dl)) for each in self._paper]
        return predict_each(models.classifier, np.array(windows)[:, :, -steps:])[..., 0].max(axis=0)
