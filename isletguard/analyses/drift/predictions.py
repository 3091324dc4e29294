"""Reads two classifiers' labels from a user's table, and finds drift in them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from isletguard.analyses.drift.explaining import commonest, explain
from isletguard.analyses.drift.results import PredictionDrift, Stretch
from isletguard.core.errors import InputError
from isletguard.core.signals import Integers
from isletguard.monitor.drift import SCALES, DriftDetector, Scale
from isletguard.records.tables import MISSING, InputTable, Texts, header_with

COLUMNS = ("first", "second")
_UNKNOWN = MISSING | {"<na>", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
_DECIMAL = re.compile(r"[-+]?\d+([.,]\d+|([.,]\d+)?e[-+]?\d+)")
_NUMBER = re.compile(r"[-+]?[\d.]+")
_MAX_FRACTIONS = 20  # a column with more different fractions than this holds scores, not labels
_ENOUGH_ROWS = 1000
_MAX_STRETCHES, _LEAST_STRETCH_ROWS = 200, 100
_MAX_CELLS = 10


@dataclass(frozen=True)
class Predictions:
    """Holds the two classifiers' labels of the rows that have both."""

    first: Texts
    second: Texts
    rows: Integers
    lines: Integers  # the file's line number of every row, with or without labels


def drift_in_predictions(path: Path, delta: float | None = None, caution: float = 1) -> PredictionDrift:
    """Find drift in a table whose columns `first` and `second` hold two classifiers' labels.

    `delta` is the rise in disagreement to tolerate, and `caution` multiplies the test's threshold.
    """
    for name, value in (("delta", delta), ("caution", caution)):
        if value is not None and math.isnan(value):
            raise InputError(f"`{name}=` must be a number")
    return find_drift(read_predictions(path), [scale.adjusted(delta, caution) for scale in SCALES])


def read_predictions(path: Path) -> Predictions:
    """Read the columns `first` and `second`, skipping each row that lacks a label."""
    header = header_with(path, COLUMNS)
    indices = {column: header.keys.index(column) for column in COLUMNS}
    table = header.read({**indices, "other": header.other_than(*indices.values())})
    first, second = (_labels(table, column) for column in COLUMNS)
    if _is_caption(first) and _is_caption(second):
        first, second, table = first[1:], second[1:], table.rows(np.arange(len(table)) > 0)
    rows = np.flatnonzero((first != "") & (second != ""))
    if not rows.size:
        raise InputError(f"{path} has no row with a label in both first and second")
    return Predictions(first[rows], second[rows], rows, table.lines)


def _is_caption(labels: Texts) -> bool:
    """Return whether a long column of numbered classes starts with a word, such as its unit."""
    if len(labels) < _LEAST_STRETCH_ROWS or not labels[0] or _NUMBER.fullmatch(labels[0]):
        return False
    return all(map(_NUMBER.fullmatch, set(labels[1:]) - {""}))


def _labels(table: InputTable, column: str) -> Texts:
    labels = table.converted(column, _label)
    if sum(bool(_DECIMAL.fullmatch(label)) for label in set(labels)) > _MAX_FRACTIONS:
        raise InputError(f"{table.path}: {column} holds scores, not labels; give each row's predicted class")
    return labels


def _label(cell: str) -> str:
    """Return a label in its standard spelling, or "" if it is unknown.

    A column with a gap in it is often saved as 1.0 where the other has 1.
    """
    word = normalize("NFKC", cell.strip().lower()).lstrip("'").replace("−", "-")
    if _DECIMAL.fullmatch(word):
        return repr(float(word.replace(",", ".")) + 0.0).removesuffix(".0")
    return "" if word in _UNKNOWN else {"true": "1", "false": "0"}.get(word, word)


def find_drift(predictions: Predictions, scales: Sequence[Scale]) -> PredictionDrift:
    """Run the drift test over the labels, and warn where its silence would mean nothing."""
    first, second, rows = predictions.first, predictions.second, predictions.rows
    signals = [explain(drift, first, second, rows) for drift in DriftDetector(scales).follow(first, second)]
    differ, skipped = first != second, len(predictions.lines) - len(rows)
    stretches = np.array_split(
        np.arange(len(rows)), np.clip(len(rows) // _LEAST_STRETCH_ROWS, 1, _MAX_STRETCHES)
    )
    warnings = {
        f"Rows skipped for an empty or unknown label: {skipped:,}. If empty is a class, name it.": skipped,
        f"Only {len(rows):,} rows: the test needs about {_ENOUGH_ROWS:,} to learn what is usual, so no "
        "signal does not mean no drift.": len(rows) < _ENOUGH_ROWS,
        "The two columns have no label in common, so they always disagree and no drift can show. "
        "Give the classes the same names in both.": set(first).isdisjoint(second),
        "The two columns never differ. Copies of one classifier cannot show drift.": not differ.any(),
    }
    return PredictionDrift(
        rows=len(predictions.lines),
        skipped_rows=skipped,
        disagreement=differ.mean(),
        drifts=[each.row for each in signals],
        lines=[int(predictions.lines[each.row]) for each in signals],
        signals=signals,
        commonest=commonest(first, second, _MAX_CELLS),
        course=[
            Stretch(last_row=int(rows[each[-1]]), disagreement=differ[each].mean()) for each in stretches
        ],
        warnings=[warning for warning, applies in warnings.items() if applies],
    )
