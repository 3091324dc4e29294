"""Writes the exact formula that a point lies in or on a region of polygons.

Haque et al. count the edges that a ray crosses (eq. 9 to 12). The same set is written here as the region's
convex hull less some triangles. That gives plain clauses, of which those out of the point's reach fall away.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Self

import shapely

from isletguard.analyses.threats.formulas import SmtScript, Term, all_of, any_of, number

Corner = tuple[float, float]


@dataclass(frozen=True)
class _Side:
    """Holds the half-plane to the left of a line."""

    weights: tuple[Fraction, Fraction]
    offset: Fraction
    with_line: bool

    @classmethod
    def left_of(cls, start: Corner, end: Corner, with_line: bool) -> Self:
        x0, y0, x1, y1 = map(Fraction, (*start, *end))
        return cls((y0 - y1, x1 - x0), x0 * y1 - x1 * y0, with_line)


@dataclass(frozen=True)
class Outline:
    """Describes a region as its convex hull less some triangles."""

    rim: list[_Side]
    # For each triangle that is cut out: the ways past it, and the corners that those would leave out.
    gaps: list[tuple[list[_Side], list[Corner]]]

    @classmethod
    def of(cls, region: shapely.Geometry) -> Self:
        """Cut the region's convex hull into the region and the triangles outside it."""
        hull = region.convex_hull
        rim = [_Side.left_of(start, end, True) for start, end in pairwise(_ring(hull, clockwise=False))]
        gaps = []
        for triangle in shapely.get_parts(shapely.constrained_delaunay_triangles(hull - region)):
            edges = list(pairwise(_ring(triangle, clockwise=True)))
            shared = shapely.covers(region, shapely.linestrings(edges)).tolist()
            sides = [_Side.left_of(*edge, with_line) for edge, with_line in zip(edges, shared, strict=True)]
            gaps.append((sides, [edges[at][0] for at in range(3) if not (shared[at] or shared[at - 1])]))
        return cls(rim, gaps)

    def holds(self, script: SmtScript, x: Term, y: Term) -> str:
        """Return the formula that the point (x, y) lies in or on the region."""

        def on(side: _Side) -> str:
            return script.positive(side.weights, (x, y), side.offset, or_zero=side.with_line)

        def clause(sides: list[_Side], corners: list[Corner]) -> str:
            at_corners = [
                f"(and (= {x.text} {number(at_x)}) (= {y.text} {number(at_y)}))"
                for at_x, at_y in corners
                if x.low <= at_x <= x.high and y.low <= at_y <= y.high
            ]
            return any_of([any_of(map(on, sides)), *at_corners])

        return all_of([all_of(map(on, self.rim)), all_of(clause(*gap) for gap in self.gaps)])


def _ring(polygon: shapely.Polygon, clockwise: bool) -> list[Corner]:
    corners = list(polygon.exterior.coords)
    return corners[::-1] if polygon.exterior.is_ccw == clockwise else corners
