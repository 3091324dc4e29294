"""Reads the models and updates of finished open rounds, and scores them, for the reward rules that ask."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache

import numpy as np

from isletguard.fl import network
from isletguard.fl.network import Tier, Weights
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.server.evidence import EvidenceFolder
from isletguard.server.screening import ValidationLoss

# A model that overflows on the provider's data has this utility.
_LEAST_UTILITY = -1e6


class StoredRounds:
    """Holds one round in memory at a time. `cids` has each model's id in the store, by tier and round."""

    def __init__(
        self,
        cids: Mapping[tuple[Tier, int], str],
        store: ContentStore,
        evidence: EvidenceFolder,
        validation_loss: ValidationLoss,
    ) -> None:
        self._cids, self._store, self._evidence = cids, store, evidence
        self._validation_loss = validation_loss
        self.model, self.updates = lru_cache(1)(self._model), lru_cache(1)(self._updates)
        self._loss, self._first_loss = cache(self._tier_loss), cache(self._loss_before)

    def utility(self, tier: Tier, round_: int, samples: Mapping[str, int]) -> float:
        """Return the share by which the mean of these devices' updates, so weighted, lowers the loss."""
        if not samples:
            return 0.0
        updates, total = self.updates(tier, round_), sum(samples.values())
        mean = {
            array: np.asarray(sum(count / total * updates[name][array] for name, count in samples.items()))
            for array in self.model(tier, round_ - 1)
        }
        return max(1 - self._loss(tier)(mean) / self._first_loss(tier, round_), _LEAST_UTILITY)

    def _model(self, tier: Tier, round_: int) -> Weights:
        return _read_only(network.decode(self._store.get(self._cids[tier, round_])))

    def _updates(self, tier: Tier, round_: int) -> Mapping[str, Weights]:
        updates = self._evidence.updates(self._evidence.load(tier, round_))
        return {each.name: _read_only(each.weights) for each in updates}

    def _tier_loss(self, tier: Tier) -> Callable[[Weights], float]:
        estimator = self._model(*max(key for key in self._cids if key[0] is Tier.ESTIMATOR))
        return self._validation_loss(tier, {Tier.ESTIMATOR: estimator})

    def _loss_before(self, tier: Tier, round_: int) -> float:
        return self._loss(tier)(self.model(tier, round_ - 1))


def _read_only(weights: Weights) -> Weights:
    """Keep a user's rule from changing in place what it will be given again."""
    for values in weights.values():
        values.flags.writeable = False
    return weights
