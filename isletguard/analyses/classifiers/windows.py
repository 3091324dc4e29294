"""A run's behaviour windows as rows: all that its second tier reads, one column for each step and feature."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from isletguard.analyses.classifiers.rows import LabelledRows
from isletguard.clients.storage import DeviceFolder
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats
from isletguard.fl.detectors.dataset import Spans
from isletguard.fl.detectors.episodes.blocks import blocks
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import FeatureExtractor
from isletguard.fl.detectors.episodes.injection import INJECTIONS
from isletguard.fl.detectors.paper.dataset import PaperDataset
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.examples import Examples, Predictor

_NORMAL, _ATTACK = "normal", "attack"
_INJECTIONS_PER_DAY = 12


@dataclass(frozen=True)
class Windows:
    """One device's. Its spans were cut by time, so no test window shares a step with a training window."""

    home: DeviceFolder
    design: DetectorSpec
    estimator: Predictor
    seed: int

    def training(self, count: int) -> LabelledRows:
        """Drawn as the device drew them for the run's classifier, round after round."""
        dataset, rng = self.home.dataset(self.design, self.seed), self._rng("training")
        rounds: list[Examples] = []
        while sum(map(len, rounds)) < count:
            rounds.append(dataset.training(self.estimator, rng))
        return _unnamed(Examples.joined(rounds)).sample(count, rng)

    def test(self, count: int) -> LabelledRows:
        """Drawn evenly from every watched step of the test span, the faint first ones of an attack too."""
        if not isinstance(self.design, PaperSpec):
            return LabelledRows.joined(list(self._episodes())).sample(count, self._rng("test"))
        profile = self.home.profile()
        spans = profile.cut(self.home.signals())
        # A study shows the windows of its validation span, so the test span takes that place.
        spans = Spans(spans.training, spans.test, spans.test)
        dataset = PaperDataset(
            self.design, spans, profile.therapy, int(self._rng("tampering").integers(2**63))
        )
        return _unnamed(dataset.validation(self.estimator)).sample(count, self._rng("test"))

    def _episodes(self) -> Iterator[LabelledRows]:
        profile, rng = self.home.profile(), self._rng("injections")
        for block in blocks(profile.cut(self.home.labelled_history()).test):
            if profile.patient is None:
                block = block.with_injections(list(INJECTIONS), _INJECTIONS_PER_DAY, rng)
            extractor = FeatureExtractor(Calibration.fit(block.calibration, self.estimator), self.estimator)
            quiet, attacked = block.watched.observe(extractor)
            watched = quiet.ready & (np.arange(quiet.ready.shape[1]) >= block.lead_steps)
            yield _rows(quiet.windows()[watched], np.full(watched.sum(), _NORMAL))
            kinds = np.broadcast_to(block.watched.attack_episodes.kinds[:, None], attacked.ready.shape)
            yield _rows(attacked.windows()[attacked.ready], kinds[attacked.ready])

    def _rng(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, "windows", purpose, self.home.folder.name)


def _unnamed(examples: Examples) -> LabelledRows:
    return _rows(examples.windows, np.where(examples.targets[:, 0] == 1, _ATTACK, _NORMAL))


def _rows(windows: Floats, labels: np.ndarray) -> LabelledRows:
    flat = windows.reshape(len(windows), windows.shape[1] * windows.shape[2]).astype(np.float32)
    return LabelledRows(pd.DataFrame(flat), labels.astype(object), labels != _NORMAL)
