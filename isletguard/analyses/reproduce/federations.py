"""Trains the paper's two tiers on some of a group's devices, and follows each round on all of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isletguard.analyses.reproduce.cohorts import DeviceGroup
from isletguard.analyses.reproduce.results import LearningCurves
from isletguard.analyses.retraining import predictor, rounds_of
from isletguard.fl.detectors.dataset import THRESHOLDS
from isletguard.fl.detectors.paper.features import CHANGE_MG_DL
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.fl.examples import Examples
from isletguard.fl.metrics import Confusion, Mean
from isletguard.fl.network import Backbone, Tier, Weights


@dataclass(frozen=True)
class FederationConfig:
    """Says which devices train which models, and for how many rounds."""

    group: DeviceGroup
    devices: int  # how many of the group's devices train, from the first on
    window: int
    backbones: Sequence[Backbone]  # a classifier for each; with none, the estimator alone
    rounds: int


@dataclass(frozen=True)
class TrainedClassifier:
    """Holds a classifier's final weights, and the threshold that its devices chose."""

    design: PaperSpec
    weights: Weights
    threshold: float


@dataclass(frozen=True)
class TrainedFederation:
    """Holds a federation's final models and its learning curves."""

    federation: FederationConfig
    estimator: Weights
    classifiers: Sequence[TrainedClassifier]
    curves: LearningCurves  # the accuracy is the last classifier's


def train(federation: FederationConfig) -> TrainedFederation:
    """Train the estimator, then a classifier for each backbone, and validate each round on all devices."""
    design, rounds, seed = PaperSpec(window=federation.window), federation.rounds, federation.group.seed
    datasets = federation.group.datasets(design)
    members = datasets[: federation.devices]

    estimators = list(rounds_of(design, members, None, rounds, seed))
    held_out = Examples.joined([dataset.validation(None) for dataset in datasets])
    forecasts = (predictor(design, Tier.ESTIMATOR, weights)(held_out.windows) for weights in estimators)
    rmse_mg_dl = tuple(CHANGE_MG_DL * Mean.of((each - held_out.targets) ** 2).root for each in forecasts)
    estimator = predictor(design, Tier.ESTIMATOR, estimators[-1])

    classifiers, history = [], []
    for backbone in federation.backbones:
        design = PaperSpec(window=federation.window, body=backbone)
        history = list(rounds_of(design, members, estimator, rounds, seed))
        last = predictor(design, Tier.CLASSIFIER, history[-1])
        sweep = np.sum([dataset.sweep(estimator, last) for dataset in members], axis=0)
        classifiers.append(TrainedClassifier(design, history[-1], THRESHOLDS[design.choose_threshold(sweep)]))

    held_out = Examples.joined([dataset.validation(estimator) for dataset in datasets])
    logits = (predictor(design, Tier.CLASSIFIER, weights)(held_out.windows) for weights in history)
    accuracy = tuple(Confusion.of(held_out.targets[:, 0] == 1, each[:, 0] > 0).accuracy for each in logits)
    return TrainedFederation(
        federation, estimators[-1], classifiers, LearningCurves(rmse_mg_dl=rmse_mg_dl, accuracy=accuracy)
    )
