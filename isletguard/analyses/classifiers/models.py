"""Builds the fifteen classifiers with the settings of Ahmad and Shah's section 4, and the added one.

A setting that the paper leaves open is scikit-learn's default, since the paper used that library.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import ElasticNet, Lasso, LassoLars, LogisticRegression, Ridge, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC

from isletguard.analyses.classifiers.encoding import compressed, standardised
from isletguard.analyses.classifiers.hybrid import Hybrid
from isletguard.analyses.classifiers.names import HYBRID
from isletguard.core.signals import Floats

_ROWS_FOR_A_TREE = 1000


def _regression_score(model: Any, rows: Floats) -> Floats:
    """Score rows by a regression that has learnt 1 for an attack and 0 otherwise."""
    return model.predict(rows) - 0.5


def _probability_score(model: Any, rows: Floats) -> Floats:
    return model.predict_proba(rows)[:, 1] - 0.5


def _decision_score(model: Any, rows: Floats) -> Floats:
    return model.decision_function(rows)


@dataclass(frozen=True)
class Candidate:
    """Holds a model to compare, with the functions that encode its rows and score them."""

    model: Any  # with fit(rows, malicious)
    score: Callable[[Any, Floats], Floats] = _decision_score  # above zero for an attack
    encoding: Callable[[pd.DataFrame], Any] = standardised
    learns: bool = True


def candidates(seed: int, training_rows: int) -> dict[str, Candidate]:
    """Return every classifier by name, untrained. The seed must fit in 32 bits."""
    descent = partial(SGDClassifier, alpha=0.1, max_iter=10_000, random_state=seed)
    forest = RandomForestClassifier(10, max_samples=min(_ROWS_FOR_A_TREE, training_rows), random_state=seed)
    network = MLPClassifier((90,), solver="sgd", learning_rate_init=0.001, random_state=seed)
    return {
        "lasso": Candidate(Lasso(alpha=0.019, max_iter=150), _regression_score),
        "ridge": Candidate(Ridge(alpha=1, max_iter=10), _regression_score),
        "elastic-net": Candidate(ElasticNet(alpha=1, l1_ratio=0.2, max_iter=150), _regression_score),
        "lasso-lars": Candidate(LassoLars(alpha=0.02, max_iter=50), _regression_score),
        "logistic-regression": Candidate(LogisticRegression(solver="lbfgs", max_iter=100)),
        "knn": Candidate(KNeighborsClassifier(10), _probability_score),
        "svm-linear": Candidate(LinearSVC(max_iter=10_000, random_state=seed)),
        "svm-rbf": Candidate(SVC(kernel="rbf", gamma="auto")),
        "svm-polynomial": Candidate(SVC(kernel="poly", degree=3, gamma="auto")),
        "logistic-sgd": Candidate(descent("log_loss")),
        "svm-sgd": Candidate(descent("hinge")),
        "random-forest": Candidate(forest, _probability_score),
        "adaboost": Candidate(AdaBoostClassifier(n_estimators=200, learning_rate=1, random_state=seed)),
        "gradient-boosting": Candidate(
            GradientBoostingClassifier(n_estimators=200, learning_rate=0.1, random_state=seed)
        ),
        "mlp": Candidate(network, _probability_score),
        HYBRID: Candidate(Hybrid(seed), encoding=compressed),
    }
