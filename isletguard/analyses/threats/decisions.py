"""Fits the decision models, and writes each one's label as an exact formula (Haque et al., eq. 1 to 8).

The largest softmax output is the largest logit, so nothing needs the paper's Taylor series.
"""

import warnings
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from operator import sub
from typing import TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from isletguard.analyses.threats.formulas import FALSE, TRUE, SmtScript, Term, all_of, any_of
from isletguard.analyses.threats.results import DecisionKind
from isletguard.core.signals import Floats, Integers

Model: TypeAlias = DecisionTreeClassifier | Pipeline
Neuron = tuple[list[Fraction], Fraction]  # its weights and its bias
HIDDEN_UNITS = 8
_MAX_LEAVES, _MAX_DEPTH = 512, 32
_LEAF = -1
_GRAIN = Fraction(1, 256)


def fit_decisions(kind: DecisionKind, values: Floats, labels: Integers, rng: np.random.Generator) -> Model:
    """Fit a decision model of this kind. `labels` count from 0, and each must occur."""
    state = int(rng.integers(2**31))
    if kind == "tree":
        tree = DecisionTreeClassifier(max_depth=_MAX_DEPTH, max_leaf_nodes=_MAX_LEAVES, random_state=state)
        return tree.fit(values, labels)
    # Powers of two as scales, and weights learnt in single precision, keep the solver's fractions short.
    scaler = StandardScaler().fit(values)
    scaler.scale_ = 2 ** np.log2(scaler.scale_).round()
    model = (
        LogisticRegression(max_iter=500)
        if kind == "logistic"
        else MLPClassifier((HIDDEN_UNITS,), alpha=0.01, learning_rate_init=0.01, random_state=state)
    )
    # However far training came, its result is the model that is analysed, and its accuracy is shown.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(scaler, model.fit(scaler.transform(values).astype(np.float32), labels))


def decides(script: SmtScript, model: Model, reading: Sequence[Term], label: int) -> str:
    """Return the formula that holds when the model gives the reading this label."""
    if isinstance(model, DecisionTreeClassifier):
        return _tree_decides(script, model, reading, label)
    *hidden, outputs = _layers(model)
    if len(outputs) == 1:  # of two labels, the first has a logit of zero
        outputs = [([Fraction(0)] * len(outputs[0][0]), Fraction(0)), *outputs]
    own_weights, own_bias = outputs[label]
    # How far the label's logit leads each other. A tie goes to the first label.
    leads = [
        (list(map(sub, own_weights, weights)), own_bias - bias, label < other)
        for other, (weights, bias) in enumerate(outputs)
        if other != label
    ]
    terms, implied = reading, []
    for layer in hidden:
        totals = [_outwards(script.total(weights, terms, bias)) for weights, bias in layer]
        if layer is hidden[-1] and not script.slack:
            implied = [
                script.positive(*_ceiling(layer, totals, weights, bias, terms), or_zero=True)
                for weights, bias, _ in leads
            ]
        helps = [layer is not hidden[-1] or any(w[at] > 0 for w, _, _ in leads) for at in range(len(layer))]
        terms = [_relu(script, *unit) for unit in zip(totals, helps, strict=True)]
    exact = [script.positive(weights, terms, bias, or_zero=tie) for weights, bias, tie in leads]
    return all_of([*implied, *exact])


@lru_cache(maxsize=4)
def _layers(model: Pipeline) -> list[list[Neuron]]:
    """Return each unit's exact weights and bias, with the scaler folded into the first layer."""
    scaler, last = model[0], model[-1]
    exact = np.vectorize(lambda value: Fraction(float(value)), [object])
    if isinstance(last, LogisticRegression):
        weights, biases = [exact(last.coef_)], [exact(last.intercept_)]
    else:
        weights, biases = [exact(each.T) for each in last.coefs_], list(map(exact, last.intercepts_))
    weights[0] = weights[0] / exact(scaler.scale_)
    biases[0] = biases[0] - weights[0] @ exact(scaler.mean_)
    return [list(zip(w.tolist(), b.tolist(), strict=True)) for w, b in zip(weights, biases, strict=True)]


def _outwards(total: Term) -> Term:
    """Widen a term's bounds to short fractions."""
    if total.is_constant:
        return total
    return Term(total.text, total.low // _GRAIN * _GRAIN, -(-total.high // _GRAIN) * _GRAIN)


def _chord(total: Term) -> Fraction:
    """Return the slope of a line from the lower bound that a unit's output never rises above."""
    return -(-total.high / (total.high - total.low) // _GRAIN) * _GRAIN


def _relu(script: SmtScript, total: Term, helps: bool) -> Term:
    """Return a term for a ReLU unit's output.

    A unit that never `helps` the label needs no cap, and so no cases: overstating it gains nothing.
    """
    if total.high <= 0:
        return Term.constant(0)
    if total.low >= 0:
        return total
    output = script.variable(0, total.high)
    script.require(f"(>= {output.text} {total.text})")
    if helps:
        script.require(f"(or (<= {output.text} 0.0) (<= {output.text} {total.text}))")
    return output


def _ceiling(
    layer: Sequence[Neuron],
    totals: Sequence[Term],
    weights: Sequence[Fraction],
    bias: Fraction,
    inputs: Sequence[Term],
) -> tuple[list[Fraction], Sequence[Term], Fraction]:
    """Return a linear sum of the layer's inputs that a weighted sum of its outputs cannot exceed.

    It adds nothing to the exact formula, but often settles it before the solver splits cases.
    """
    slopes = [Fraction(0)] * len(inputs)
    for (unit_weights, unit_bias), total, weight in zip(layer, totals, weights, strict=True):
        if total.low < 0 < total.high and weight > 0:
            share, unit_bias = weight * _chord(total), unit_bias - total.low
        else:
            share = weight if total.high > -total.low else Fraction(0)
        slopes = [slope + share * each for slope, each in zip(slopes, unit_weights, strict=True)]
        bias += share * unit_bias
    return slopes, inputs, bias


def _tree_decides(
    script: SmtScript, model: DecisionTreeClassifier, reading: Sequence[Term], label: int
) -> str:
    tree = model.tree_

    def below(node: int) -> str:
        if tree.children_left[node] == _LEAF:
            return TRUE if tree.value[node, 0].argmax() == label else FALSE
        term, last = [reading[tree.feature[node]]], last_to_the_left(tree.threshold[node])
        branches = (
            (script.positive([-1], term, last, or_zero=True), tree.children_left[node]),
            (
                script.positive([1], term, -np.nextafter(last, np.inf), or_zero=True),
                tree.children_right[node],
            ),
        )
        return any_of(all_of([taken, below(child)]) for taken, child in branches if taken != FALSE)

    return below(0)


def last_to_the_left(threshold: float) -> float:
    """Return the largest double that a split sends left.

    A tree rounds readings to single precision first.
    """
    single = np.float32(threshold)
    if float(single) > threshold:
        single = np.nextafter(single, np.float32(-np.inf))
    halfway = (float(single) + float(np.nextafter(single, np.float32(np.inf)))) / 2
    return halfway if np.float32(halfway) == single else float(np.nextafter(halfway, -np.inf))
