"""Trains the paper's two tiers on some of a group's devices, and follows each round on all of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from isletguard.analyses.reproduce.cohorts import Group
from isletguard.analyses.reproduce.results import Curves
from isletguard.analyses.retraining import predictor, rounds_of
from isletguard.fl.detectors.dataset import THRESHOLDS
from isletguard.fl.detectors.paper.features import CHANGE_MG_DL
from isletguard.fl.detectors.paper.spec import PaperDesign
from isletguard.fl.examples import Examples
from isletguard.fl.metrics import Confusion, Mean
from isletguard.fl.network import Body, Tier, Weights


@dataclass(frozen=True)
class Federation:
    group: Group
    devices: int  # the first so many train
    window: int
    bodies: Sequence[Body]  # a classifier for each; with none, the estimator alone
    rounds: int


@dataclass(frozen=True)
class Classifier:
    design: PaperDesign
    weights: Weights
    threshold: float


@dataclass(frozen=True)
class Trained:
    federation: Federation
    estimator: Weights
    classifiers: Sequence[Classifier]
    curves: Curves  # the accuracy is the last classifier's


def train(federation: Federation) -> Trained:
    design, rounds, seed = PaperDesign(window=federation.window), federation.rounds, federation.group.seed
    studies = federation.group.studies(design)
    members = studies[: federation.devices]

    estimators = list(rounds_of(design, members, None, rounds, seed))
    held_out = Examples.joined([study.validation(None) for study in studies])
    forecasts = (predictor(design, Tier.ESTIMATOR, weights)(held_out.windows) for weights in estimators)
    rmse_mg_dl = tuple(CHANGE_MG_DL * Mean.of((each - held_out.targets) ** 2).root for each in forecasts)
    estimator = predictor(design, Tier.ESTIMATOR, estimators[-1])

    classifiers, history = [], []
    for body in federation.bodies:
        design = PaperDesign(window=federation.window, body=body)
        history = list(rounds_of(design, members, estimator, rounds, seed))
        last = predictor(design, Tier.CLASSIFIER, history[-1])
        sweep = np.sum([study.sweep(estimator, last) for study in members], axis=0)
        classifiers.append(Classifier(design, history[-1], THRESHOLDS[design.choose_threshold(sweep)]))

    held_out = Examples.joined([study.validation(estimator) for study in studies])
    logits = (predictor(design, Tier.CLASSIFIER, weights)(held_out.windows) for weights in history)
    accuracy = tuple(Confusion.of(held_out.targets[:, 0] == 1, each[:, 0] > 0).accuracy for each in logits)
    return Trained(federation, estimators[-1], classifiers, Curves(rmse_mg_dl=rmse_mg_dl, accuracy=accuracy))
