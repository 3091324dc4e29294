import numpy as np
import pytest
from sklearn import metrics

from isletguard.fl.metrics import Confusion, Mean, Scores


def test_devices_sums_give_the_scores_of_the_pooled_data():
    rng = np.random.default_rng(0)
    malicious = rng.random(500) < 0.25
    flagged = malicious ^ (rng.random(500) < 0.1)
    parts = [Scores(confusions={"it": Confusion.of(malicious[at], flagged[at])}) for at in np.s_[:100, 100:]]
    confusion = sum(parts, Scores()).confusions["it"]
    for name in ("accuracy", "precision", "recall", "f1"):
        assert getattr(confusion, name) == pytest.approx(
            getattr(metrics, f"{name}_score")(malicious, flagged)
        )
    assert confusion.benign_recall == pytest.approx(metrics.recall_score(~malicious, ~flagged))


def test_unknown_errors_are_left_out():
    assert (Mean.of(np.array([2.0, np.nan])) + Mean.of(np.array([16.0]))).root == 3
