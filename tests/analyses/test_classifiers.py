"""The comparison of classifiers: its figures, its fairness, and the added model."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.choose_classifier import folds
from isletguard.analyses.classifiers import published
from isletguard.analyses.classifiers.comparison import (
    MAX_QUADRATIC_ROWS,
    ClassifierRun,
    check,
    compare,
    judged,
)
from isletguard.analyses.classifiers.models import candidates
from isletguard.analyses.classifiers.names import NAMES
from isletguard.analyses.classifiers.rows import LabelledRows, TrainTestData
from isletguard.core.errors import InputError


def rows_around(seed, **clouds):
    """For each label, so many rows around a centre."""
    rng = np.random.default_rng(seed)
    features = np.vstack([rng.normal(centre, size=(count, len(centre))) for count, centre in clouds.values()])
    labels = np.repeat(np.array(list(clouds), object), [count for count, _ in clouds.values()])
    return LabelledRows(pd.DataFrame(features).add_prefix("x"), labels, labels != "normal")


def scores(training, test, *names):
    kept = {}

    def run(name, turn):
        kept[name] = turn()
        return kept[name]

    field = candidates(0, len(training))
    compare(TrainTestData(training, test), {name: field[name] for name in names}, "files", 0, run)
    return [kept[name].scores for name in names]


def test_figures_count_attacks_as_positive():
    test = rows_around(0, normal=(2, [0]), scan=(2, [0]), flood=(1, [0]))
    result = judged(ClassifierRun(np.array([-3.0, 1, 2, -1, 0]), 0, 0), test)
    assert dict(result.confusion) == {"caught": 1, "missed": 2, "false_alarms": 1, "passed": 1}
    figures = result.accuracy, result.precision, result.attack_recall, result.f1, result.auc
    assert figures == pytest.approx((2 / 5, 1 / 2, 1 / 3, 2 / 5, 4 / 6))
    assert result.recall_by_attack == {"scan": 0.5, "flood": 0}


def test_figures_that_one_class_cannot_give_are_absent():
    result = judged(ClassifierRun(-np.ones(3), 0, 0), rows_around(0, normal=(3, [0])))
    assert (result.accuracy, result.false_alarm_share) == (1, 0)
    assert (result.precision, result.attack_recall, result.f1, result.auc) == (None,) * 4


def test_no_test_row_changes_the_score_of_another():
    training = rows_around(0, normal=(40, [0, 0]), scan=(40, [3, 0]))
    training.features["port"] = ["http", "ssh"] * 40
    test = rows_around(1, normal=(5, [0, 0]), scan=(20, [1e6, -50]))
    test.features["port"] = ["ssh"] * 5 + ["auth"] * 20
    test.features.loc[0, "x0"] = np.nan
    beside_others, alone = (scores(training, each, "ridge", "hybrid") for each in (test, test[:5]))
    np.testing.assert_allclose(np.array(beside_others)[:, :5], alone)


def test_the_hybrid_catches_a_type_that_it_never_saw_within_its_false_alarms():
    training = rows_around(0, normal=(2000, [0, 0]), scan=(300, [8, 0]))
    test = rows_around(1, normal=(1000, [0, 0]), scan=(100, [8, 0]), worm=(100, [-8, 0]))
    hybrid, forest = (
        pd.Series(each > 0).groupby(test.labels).mean()
        for each in scores(training, test, "hybrid", "random-forest")
    )
    assert min(hybrid["scan"], hybrid["worm"], forest["scan"]) > 0.95
    assert forest["worm"] < 0.05
    assert 0.02 < hybrid["normal"] < 0.08


def test_the_choice_holds_out_each_attack_type_whole_and_once():
    rows = rows_around(0, normal=(100, [0]), **{f"type{each}": (each, [0]) for each in range(1, 8)})
    held_out = list(folds(rows))
    assert (np.sum(held_out, axis=0) == 1).all()
    for fold in held_out:
        assert set(rows.labels[fold]) & set(rows.labels[~fold]) == {"normal"}


def test_too_many_rows_are_refused_for_the_slow_classifiers_alone():
    rows = rows_around(0, normal=(MAX_QUADRATIC_ROWS, [0]), scan=(10, [0]))
    check(TrainTestData(rows, rows), ["ridge"])
    with pytest.raises(InputError, match="for knn, svm-rbf, svm-polynomial; take fewer"):
        check(TrainTestData(rows, rows), NAMES)


def test_the_papers_counts_give_its_accuracies():
    printed = "77.62 77.77 78.22 77.5 75.42 76.91 75.19 78.25 76.48 77.16 77.26 78.10 80.05 81.29 78.59"
    counted = [100 * each.accuracy for each in published.CONFUSIONS.values()]
    assert counted == pytest.approx([float(each) for each in printed.split()], abs=0.011)
    assert {each.caught + each.missed for each in published.CONFUSIONS.values()} == {12_833}
