"""Fits the models on some rows, and measures on the others how far their verdicts can be trusted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from isletguard.analyses.threats.decisions import fit_decisions
from isletguard.analyses.threats.hulls import Hulls
from isletguard.analyses.threats.readings import Readings
from isletguard.analyses.threats.results import AnomalyKind, DecisionKind, LabelSummary
from isletguard.analyses.threats.system import System
from isletguard.core.seeds import stream
from isletguard.core.signals import Flags, Floats, Integers

_HELD_OUT_SHARE = 0.25
_MAX_ROWS = 10_000  # for one label's hulls, and for each share that is measured


@dataclass(frozen=True)
class Fitted:
    """Holds the readings, their split into training and held-out rows, and each label's hulls."""

    readings: Readings
    held_out: Flags
    hulls: list[Hulls]
    seed: int

    @classmethod
    def of(
        cls, readings: Readings, kind: AnomalyKind, accept: float, seed: int, advance: Callable[[], None]
    ) -> Self:
        """Split the rows, and fit each label's hulls to its training rows."""
        held_out = _held_out(readings, stream(seed, "split")) if readings.later is None else readings.later
        spread, hulls = readings.values[~held_out].std(axis=0), []
        # A sensor that varies among held-out rows alone still needs a scale.
        spread = np.where(spread > 1e-6 * readings.values.std(axis=0), spread, readings.values.std(axis=0))
        for label in range(len(readings.label_names)):
            rng = stream(seed, "hulls", label)
            values = _subsample(readings.values[~held_out & (readings.labels == label)], rng)
            hulls.append(Hulls.fit(kind, values, spread, accept, rng))
            advance()
        return cls(readings, held_out, hulls, seed)

    def system(self, kind: DecisionKind) -> System:
        """Fit a decision model of this kind, and put it behind the hulls."""
        values, labels = self.readings.values[~self.held_out], self.readings.labels[~self.held_out]
        return System(fit_decisions(kind, values, labels, stream(self.seed, "decisions")), self.hulls)

    def passing(self, system: System, label: int, tried: int) -> Integers:
        """Try up to `tried` rows of a label, held-out ones first, and return those that pass as it."""
        rows = stream(self.seed, "rows", label).permutation(np.flatnonzero(self.readings.labels == label))
        rows = rows[np.argsort(~self.held_out[rows], kind="stable")][:tried]
        return rows[system.passes_as(label, self.readings.values[rows])]

    def accuracy(self, system: System) -> float:
        """Return the decision model's accuracy on the held-out rows."""
        return system.model.score(self.readings.values[self.held_out], self.readings.labels[self.held_out])

    def majority_accuracy(self) -> float:
        """Return the held-out accuracy of always naming the commonest training label."""
        labels = self.readings.labels
        return float(np.mean(labels[self.held_out] == np.bincount(labels[~self.held_out]).argmax()))

    def labels(self) -> list[LabelSummary]:
        """Measure what each label's hulls accept of its own held-out rows, and of the others'."""
        readings, rng, labels = self.readings, stream(self.seed, "shares"), []
        for label, (name, hulls) in enumerate(zip(readings.label_names, self.hulls, strict=True)):
            own = readings.labels == label
            accepted, others = (
                hulls.accepts(_subsample(readings.values[self.held_out & rows], rng)).mean()
                for rows in (own, ~own)
            )
            labels.append(
                LabelSummary(
                    name=name,
                    rows=int(own.sum()),
                    held_out_rows=int((own & self.held_out).sum()),
                    accepted_share=accepted,
                    others_accepted_share=others,
                    margin=hulls.margin,
                )
            )
        return labels


def accepted_share(labels: Sequence[LabelSummary]) -> float:
    """Return the share of all held-out rows that their own label's hulls accept."""
    shares, rows = [each.accepted_share for each in labels], [each.held_out_rows for each in labels]
    return float(np.average(shares, weights=rows))


def _held_out(readings: Readings, rng: np.random.Generator) -> Flags:
    held_out = np.zeros(len(readings.labels), bool)
    for label in range(len(readings.label_names)):
        rows = rng.permutation(np.flatnonzero(readings.labels == label))
        held_out[rows[: round(_HELD_OUT_SHARE * len(rows))]] = True
    return held_out


def _subsample(values: Floats, rng: np.random.Generator) -> Floats:
    return rng.permutation(values)[:_MAX_ROWS]
