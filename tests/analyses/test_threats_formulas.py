"""The formulas say just what the fitted models and Shapely say."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import shapely
import z3
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.tree import DecisionTreeClassifier

from isletguard.analyses.threats.decisions import decides, fit_decisions, last_to_the_left
from isletguard.analyses.threats.formulas import SmtScript, all_of, number
from isletguard.analyses.threats.hulls import Hulls
from isletguard.analyses.threats.polygons import Outline
from isletguard.core.seeds import stream


class Checker:
    """Z3 with the reading as variables, so that nothing is settled before it is asked."""

    def __init__(self, low, high, max_altered=None):
        self.script, self._solver = SmtScript(max_altered=max_altered), z3.SimpleSolver()
        self.terms = [self.script.variable(*ends) for ends in zip(low, high, strict=True)]

    def named(self, formula):
        flag = self.script.flag()
        self.script.require(f"(= {flag} {formula})")
        return flag

    def can_hold(self, values, *formulas):
        self._solver.from_string(self.script.take())
        self._solver.push()
        fixed = all_of(
            f"(= {term.text} {number(value)})" for term, value in zip(self.terms, values, strict=True)
        )
        self._solver.from_string(f"(assert {fixed})")
        answers = [self._solver.check(z3.Bool(formula)) for formula in formulas]
        self._solver.pop()
        assert z3.unknown not in answers
        return [answer == z3.sat for answer in answers]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["tree", "logistic", "network"])
@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_each_encoding_gives_the_models_own_label_on_every_row(kind, load):
    values, labels = load(return_X_y=True)
    model = fit_decisions(kind, values[::2], labels[::2], stream(0, kind))
    checker = Checker(values.min(axis=0), values.max(axis=0))
    formulas = [
        checker.named(decides(checker.script, model, checker.terms, each)) for each in np.unique(labels)
    ]
    allowed = np.array([checker.can_hold(row, *formulas) for row in values])
    assert np.array_equal(allowed, model.predict(values)[:, None] == np.unique(labels))


@pytest.mark.parametrize("kind", ["tree", "logistic", "network"])
def test_what_is_left_out_as_beyond_reach_changes_no_label(kind):
    values, labels = load_wine(return_X_y=True)
    model, rng, flips = fit_decisions(kind, values, labels, stream(0, kind)), stream(1, kind), 0
    for true in values[rng.choice(len(values), 5)]:
        checker = Checker(0.2 * true, 1.8 * true, max_altered=2)
        terms = [
            replace(term, unaltered=Fraction(value)) for term, value in zip(checker.terms, true, strict=True)
        ]
        formulas = [checker.named(decides(checker.script, model, terms, label)) for label in range(3)]
        for _ in range(6):
            forged = true.copy()
            forged[rng.choice(len(true), 2, replace=False)] *= rng.choice([0.2, 1.8], 2)
            label, before = model.predict([forged, true])
            flips += label != before
            assert checker.can_hold(forged, *formulas) == [each == label for each in range(3)]
    assert flips >= 3


def test_a_split_is_placed_to_the_last_bit_of_a_double():
    rng = stream(0, "splits")
    for _ in range(30):
        tree = DecisionTreeClassifier().fit(
            np.sort(rng.normal(0, 10 ** rng.uniform(-2, 6), (2, 1)), axis=0), [0, 1]
        )
        last = last_to_the_left(tree.tree_.threshold[0])
        assert tree.predict([[last], [np.nextafter(last, np.inf)]]).tolist() == [0, 1]


def agree(region, points):
    checker = Checker(points.min(axis=0), points.max(axis=0))
    inside = checker.named(Outline.of(region).holds(checker.script, *checker.terms))
    expected = shapely.intersects_xy(region, *points.T).tolist()
    assert [checker.can_hold(point, inside)[0] for point in points] == expected
    return expected


@pytest.mark.parametrize("seed", range(5))
def test_regions_with_holes_and_islands_agree_with_shapely_on_edges_and_corners(seed):
    rng = stream(seed, "regions")
    shapes = [
        shapely.concave_hull(shapely.multipoints(rng.integers(0, 6, (7, 2)) + at), 0.2) for at in (0, 4)
    ]
    frame = shapely.box(1, 6, 4, 9) - shapely.box(2, 7, 3, 8)
    region = shapely.union_all([frame, *(each for each in shapes if each.area)], grid_size=1)
    lattice = np.indices((21, 21)).reshape(2, -1).T / 2 - 0.5
    points = np.concatenate([rng.permutation(lattice)[:120], shapely.get_coordinates(region)])
    assert set(agree(region, points)) == {True, False}


@pytest.mark.parametrize("kind", ["dbscan", "kmeans"])
@pytest.mark.parametrize("seed", range(3))
def test_fitted_hulls_agree_with_shapely_at_any_scale_and_stay_concave(kind, seed):
    rng = stream(seed, "hulls")
    angles, scale = rng.uniform(0, 1.4 * np.pi, 400), 10 ** rng.uniform(-5, 5, 2)
    values = (np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.04, (400, 2)) + 3) * scale
    hulls = Hulls.fit(kind, values[:300], values.std(axis=0), 0.96, rng)
    assert hulls.accepts(values[300:]).mean() >= 0.9
    assert not hulls.accepts(3 * scale)
    corners = shapely.get_coordinates(hulls.regions[0])[:20]
    points = np.concatenate([rng.uniform(1.5, 4.5, (40, 2)) * scale, corners, np.nextafter(corners, np.inf)])
    assert set(agree(hulls.regions[0], points)) == {True, False}
