"""Reads a file to train on and one to test on: NSL-KDD as published, or any table with a column of labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from isletguard.analyses.classifiers import nsl_kdd
from isletguard.analyses.classifiers.rows import LabelledRows, TrainTestData
from isletguard.core.errors import InputError
from isletguard.core.signals import Floats
from isletguard.records.table_files import in_one_table
from isletguard.records.tables import HUGE, MISSING, Header, InputTable, Texts, column_key, headers
from isletguard.records.unpacking import listed

LABEL_COLUMNS = ("label", "class")
NORMAL_LABELS = ("normal", "benign", "0", "false", "no")
MAX_LABELS = 200
_FEW_CATEGORIES = 20
_NO_LABEL = MISSING - {"null"}  # which is a kind of port scan
# Attacks come in runs, so a row's position in the file would give its label away.
_POSITION_COLUMNS = frozenset(("id", "index", "unnamed_0", "time", "timestamp", "date", "datetime"))


@dataclass(frozen=True)
class Columns:
    """Holds what the user says of the files' columns and labels."""

    label: str | None = None
    normal: Sequence[str] = ()
    ignored: Sequence[str] = ()
    categorical: Sequence[str] = ()


def read_data(training: Path, test: Path | None, columns: Columns) -> TrainTestData:
    """Read the rows to train on and to test on.

    Without a file to test on, the last rows of each label are held out.
    """
    if training == test:  # one archive with both files, which may come through a pipe
        training = test = listed(training)
    rows, left_out = read_training(training, columns)
    if test is None:
        _check_present(columns.normal, rows.labels, training)
        return TrainTestData(*rows.split(), left_out)
    header, label = _header(test, nsl_kdd.TEST_FILE, columns.label)
    if missing := [name for name in rows.features if name not in header.keys]:
        raise InputError(f"{test} has no column {_first_few(missing)}, which {training} has")
    table = _read(header, [*rows.features.columns, label])
    features = {
        name: _numbers(table, name) if kind.kind == "f" else _words(table, name)
        for name, kind in zip(rows.features.columns, rows.features.dtypes, strict=True)
    }
    labels = _labels(table, label, columns.normal)
    of_both = np.concatenate([rows.labels, labels])
    _check_present(columns.normal, of_both, training)
    normal = _normal_labels(of_both, columns.normal, test)
    return TrainTestData(
        rows, LabelledRows(pd.DataFrame(features), labels, ~np.isin(labels, normal)), left_out
    )


def read_training(path: Path, columns: Columns) -> tuple[LabelledRows, tuple[str, ...]]:
    """Return a training file's rows, and the names of the columns that were left out.

    This file alone decides which columns are numbers, which are categories, and which are left out.
    """
    header, label = _header(path, nsl_kdd.TRAINING_FILE, columns.label)
    ignored, categorical = (_named(header, names) for names in (columns.ignored, columns.categorical))
    ignored |= _POSITION_COLUMNS - categorical
    if set(nsl_kdd.FEATURES) <= set(header.keys):
        ignored |= set(nsl_kdd.DIFFICULTY)
    # A column without a name is a dataframe's row numbers, or a separator at the end of each line.
    names = [key for key in header.keys if key not in ("", label)]
    table = _read(header, [*(name for name in names if name not in ignored), label])
    features: dict[str, Floats | Texts] = {}
    for name in filter(table.__contains__, names):
        if name not in categorical and _is_numeric(table, name):
            features[name] = _numbers(table, name)
        elif name in categorical or not _identifies_rows(_words(table, name)):
            features[name] = _words(table, name)
    if not features:
        raise InputError(f"{path} has no column of numbers or categories beside {label}")
    labels = _labels(table, label, columns.normal)
    malicious = ~np.isin(labels, _normal_labels(labels, columns.normal, path))
    left_out = tuple(name for name in names if name not in features)
    return LabelledRows(pd.DataFrame(features), labels, malicious), left_out


def _header(path: Path, published_name: str, label: str | None) -> tuple[Header, str]:
    """Return the header and the key of the labels. NSL-KDD's archive gives the file of that name."""
    if not path.is_dir():
        path = listed(path)
        path = next((file for file in path.files if file.name == published_name), path)
    return in_one_table(path, lambda file: _labelled_header(file, label))


def _labelled_header(path: Path, label: str | None) -> tuple[Header, str]:
    lines = list(headers(path))
    for key in [column_key(label)] if label else LABEL_COLUMNS:
        if found := [each for each in lines if key and key in each.keys]:
            return max(found, key=lambda each: each.filled), key
    if implied := nsl_kdd.implied_header(lines):
        return implied, nsl_kdd.LABEL
    if label:
        raise InputError(f"{path} has no column {label}, which `label=` names")
    raise InputError(f"{path} is not NSL-KDD and has no column label or class; name its labels with `label=`")


def _named(header: Header, names: Sequence[str]) -> set[str]:
    if absent := [name for name in names if column_key(name) not in header.keys]:
        raise InputError(f"{header.path} has no column {_first_few(absent)}")
    return set(map(column_key, names))


def _read(header: Header, names: Sequence[str]) -> InputTable:
    return header.read({name: header.keys.index(name) for name in names})


def _words(table: InputTable, name: str) -> Texts:
    return table.converted(name, _word)


def _word(cell: str) -> str:
    return " ".join(normalize("NFKC", cell).lower().split())


def _is_numeric(table: InputTable, name: str) -> bool:
    values, text = table.numbers_and_text(name)
    return bool(np.isfinite(values).sum() >= text.sum())


def _identifies_rows(words: Texts) -> bool:
    """Tell whether a column is mostly unique, as times and serial numbers are.

    A model could only learn such a column by heart.
    """
    return len(pd.unique(words)) > max(len(words) / 2, _FEW_CATEGORIES)


def _numbers(table: InputTable, name: str) -> Floats:
    values, text = table.numbers_and_text(name)
    if text.any():
        raise table.error(name, text, f"is not a number; correct it, or give `categorical={name}`")
    # Flow meters write Infinity for a rate over no time.
    return np.where(np.abs(values) < HUGE, values, np.nan)


def _labels(table: InputTable, name: str, normal: Collection[str]) -> Texts:
    labels = table.converted(name, _label)
    if len(set(labels)) > MAX_LABELS:
        raise InputError(f"{table.path}: {name} has more than the limit of {MAX_LABELS} different labels")
    if (absent := np.isin(labels, list(_NO_LABEL - set(map(_label, normal))))).any():
        label = labels[absent][0]
        way_out = f"delete the row, or give `normal={label!r}` if it is no attack"
        raise table.error(name, absent, f"is {'unknown' if label else 'empty'}; {way_out}")
    return labels


def _label(cell: str) -> str:
    """Return a label in its standard spelling.

    KDD Cup 1999 ends each label with a full stop, and a dataframe writes 0 as 0.0.
    """
    label = _word(cell).strip("'").rstrip(".")
    try:
        return f"{float(label.replace(',', '.')):.15g}"
    except ValueError:
        return label


def _check_present(named: Sequence[str], labels: Texts, path: Path) -> None:
    present = sorted(set(labels))
    if absent := [name for name in named if _label(name) not in present]:
        raise InputError(f"{path} has no label {absent[0]!r}; the labels are {_first_few(present)}")


def _normal_labels(labels: Texts, named: Sequence[str], path: Path) -> list[str]:
    if named:
        return [_label(name) for name in named]
    present = sorted(set(labels))
    usual = [label for label in NORMAL_LABELS if label in present]
    if len(usual) != 1:
        raise InputError(
            f"{path}: say with `normal=` which of the labels {_first_few(usual or present)} means no attack"
        )
    return usual


def _first_few(names: Sequence[object]) -> str:
    shown = ", ".join(str(name)[:40] for name in names[:8])
    return f"{shown} and others" if len(names) > 8 else shown
