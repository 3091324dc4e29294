"""Compares a run's BiLSTM classifier with the other classifiers, as exported and as trained anew."""

from dataclasses import dataclass, field

import pandas as pd
from sklearn.preprocessing import FunctionTransformer

from isletguard.analyses.classifiers.models import Candidate
from isletguard.core.seeds import stream
from isletguard.core.signals import Flags, Floats
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.examples import Examples, Predictor
from isletguard.fl.network import Tier, Weights


def exported(design: DetectorSpec, classifier: Predictor) -> Candidate:
    """Return the run's exported classifier as a candidate, which learns nothing more."""

    def logits(model: Predictor, rows: Floats) -> Floats:
        return model(_windows(design, rows))[:, 0]

    return Candidate(classifier, logits, _unchanged, learns=False)


def retrained(design: DetectorSpec, rounds: int, seed: int) -> Candidate:
    """Return a candidate of the design's own architecture, which learns only from the others' rows."""
    # Loaded here, so that it is no part of the training time.
    import isletguard.fl.training  # noqa: F401

    return Candidate(_Retrained(design, rounds, seed), encoding=_unchanged)


@dataclass
class _Retrained:
    """Trains the second tier with the run's own schedule, as if one device held all the rows."""

    design: DetectorSpec
    rounds: int
    seed: int
    _weights: Weights = field(init=False)

    def fit(self, rows: Floats, malicious: Flags) -> None:
        from isletguard.fl.training import initial_weights, trainer

        shape = self.design.default_architecture(Tier.CLASSIFIER)
        schedule = self.design.schedule(Tier.CLASSIFIER)
        examples = Examples(_windows(self.design, rows), malicious[:, None].astype(rows.dtype))
        rng = stream(self.seed, "retrained")
        self._trainer, self._weights = trainer(shape), initial_weights(shape, rng)
        for done in range(self.rounds):
            self._weights = self._trainer.train(self._weights, examples, schedule, done / self.rounds, rng)

    def decision_function(self, rows: Floats) -> Floats:
        return self._trainer.predict(self._weights, _windows(self.design, rows))[:, 0]


def _windows(design: DetectorSpec, rows: Floats) -> Floats:
    return rows.reshape(len(rows), -1, design.architecture(Tier.CLASSIFIER).features)


def _unchanged(training: pd.DataFrame) -> FunctionTransformer:
    return FunctionTransformer(pd.DataFrame.to_numpy)
