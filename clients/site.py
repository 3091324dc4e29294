"""Presents the many patients of a site, such as a hospital, as the dataset of one device.

Each patient has a dataset of their own, with its calibrations and spans, so no window crosses two people.
Only a few are open at a time. What they give is kept on disk, so neither the memory nor the time of a round
grows with their number, even if each message comes to a new process.
"""

import hashlib
import io
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np

from isletguard.core.arrays import NPY_LOCK
from isletguard.core.files import write_atomic
from isletguard.core.progress import in_threads
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats
from isletguard.fl.detectors.dataset import LocalDataset, Models, draw
from isletguard.fl.examples import Examples, Predictor
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier

Result = TypeVar("Result")

# A tier's stock of examples, which the patients fill in equal shares.
_TRAINING_EXAMPLES, _VALIDATION_EXAMPLES = 98_304, 8192
_ROUND_EXAMPLES = 8192
_PROBE_WINDOWS = 64


@dataclass(frozen=True)
class SiteDataset:
    """Implements `LocalDataset` for several patients, each of whom counts the same in training."""

    patients: Mapping[str, Callable[[], LocalDataset]]
    """Opens each patient's dataset, by the name of their folder."""
    cache: Path
    design: str
    """The design's settings, as text. Examples that were made for others are not reused."""
    seed: int
    stock: int = _TRAINING_EXAMPLES

    def split(self, count: int) -> list["SiteDataset"]:
        """Deal the patients out to `count` sites, none of which reads another's data."""
        patients, stock = list(self.patients.items()), max(self.stock // count, 2 * _ROUND_EXAMPLES)
        return [
            replace(self, patients=dict(patients[index::count]), cache=self.cache / str(index), stock=stock)
            for index in range(count)
        ]

    def clear_cache(self) -> None:
        """Delete the stocks of examples, once training is over."""
        shutil.rmtree(self.cache, ignore_errors=True)

    def size(self, tier: Tier) -> int:
        return _ROUND_EXAMPLES

    def training(self, estimator: Predictor | None, rng: np.random.Generator) -> Examples:
        def share(dataset: LocalDataset, own_rng: np.random.Generator) -> Examples:
            return draw(dataset, estimator, self.stock // len(self.patients), own_rng)

        stock = self._stock("training", estimator, share)
        return stock[rng.choice(len(stock), _ROUND_EXAMPLES, replace=False)]

    def validation(self, estimator: Predictor | None) -> Examples:
        def share(dataset: LocalDataset, own_rng: np.random.Generator) -> Examples:
            examples = dataset.validation(estimator)
            return examples[own_rng.permutation(len(examples))[: _VALIDATION_EXAMPLES // len(self.patients)]]

        return self._stock("validation", estimator, share)

    def sweep(self, estimator: Predictor, classifier: Predictor) -> Floats:
        return np.sum(self._of_each(lambda _, dataset: dataset.sweep(estimator, classifier)), axis=0)

    def test(self, trained: Models, exported: Models) -> Scores:
        self.clear_cache()
        # An exported model serves one thread at a time.
        return sum((open_().test(trained, exported) for open_ in self.patients.values()), Scores())

    def _of_each(self, work: Callable[[str, LocalDataset], Result]) -> list[Result]:
        return in_threads(lambda name: work(name, self.patients[name]()), self.patients, lambda: None)

    def _stock(
        self,
        purpose: str,
        estimator: Predictor | None,
        share: Callable[[LocalDataset, np.random.Generator], Examples],
    ) -> Examples:
        """Return all patients' shares of examples, which are made once and then mapped from a file."""
        kind = f"{Tier.CLASSIFIER if estimator else Tier.ESTIMATOR}-{purpose}"
        path = self.cache / f"{kind}-{self._key(estimator)}.npy"
        if not path.exists():
            for outdated in self.cache.glob(f"{kind}-*"):
                outdated.unlink()
            rng_for = partial(stream, self.seed, kind)
            _save(path, self._of_each(lambda name, dataset: share(dataset, rng_for(name))))
        with NPY_LOCK:
            rows = np.load(path, mmap_mode="r")
        return Examples(rows["window"], rows["targets"])

    def _key(self, estimator: Predictor | None) -> str:
        """Hash all that the examples depend on. An estimator is known by its forecasts."""
        key = hashlib.sha256(repr((self.design, self.seed, list(self.patients))).encode())
        if estimator:
            key.update(estimator(self.validation(None).windows[:_PROBE_WINDOWS]).tobytes())
        return key.hexdigest()[:32]


def _save(path: Path, parts: list[Examples]) -> None:
    """Write examples as one NumPy array with a row for each, without joining them in memory."""
    first = parts[0]
    row = np.dtype([("window", "f4", first.windows.shape[1:]), ("targets", "f4", first.targets.shape[1:])])
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": row.descr, "fortran_order": False, "shape": (sum(map(len, parts)),)}
    )
    rows = (np.rec.fromarrays([each.windows, each.targets], dtype=row).tobytes() for each in parts)
    write_atomic(path, chain([header.getvalue()], rows))
