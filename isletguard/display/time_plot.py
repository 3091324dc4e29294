"""Lays out plots over time as SVG paths, without a plotting library and in a size that does not grow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isletguard.core.signals import Flags, Floats, Integers

WIDTH = 840


@dataclass(frozen=True)
class Curve:
    """One series of a panel. Its name is its label, and its style a class of the template."""

    name: str
    style: str
    path: str


@dataclass(frozen=True)
class TimePanel:
    """Series that share a vertical axis. Positions are in pixels from the top left."""

    title: str
    height: int
    ticks: Sequence[tuple[float, str]]
    curves: Sequence[Curve]


@dataclass(frozen=True)
class TimeAxis:
    """Places evenly spaced steps across the plot. Where steps outnumber pixels, they share a column."""

    steps: int

    def x(self, steps: Integers) -> Floats:
        """Return the position of each step."""
        return np.round((steps + 0.5) * WIDTH / self.steps, 0 if self.steps > WIDTH else 1)

    def bands(self, flagged: Flags) -> list[tuple[float, float]]:
        """Return the left edge and the width of each run of flagged steps, at least a pixel wide."""
        columns = min(self.steps, WIDTH)
        filled = np.bincount(np.flatnonzero(flagged) * columns // self.steps, minlength=columns) > 0
        edges = np.flatnonzero(np.diff(filled, prepend=False, append=False)) * WIDTH / columns
        return [(round(left, 1), round(right - left, 1)) for left, right in edges.reshape(-1, 2).tolist()]

    def panel(
        self,
        title: str,
        height: int,
        ticks: Sequence[float],
        series: Sequence[tuple[str, str, Floats]],
        bridged_steps: int = 1,
    ) -> TimePanel:
        """Lay out each name, style and values, on an axis that covers them and the ticks.

        A line is broken where known values lie more than `bridged_steps` apart.
        """
        series = [each for each in series if np.isfinite(each[2]).any()]
        known = np.concatenate([ticks, *(values[np.isfinite(values)] for *_, values in series)])
        low, high = known.min(), known.max()

        def y(values: Floats) -> Floats:
            return np.round((high - values) / (high - low or 1) * height, 1)

        marks: list[tuple[float, str]] = []
        for tick in (*ticks, high, low):
            position = float(y(np.array(tick)))
            if all(abs(position - other) >= 12 for other, _ in marks):
                marks.append((position, f"{tick:.0f}" if abs(tick) >= 100 else f"{tick:.2g}"))
        curves = [Curve(name, style, self._path(y(values), bridged_steps)) for name, style, values in series]
        return TimePanel(title, height, marks, curves)

    def _path(self, y: Floats, bridged_steps: int) -> str:
        """Draw through each column's least and greatest value, so that no peak is lost."""
        steps = np.flatnonzero(np.isfinite(y))
        x, firsts = np.unique(self.x(steps), return_index=True)
        tops, bottoms = np.minimum.reduceat(y[steps], firsts), np.maximum.reduceat(y[steps], firsts)
        breaks = np.diff(steps, prepend=-bridged_steps - 1)[firsts] > bridged_steps
        return "".join(
            (f"M{left:g} {top:g}h0" if new else f"L{left:g} {top:g}") + (f"V{end:g}" if end > top else "")
            for left, top, end, new in zip(x, tops, bottoms, breaks, strict=True)
        )
