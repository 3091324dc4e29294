"""Each design learns from the first span, sets its threshold on the second, and is scored on the third."""

import numpy as np
import pytest

from isletguard.clients.population import for_episodes
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.episodes.attack_episodes import LabelledHistory
from isletguard.fl.detectors.episodes.dataset import EpisodeDataset
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.detectors.paper.dataset import PaperDataset
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.simulator.conditions import EVERYDAY


@pytest.fixture(scope="module")
def patient_data():
    return next(for_episodes({0: 0.03}, EVERYDAY, 0))


def classifier(windows):
    return 2 * np.abs(windows[:, -1, :1])


def outcomes(patient_data, design, roughened=None):
    """What training, validation and the test give, with noise on the readings of one span."""
    signals = patient_data.signals.map(np.copy)
    if roughened:
        readings = getattr(patient_data.profile.cut(signals), roughened).glucose_mg_dl
        readings += np.random.default_rng(0).integers(-9, 10, len(readings))
    if design == "paper":
        dataset = PaperDataset(
            PaperSpec(), patient_data.profile.cut(signals), patient_data.profile.therapy, 0
        )
    else:
        dataset = EpisodeDataset(
            EpisodeSpec(), patient_data.profile.cut(LabelledHistory(signals, patient_data.attack_episodes)), 0
        )

    def estimator(windows):
        return windows[:, -1, : 1 if design == "paper" else 4] / 10

    models, rng = Models(estimator, classifier, 1.0), np.random.default_rng(0)
    scores = dataset.test(models, models)
    return {
        "training": [dataset.training(first, rng).windows.tobytes() for first in (None, estimator)],
        "validation": [dataset.validation(first).windows.tobytes() for first in (None, estimator)],
        "threshold": dataset.sweep(estimator, classifier).tolist(),
        "test": (scores.squared_errors["exported"], scores.confusions["exported"]),
    }


@pytest.mark.parametrize("design", ["episodes", "paper"])
def test_a_span_reaches_only_what_it_is_for(patient_data, design):
    plain = outcomes(patient_data, design)
    reached = {
        span: [name for name, each in outcomes(patient_data, design, span).items() if each != plain[name]]
        for span in ("training", "validation", "test")
    }
    # The paper's design scales all later inputs by the usual change in training.
    assert "training" in reached["training"]
    assert (reached["validation"], reached["test"]) == (["validation", "threshold"], ["test"])
