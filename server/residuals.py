"""Finds the part of each change that its device could not have made up from what it already knew.

A device knows the global models and its own earlier changes. A change's residual is what is left of each
weight matrix once all linear combinations of those are taken out. In a residual of training, rows move
together as the layer's inputs do, and columns as its units do, alike on every device. Noise has no pattern.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np

from isletguard.core.signals import Floats
from isletguard.fl.network import Weights

Matrices = Sequence[Floats]
"""A model's or a change's weight matrices, each as one vector."""

# With fewer updates there is no majority to stand out from.
MIN_UPDATES = 3
# How many global models, how many of a device's own changes, and how many peers are looked at.
_WINDOW = 32
_MAX_KEPT_BYTES = 2**28
# A smaller matrix shows no pattern. Of a larger one, the first rows and columns are enough.
_MIN_SIDE, _MIN_ENTRIES, _MAX_SIDE = 8, 512, 128


class TierHistory:
    """The latest global models and accepted changes of one tier. Past a limit of memory, old ones go."""

    def __init__(self, model: Weights) -> None:
        cropped = {name: _cropped(values) for name, values in sorted(model.items()) if values.ndim > 1}
        self.shapes = {
            name: values.shape
            for name, values in cropped.items()
            if min(values.shape) >= _MIN_SIDE and values.size >= _MIN_ENTRIES
        }
        """Those of the matrices that are looked at. Without any, nothing can be told from residuals."""
        entries = sum(cropped[name].size for name in self.shapes)
        self._models: deque[Matrices] = deque(maxlen=_WINDOW)
        self._changes: deque[tuple[str, Matrices]] = deque(maxlen=_MAX_KEPT_BYTES // (4 * entries + 1))

    def remember(self, model: Weights, updates: Mapping[str, Weights]) -> None:
        """Note the model that a round began with, and the updates that it accepted."""
        self._models.append(self._matrices(model))
        for name, update in updates.items():
            self._changes.append((name, [each.astype(np.float32) for each in self._change(model, update)]))

    def knows(self, name: str) -> bool:
        """Return whether an earlier change of this device is kept."""
        return bool(self._own(name, 1))

    def residuals(self, model: Weights, updates: Mapping[str, Weights], own: int = _WINDOW) -> list[Matrices]:
        """Return each update's change without the global models, and without its last `own` changes."""
        public = [
            _basis(np.vstack([models[-1], np.diff(models, axis=0)]))
            for models in zip(*self._models, self._matrices(model), strict=True)
        ]
        residuals: list[Matrices] = []
        for name, update in updates.items():
            residual = list(map(_without, public, self._change(model, update)))
            for index, earlier in enumerate(zip(*self._own(name, own), strict=True)):
                known = _basis(_without(public[index], np.array(earlier, np.float64)))
                residual[index] = _without(known, residual[index])
            residuals.append(residual)
        return residuals

    def agreements(self, residuals: Sequence[Matrices]) -> list[tuple[Floats, float]]:
        """Return, for rows and then for columns, how each residual's pattern agrees with a majority's.

        A pattern is the correlations between all pairs of rows, or of columns, and an agreement a cosine
        between patterns. With each array comes the standard deviation of the agreement of noise.
        """
        peers = np.unique(np.linspace(0, len(residuals) - 1, _WINDOW).astype(int))
        found = []
        for transposed in (False, True):
            patterns = np.array([self._pattern(each, transposed) for each in residuals], np.float32)
            cosines = np.sort(patterns @ patterns[peers].T, axis=1)
            found.append((cosines[:, -1 - len(peers) // 2], patterns.shape[1] ** -0.5))
        return found

    def _pattern(self, residual: Matrices, transposed: bool) -> Floats:
        parts = []
        for values, shape in zip(residual, self.shapes.values(), strict=True):
            rows = _units(values.reshape(shape).T if transposed else values.reshape(shape))
            # So scaled, each correlation of noise has a variance of one.
            parts.append((rows @ rows.T)[np.tri(len(rows), k=-1, dtype=bool)] * rows.shape[1] ** 0.5)
        return _units(np.concatenate(parts))

    def _own(self, name: str, most: int) -> list[Matrices]:
        return list(islice((change for owner, change in reversed(self._changes) if owner == name), most))

    def _matrices(self, weights: Weights) -> Matrices:
        return [_cropped(weights[name]).astype(np.float64).ravel() for name in self.shapes]

    def _change(self, model: Weights, update: Weights) -> Matrices:
        return list(map(np.subtract, self._matrices(update), self._matrices(model)))


def _cropped(values: Floats) -> Floats:
    return values.reshape(-1, values.shape[-1])[:_MAX_SIDE, :_MAX_SIDE]


def _units(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.finfo(float).tiny)


def _basis(vectors: Floats) -> Floats:
    """Return orthonormal rows that span these."""
    units = _units(vectors)
    variances, mixtures = np.linalg.eigh(units @ units.T)
    kept = variances > 1e-10
    return (mixtures[:, kept] / np.sqrt(variances[kept])).T @ units


def _without(basis: Floats, vectors: Floats) -> Floats:
    return vectors - vectors @ basis.T @ basis
