"""Finds model drift without true labels: two classifiers' disagreement, under a Page-Hinkley test.

After Mahdi et al., eq. 2 to 4, with 1 − Θ of a block of rows as the test's input. On a device, disagreements
come in runs, and the plain test takes each run for a drift. So one block's evidence is capped here, and the
threshold grows with the variance that the stream has shown. River's test allows neither.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

NORMAL = "normal"  # the label of a step without an attack
MAX_EXCESS = 0.25  # over the usual disagreement, that one block can count for
_LEARNING_BLOCKS = 3


@dataclass(frozen=True)
class Scale:
    """Holds the test's settings for one length of block. They were chosen on seeds from 1000 on."""

    block_rows: int
    delta: float  # a rise in disagreement that is tolerated for ever
    least_threshold: float
    variances: float  # the threshold, in variances of a block's disagreement, if that is more
    doubt: float  # added to the sum of squares, since a short quiet past does not rule out runs

    def adjusted(self, delta: float | None, caution: float) -> "Scale":
        """Return the scale with another `delta`, if one is given, and its thresholds times `caution`."""
        return replace(
            self,
            delta=self.delta if delta is None else delta,
            least_threshold=caution * self.least_threshold,
            variances=caution * self.variances,
        )


# FAST finds a rise in scattered disagreements soon. Runs of them all but silence it, and SLOW finds those.
FAST = Scale(block_rows=24, delta=0.06, least_threshold=1.25, variances=150, doubt=0.25)
SLOW = Scale(block_rows=288, delta=0.05, least_threshold=0.45, variances=50, doubt=0.05)
SCALES = (FAST, SLOW)


@dataclass(frozen=True)
class Drift:
    """Describes a drift signal. Rows count from zero, over those that the detector was given."""

    row: int  # at which it signalled
    onset_row: int  # at which the rise seems to have begun
    usual: float  # the share of disagreements before the onset
    recent: float  # and since


@dataclass(frozen=True)
class _Moments:
    blocks: int = 0
    total: float = 0.0
    squares: float = 0.0

    def plus(self, share: float) -> "_Moments":
        return _Moments(self.blocks + 1, self.total + share, self.squares + share**2)

    @property
    def mean(self) -> float:
        return self.total / self.blocks


@dataclass(frozen=True)
class _TestState:
    sum: float
    seen: _Moments
    usual: _Moments


@dataclass(frozen=True)
class DriftState:
    """Holds all that a drift detector has learnt, in plain numbers."""

    row: int
    # By scale: the rows and disagreements of the open block, and the tests for a rise and for a fall.
    blocks: tuple[tuple[int, int, _TestState, _TestState], ...]


class _PageHinkley:
    """Tests for a change in one direction. `_sum` is eq. 4: the cumulative deviation less its minimum."""

    def __init__(self, scale: Scale, direction: int) -> None:
        self._scale, self._direction = scale, direction
        self._sum = 0.0
        # What is usual stops at that minimum, so a drift cannot raise the mean that it is compared with.
        self._seen = self._usual = _Moments()

    def exceeds(self, share: float) -> bool:
        """Take in a block's share of disagreements, and return whether the test signals."""
        scale, usual = self._scale, self._usual
        self._seen = self._seen.plus(share)
        if usual.blocks >= _LEARNING_BLOCKS:
            excess = min(self._direction * (share - usual.mean), MAX_EXCESS)
            self._sum = max(self._sum + excess - scale.delta, 0.0)
        if self._sum == 0:
            self._usual = self._seen
            return False
        variance = (usual.squares - usual.total * usual.mean + scale.doubt) / (usual.blocks - 1)
        return self._sum > max(scale.least_threshold, scale.variances * variance)

    def state(self) -> _TestState:
        return _TestState(self._sum, self._seen, self._usual)

    def restore(self, state: _TestState) -> None:
        self._sum, self._seen, self._usual = state.sum, state.seen, state.usual

    def drift(self, row: int) -> Drift:
        blocks, total = self._seen.blocks - self._usual.blocks, self._seen.total - self._usual.total
        return Drift(row, row + 1 - blocks * self._scale.block_rows, self._usual.mean, total / blocks)


class _Blocks:
    """Cuts the stream into blocks of one length, and tests them for a rise and for a fall."""

    def __init__(self, scale: Scale) -> None:
        self.scale = scale
        self.rise, self.fall = _PageHinkley(scale, 1), _PageHinkley(scale, -1)
        self.rows = self.disagreements = 0


class DriftDetector:
    """Signals when two classifiers begin to disagree more often than they did.

    Its memory is a few numbers, however long the stream and however many the classes.
    """

    def __init__(self, scales: Sequence[Scale] = SCALES) -> None:
        self._tests = [_Blocks(scale) for scale in scales]
        self._row = -1

    def state(self) -> DriftState:
        """Return what `restored` needs to go on from here."""
        blocks = (
            (each.rows, each.disagreements, each.rise.state(), each.fall.state()) for each in self._tests
        )
        return DriftState(self._row, tuple(blocks))

    @classmethod
    def restored(cls, scales: Sequence[Scale], state: DriftState) -> Self:
        """Return the detector with these scales that gave `state`."""
        detector = cls(scales)
        detector._row = state.row
        for test, (rows, disagreements, rise, fall) in zip(detector._tests, state.blocks, strict=True):
            test.rows, test.disagreements = rows, disagreements
            test.rise.restore(rise)
            test.fall.restore(fall)
        return detector

    def update(self, first: object, second: object) -> Drift | None:
        """Take the two classifiers' labels for the next row, and return a drift if one is found there.

        After a signal it learns anew what is usual. So it does after a lasting fall, which is no signal.
        """
        self._row += 1
        for test in self._tests:
            test.rows += 1
            if first != second:
                test.disagreements += 1
            if test.rows == test.scale.block_rows:
                share, test.rows, test.disagreements = test.disagreements / test.rows, 0, 0
                if (risen := test.rise.exceeds(share)) or test.fall.exceeds(share):
                    self._tests = [_Blocks(each.scale) for each in self._tests]
                    return test.rise.drift(self._row) if risen else None
        return None

    def learn(self, first: Iterable[object], second: Iterable[object]) -> None:
        """Take in rows from the past, and discard any signals in them."""
        for labels in zip(first, second, strict=True):
            self.update(*labels)

    def follow(self, first: Iterable[object], second: Iterable[object]) -> Iterator[Drift]:
        """Yield the signals in many rows. It reads no further than the signal that was last asked for."""
        return filter(None, map(self.update, first, second))
