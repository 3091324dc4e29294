"""A run's behaviour windows as rows: all that its second tier reads, one column for each step and feature."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from isletguard.analyses.classifiers.rows import LabelledRows
from isletguard.clients.storage import DeviceFolder
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.examples import Examples, Predictor

_NORMAL, _ATTACK = "normal", "attack"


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
        spans, therapy = self.home.spans(self.design), self.home.profile().therapy
        parts = [
            _rows(windows, np.where(kinds == "", _NORMAL, kinds))
            for windows, kinds in self.design.test_windows(spans, therapy, self.estimator, self._rng)
        ]
        return LabelledRows.joined(parts).sample(count, self._rng("test"))

    def _rng(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, "windows", purpose, self.home.folder.name)


def _unnamed(examples: Examples) -> LabelledRows:
    return _rows(examples.windows, np.where(examples.targets[:, 0] == 1, _ATTACK, _NORMAL))


def _rows(windows: Floats, labels: np.ndarray) -> LabelledRows:
    flat = windows.reshape(len(windows), windows.shape[1] * windows.shape[2]).astype(np.float32)
    return LabelledRows(pd.DataFrame(flat), labels.astype(object), labels != _NORMAL)
