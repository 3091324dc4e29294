"""Fits the anomaly model: concave hulls around a label's clusters, for each pair of sensors (section 3.2).

A new reading seldom lies inside hundreds of tight hulls at once. So they are widened, by the margin
that lets the hulls of half of the training rows accept nearly all of the other half.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sklearn import config_context
from sklearn.cluster import DBSCAN, KMeans

from isletguard.analyses.threats.results import AnomalyKind
from isletguard.core.signals import Flags, Floats, Integers

Regions = NDArray[Any]  # of Shapely's polygons and multipolygons

# Lengths are in standard deviations of the label's own rows.
_CELL = 1 / 6  # rows this close are clustered as one, with their number as its weight
_LEAST_RADIUS = 0.4
_LEAST_MARGIN = 0.05
_LEAST_WIDTH = 0.05
_CORNER_GRID = 1 / 1024
_NEIGHBOURS, _CORE_SHARE = 4, 0.95
_MAX_MEANS, _ROWS_PER_MEAN = 4, 15
_CONCAVITY = 0.4  # Shapely's ratio: 1 is the convex hull
_SMOOTHING = 0.1  # as a share of the margin: smaller bends in an outline are dropped
_LEAST_SPREAD = 0.02  # of all rows' deviation, for a sensor that hardly varies within a label


@dataclass(frozen=True)
class Hulls:
    """Holds one label's regions. A reading is accepted if each pair of its values is in or on its region."""

    pairs: Integers  # (pair, its two sensors)
    regions: Regions  # in the sensors' own units
    margin: float

    @classmethod
    def fit(
        cls, kind: AnomalyKind, values: Floats, spread: Floats, accept: float, rng: np.random.Generator
    ) -> Self:
        """Fit hulls to a label's rows, wide enough to accept the share `accept` of new ones.

        `values` are the label's rows, and `spread` is each sensor's deviation over all labels.
        """
        pairs = np.array(list(combinations(range(values.shape[1]), 2)))
        centre, scale = values.mean(axis=0), np.maximum(values.std(axis=0), _LEAST_SPREAD * spread)
        standard = rng.permutation((values - centre) / scale)
        tight, distances, frames = [], np.zeros(len(values)), [_frame(standard[:, pair]) for pair in pairs]
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for pair, frame in zip(pairs, frames, strict=True):
                points = standard[:, pair] @ np.linalg.inv(frame)
                tight.append(_outline(kind, points))
                distances = np.maximum(distances, _held_out_distances(kind, points))
        rank = min(math.ceil(accept * (len(distances) + 1)), len(distances))
        margin = max(float(np.sort(distances)[rank - 1]), _LEAST_MARGIN)
        wide = shapely.buffer(tight, (1 + _SMOOTHING) * margin, quad_segs=2)
        regions = shapely.simplify(wide, _SMOOTHING * margin)
        for index, (pair, frame) in enumerate(zip(pairs, frames, strict=True)):
            regions[index] = _in_units(regions[index], frame * scale[pair], centre[pair])
        shapely.prepare(regions)
        return cls(pairs, regions, margin)

    def within(self, values: Floats) -> Flags:
        """Tell which pairs lie in their regions, as (..., pair) for readings (..., sensor)."""
        return shapely.intersects_xy(
            self.regions, values[..., self.pairs[:, 0]], values[..., self.pairs[:, 1]]
        )

    def accepts(self, values: Floats) -> Flags:
        """Tell for each reading whether all its pairs lie in their regions."""
        return np.asarray(self.within(values).all(axis=-1))

    @cached_property
    def extent(self) -> tuple[Floats, Floats]:
        """Return, by sensor, the least and the greatest value that an accepted reading can hold."""
        bounds, sensors = shapely.bounds(self.regions), self.pairs.max() + 1
        low, high = np.full(sensors, -np.inf), np.full(sensors, np.inf)
        np.maximum.at(low, self.pairs, bounds[:, :2])
        np.minimum.at(high, self.pairs, bounds[:, 2:])
        return low, high


def _outline(kind: AnomalyKind, points: Floats) -> shapely.Geometry:
    """Cluster the points, and return the concave hull of each cluster."""
    cells = (points / _CELL).round() @ (1, 1j)
    _, firsts, weights = np.unique(cells, return_index=True, return_counts=True)
    points = points[firsts]
    if kind == "dbscan":
        neighbours = min(_NEIGHBOURS, len(points))
        reach = np.quantile(KDTree(points).query(points, [neighbours])[0], _CORE_SHARE, method="higher")
        model = DBSCAN(max(1.001 * reach, _LEAST_RADIUS), min_samples=neighbours)
    else:
        model = KMeans(min(1 + len(points) // _ROWS_PER_MEAN, _MAX_MEANS), n_init=1, random_state=0)
    clusters = model.fit_predict(points, sample_weight=weights)
    members = [shapely.multipoints(points[clusters == each]) for each in np.unique(clusters[clusters >= 0])]
    return shapely.geometrycollections(shapely.concave_hull(members, _CONCAVITY))


def _frame(standard: Floats) -> Floats:
    """Return a pair's principal axes as rows, each one deviation long.

    In these units a narrow cloud gets a narrow margin.
    """
    variances, axes = np.linalg.eigh(np.cov(standard.T))
    return (axes * np.sqrt(np.maximum(variances, _LEAST_WIDTH**2))).T


def _held_out_distances(kind: AnomalyKind, points: Floats) -> Floats:
    """Return how far each point lies outside the hulls of the half that it is not in."""
    first, second = np.array_split(points, 2)
    halves = ((first, second), (second, first))
    return np.concatenate(
        [shapely.distance(_outline(kind, known), shapely.points(new)) for new, known in halves]
    )


def _in_units(region: shapely.Geometry, frame: Floats, centre: Floats) -> shapely.Geometry:
    """Convert a region to the sensors' units, with its corners on a binary grid.

    The grid makes the corners short exact fractions.
    """
    step = 2 ** np.floor(np.log2(np.linalg.norm(frame, axis=0) * _CORNER_GRID))
    on_grid = shapely.set_precision(shapely.transform(region, lambda corners: corners @ frame / step), 1)
    floating = shapely.set_precision(on_grid, 0)
    return shapely.transform(floating, lambda corners: (corners + (centre / step).round()) * step)
