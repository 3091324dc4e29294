"""Chooses the model that `isletguard classifiers` adds to the paper's, from the training file alone.

    python -m benchmarks.choose_classifier KDDTrain+.txt

Each of five folds holds out a fifth of the normal rows and every row of a fifth of the attack types.
A candidate is a classifier, a detector of novelty that learns normal rows alone, or one of each, with a
share of false alarms that sets its limit. The best has the highest mean of two figures: the share of
held-out normal rows passed, and the recall of held-out attack types, each type counting the same.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.covariance import LedoitWolf
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    IsolationForest,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from isletguard.analyses.classifiers.encoding import compressed
from isletguard.analyses.classifiers.hybrid import CALIBRATION_SHARE, FOREST, NEIGHBOURS, REFERENCE_ROWS
from isletguard.analyses.classifiers.rarity import limit, rarity
from isletguard.analyses.classifiers.reading import Columns, read_training
from isletguard.analyses.classifiers.rows import LabelledRows
from isletguard.core.seeds import stream
from isletguard.core.signals import Flags, Floats

SEED, FOLDS = 1000, 5
FALSE_ALARM_SHARES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1)
JOINS: dict[str, Callable[..., Floats]] = {"max": np.max, "sum": np.sum}
Score = Callable[[Floats], Floats]


def classifiers(rows: Floats, malicious: Flags) -> Iterator[tuple[str, Score]]:
    """Train each supervised candidate, and yield its name and its scoring function."""
    yield "logistic", LogisticRegression(max_iter=300).fit(rows, malicious).decision_function
    boosted = HistGradientBoostingClassifier(early_stopping=False, random_state=SEED)
    yield "boosted-trees", boosted.fit(rows, malicious).decision_function
    for name, kind in (("random-forest", RandomForestClassifier), ("extra-trees", ExtraTreesClassifier)):
        forest = kind(**FOREST, random_state=SEED)
        forest.fit(rows, malicious)
        yield name, lambda new, forest=forest: forest.predict_proba(new)[:, 1]  # type: ignore[misc]


def novelty_detectors(normal: Floats) -> Iterator[tuple[str, Score]]:
    """Train each novelty detector on normal rows, and yield its name and its scoring function."""
    some = stream(SEED, "reference").permutation(normal)[:REFERENCE_ROWS]
    forest = IsolationForest(max_samples=min(len(normal), 4096), random_state=SEED).fit(normal)
    yield "isolation-forest", lambda new: -forest.score_samples(new)
    yield "mahalanobis", LedoitWolf().fit(normal).mahalanobis
    mixture = GaussianMixture(16, covariance_type="diag", reg_covar=0.01, random_state=SEED).fit(normal)
    yield "mixture", lambda new: -mixture.score_samples(new)
    neighbours = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(some)
    yield "neighbours", lambda new: neighbours.kneighbors(new)[0].mean(axis=1)
    coder = MLPRegressor(hidden_layer_sizes=(32, 8, 32), random_state=SEED)
    for _ in range(15):
        coder.partial_fit(normal, normal)
    yield "autoencoder", lambda new: np.mean((coder.predict(new) - new) ** 2, axis=1)


def folds(rows: LabelledRows) -> Iterator[Flags]:
    """Yield the held-out rows of each fold.

    Attack types are dealt out from the commonest down, so that each fold has large and small ones.
    """
    types = pd.Series(rows.labels[rows.malicious]).value_counts().index
    fold = stream(SEED, "folds").integers(FOLDS, size=len(rows))
    for index, name in enumerate(types):
        fold[rows.labels == name] = index % FOLDS
    return (fold == each for each in range(FOLDS))


@dataclass(frozen=True)
class Trial:
    """Holds each model's scores of the normal rows that set the limit, and of the held-out rows."""

    held_out: LabelledRows
    classifiers: dict[str, tuple[Floats, Floats]]
    detectors: dict[str, tuple[Floats, Floats]]

    def flagged(self, names: tuple[str, ...], join: str, false_alarm_share: float) -> Flags:
        """Flag the held-out rows by the joined scores of the named models."""
        chosen = [(self.classifiers | self.detectors)[name] for name in names]
        usual = JOINS[join]([rarity(normal, normal) for normal, _ in chosen], axis=0)
        scores = JOINS[join]([rarity(held_out, normal) for normal, held_out in chosen], axis=0)
        return scores > limit(usual, false_alarm_share)


def trial(training: LabelledRows, held_out: LabelledRows) -> Trial:
    """Train every model on one fold, and score its held-out rows."""
    encoding = compressed(training.features)
    rows, new = (encoding.transform(each.features).astype(np.float32) for each in (training, held_out))
    aside = ~training.malicious & (stream(SEED, "calibration").random(len(rows)) < CALIBRATION_SHARE)

    def scored(models: Iterator[tuple[str, Score]]) -> dict[str, tuple[Floats, Floats]]:
        return {name: (score(rows[aside]), score(new)) for name, score in models}

    return Trial(
        held_out,
        scored(classifiers(rows[~aside], training.malicious[~aside])),
        scored(novelty_detectors(rows[~aside & ~training.malicious])),
    )


def ranking(trials: list[Trial]) -> pd.DataFrame:
    """Rank every candidate and limit by the criterion, the best first."""
    types, names = pd.factorize(np.concatenate([each.held_out.labels for each in trials]))
    is_attack = np.bincount(types, np.concatenate([each.held_out.malicious for each in trials])) > 0
    first, second = trials[0].classifiers, trials[0].detectors
    candidates: list[tuple[tuple[str, ...], str]] = [((name,), "sum") for name in first | second]
    candidates += product(product(first, second), JOINS)

    def figures(flagged: list[Flags]) -> tuple[float, float, float]:
        shares = np.bincount(types, np.concatenate(flagged), len(names)) / np.bincount(types)
        recall, false_alarms = shares[is_attack].mean(), shares[~is_attack].mean()
        return recall, false_alarms, (recall + 1 - false_alarms) / 2

    at_even_odds = [each.classifiers["boosted-trees"][1] > 0 for each in trials]
    lines = [("boosted-trees", "even odds", *figures(at_even_odds))]
    for (models, join), share in product(candidates, FALSE_ALARM_SHARES):
        name = f"{join}({', '.join(models)})" if models[1:] else models[0]
        lines.append((name, f"{share:.1%}", *figures([each.flagged(models, join, share) for each in trials])))
    table = pd.DataFrame(lines, columns=["model", "limit", "recall", "false_alarms", "criterion"])
    return table.sort_values("criterion", ascending=False, kind="stable", ignore_index=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("training", type=Path)
    rows, _ = read_training(parser.parse_args().training, Columns())
    with threadpool_limits(1):
        table = ranking([trial(rows[~held_out], rows[held_out]) for held_out in folds(rows)])
    print(table.to_string(float_format="{:.2%}".format))
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
