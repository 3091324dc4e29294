"""Trains each classifier on the same rows, and scores it on others (Ahmad and Shah, eq. 5.2 to 5.5)."""

import time
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import auc, roc_curve
from threadpoolctl import threadpool_limits

from isletguard.analyses.classifiers.models import Candidate
from isletguard.analyses.classifiers.results import (
    ROC_FALSE_ALARM_SHARES,
    ClassifierComparison,
    ClassifierResult,
    SplitSize,
)
from isletguard.analyses.classifiers.rows import LabelledRows, TrainTestData
from isletguard.core.errors import InputError
from isletguard.core.signals import Flags, Floats
from isletguard.fl.metrics import Confusion

LEAST_ROWS_OF_A_CLASS = 10
# Their time grows with the square of the rows, or faster.
QUADRATIC, MAX_QUADRATIC_ROWS = ("knn", "svm-rbf", "svm-polynomial"), 200_000


@dataclass(frozen=True)
class ClassifierRun:
    """Holds one classifier's scores of the test rows, and the CPU time that it took."""

    scores: Floats  # of the test rows; above zero for an attack
    training_cpu_s: float | None
    test_cpu_s: float
    converged: bool = True


# Calls the function that trains and tests the named model. It may show progress meanwhile.
Runner = Callable[[str, Callable[[], ClassifierRun]], ClassifierRun]


def check(data: TrainTestData, names: Collection[str]) -> None:
    """Refuse data that has too few rows to learn from or test on, or too many for the named classifiers."""
    attacks = int(data.training.malicious.sum())
    if min(attacks, len(data.training) - attacks) < LEAST_ROWS_OF_A_CLASS:
        raise InputError(
            f"training needs at least {LEAST_ROWS_OF_A_CLASS} normal rows and {LEAST_ROWS_OF_A_CLASS} "
            f"attacks, but has {len(data.training) - attacks:,} and {attacks:,}"
        )
    if not len(data.test):
        raise InputError("no label has enough rows to hold some out; give a file as `test=`")
    if len(data.training) > MAX_QUADRATIC_ROWS and (slow := [name for name in QUADRATIC if name in names]):
        raise InputError(
            f"{len(data.training):,} training rows are over the limit of {MAX_QUADRATIC_ROWS:,} for "
            f"{', '.join(slow)}; take fewer with `sample=`, or other classifiers with `only=`"
        )


def compare(
    data: TrainTestData,
    candidates: Mapping[str, Candidate],
    source: Literal["files", "run"],
    seed: int,
    run: Runner,
) -> ClassifierComparison:
    """Train and test each candidate through `run`, and return all their results."""

    @cache
    def encoded(encoding: Callable[[pd.DataFrame], Any]) -> tuple[Floats, Floats]:
        fitted = encoding(data.training.features)
        return fitted.transform(data.training.features), fitted.transform(data.test.features)

    def train_and_test(name: str, candidate: Candidate) -> ClassifierRun:
        training, test = encoded(candidate.encoding)
        # On one thread, so that times compare and one seed gives one result.
        with threadpool_limits(1), warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always", ConvergenceWarning)
            started = time.process_time()
            if candidate.learns:
                _fit(name, candidate, training, data.training.malicious)
            trained = time.process_time()
            scores = candidate.score(candidate.model, test)
            tested = time.process_time()
        converged = not any(issubclass(each.category, ConvergenceWarning) for each in raised)
        return ClassifierRun(
            scores, trained - started if candidate.learns else None, tested - trained, converged
        )

    results = {
        name: judged(run(name, partial(train_and_test, name, each)), data.test)
        for name, each in candidates.items()
    }
    return ClassifierComparison(
        source=source,
        seed=seed,
        training=_part(data.training),
        test=_part(data.test),
        features=data.training.features.shape[1],
        left_out=data.left_out,
        test_rows_in_training=int(data.test.also_in(data.training).sum()),
        majority_accuracy=float(np.mean(data.test.malicious == (data.training.malicious.mean() > 0.5))),
        results=results,
    )


def _fit(name: str, candidate: Candidate, rows: Floats, malicious: Flags) -> None:
    try:
        candidate.model.fit(rows, malicious)
    except ValueError as error:
        # AdaBoost, for one, gives up if its first stump is no better than chance.
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot learn these rows ({cause}); name others with `only=`") from error


def judged(outcome: ClassifierRun, test: LabelledRows) -> ClassifierResult:
    """Compute a classifier's confusion counts, rates and ROC curve from its scores."""
    malicious, flagged = test.malicious, outcome.scores > 0
    counts = Confusion.of(malicious, flagged)
    has_attacks, has_normal = malicious.any(), not malicious.all()
    area, roc = None, []
    if has_attacks and has_normal:
        false_alarms, recalls, _ = roc_curve(malicious, outcome.scores)
        area = auc(false_alarms, recalls)
        roc = np.interp(ROC_FALSE_ALARM_SHARES, false_alarms, recalls).round(4).tolist()
    return ClassifierResult(
        confusion=counts,
        accuracy=counts.accuracy,
        precision=counts.precision if flagged.any() else None,
        attack_recall=counts.recall if has_attacks else None,
        false_alarm_share=1 - counts.benign_recall if has_normal else None,
        f1=counts.f1 if has_attacks else None,
        auc=area,
        roc=tuple(roc),
        recall_by_attack=_by_label(pd.Series(flagged[malicious]).groupby(test.labels[malicious]).mean()),
        training_cpu_s=outcome.training_cpu_s,
        test_cpu_s=outcome.test_cpu_s,
        converged=outcome.converged,
    )


def _part(rows: LabelledRows) -> SplitSize:
    return SplitSize(rows=len(rows), attacks=_by_label(pd.Series(rows.labels[rows.malicious]).value_counts()))


def _by_label(figures: pd.Series) -> dict[str, Any]:
    return dict(zip(figures.index, figures.tolist(), strict=True))
