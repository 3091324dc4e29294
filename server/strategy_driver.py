"""Leads a Flower strategy through a tier's rounds: `configure_train`, and then `aggregate_train`.

All that the strategy sees is in the provider's evidence. So a resumed run and an audit bring a new strategy
into the same state, by leading it through the stored rounds.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message
from flwr.serverapp.strategy import Strategy
from pydantic import ValidationError

from isletguard.core.errors import FederationError, IsletGuardError
from isletguard.core.plugins import Plugin
from isletguard.core.seeds import seeded_globals, stream
from isletguard.fl.messages import TrainingConfig
from isletguard.fl.network import Tier, Weights
from isletguard.flower.listing_grid import ListingGrid
from isletguard.flower.weight_records import record_of, weights_of
from isletguard.server import aggregation
from isletguard.server.aggregation import WeightedUpdate
from isletguard.server.evidence import RoundEvidence
from isletguard.server.sampling import sample
from isletguard.server.strategies import STRATEGIES, AggregationPolicy

# Flower's examples spell these keys in several ways.
_SYNONYMS = {"lr": "learning_rate", "epochs": "local_epochs", "mu": "proximal_mu"}
_log = logging.getLogger(__name__)


class StrategyDriver:
    """Holds one tier's strategy. Call `configure` and then `aggregate`, for each round in order."""

    def __init__(self, policy: AggregationPolicy, tier: Tier, members: Iterable[str]) -> None:
        self._policy, self._tier = policy, tier
        # Flower's node ids differ from run to run, so the strategy gets each member's place among the names.
        self._nodes = {name: node for node, name in enumerate(sorted(members), 1)}
        self._plugin = policy.strategy if isinstance(policy.strategy, Plugin) else None
        self._ignored: set[str] = {"server_round"}
        self._strategy: Strategy | None = None
        with seeded_globals(stream(policy.seed, "strategy", tier)):
            if self._plugin:
                self._strategy = build_own_strategy(self._plugin)
            elif lasting := STRATEGIES[str(policy.strategy)].lasting:
                self._strategy = lasting(policy)

    @property
    def has_state(self) -> bool:
        """Whether the strategy lasts from round to round. If not, it needs no replay and reads no model."""
        return self._strategy is not None

    def configure(self, round_: int, model: Weights) -> dict[str, TrainingConfig | None]:
        """Return the devices to ask in this round, and how the strategy wants each to train."""
        offered = {self._nodes[name]: name for name in sample(self._policy, self._nodes, self._tier, round_)}
        if self._strategy is None:
            return dict.fromkeys(offered.values())
        self._check_minimums(len(offered))
        grid = ListingGrid(list(offered), self._policy.timeout_s)
        with self._calling(stream(self._policy.seed, "configure", self._tier, round_)), grid.identity():
            sent = self._strategy.configure_train(round_, record_of(model), ConfigRecord(), grid)
            by_node: dict[int, Message] = {each.metadata.dst_node_id: each for each in sent}
        if not by_node or not by_node.keys() <= offered.keys():
            raise self._fault(f"must address one or more of the grid's nodes in {self._tier} round {round_}")
        return {name: self._config(by_node[node], model) for node, name in offered.items() if node in by_node}

    def aggregate(
        self, model: Weights, evidence: RoundEvidence, updates: Sequence[WeightedUpdate]
    ) -> Weights:
        """Combine the round's accepted updates into the next global model."""
        if self._strategy is None:
            return aggregation.aggregate(self._policy, updates, len(evidence.refused))
        replies = [
            aggregation.as_reply(each, self._nodes[each.name])
            for each in sorted(updates, key=lambda each: each.name)
        ]
        rng = stream(self._policy.seed, "aggregate", self._tier, evidence.round)
        if _adds_privacy_noise(self._strategy):
            # The seed is public. The salts come from the operating system, and only the provider has all.
            rng = stream(0, *(each.salt.hex() for each in evidence.accepted))
        with self._calling(rng):
            answer = self._strategy.aggregate_train(evidence.round, replies)
        if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[0], ArrayRecord | None)):
            raise self._fault("must return an ArrayRecord and its metrics from aggregate_train")
        # In Flower, a round without a result leaves the model as it is.
        if answer[0] is None:
            return model
        with self._calling(rng), np.errstate(over="ignore"):
            weights = {name: each.astype(np.float32) for name, each in _by_name(answer[0], model).items()}
        if fault := aggregation.find_malformation(weights, model):
            raise self._fault(f"gave a malformed model in {self._tier} round {evidence.round}: {fault}")
        return weights

    def _config(self, message: Message, model: Weights) -> TrainingConfig:
        """Read how a message wants its device to train."""
        for record in message.content.array_records.values():
            sent = _by_name(record, model)
            if sent.keys() != model.keys() or not all(np.array_equal(sent[n], model[n]) for n in model):
                raise self._fault("sends other arrays than the global model, which alone a device will train")
        fields: dict[str, object] = {}
        for config in message.content.config_records.values():
            for key, value in config.items():
                name = key.replace("-", "_")
                if (name := _SYNONYMS.get(name, name)) in TrainingConfig.model_fields:
                    fields[name] = value
                elif name not in self._ignored:
                    _log.warning("The devices do not know the strategy's config key %r, and ignore it", key)
                    self._ignored.add(name)
        try:
            return TrainingConfig.model_validate(fields | {"reports_loss": self._plugin is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            cause = f"sets {problem['loc'][0]} to {problem['input']!r}: {problem['msg'].lower()}"
            raise self._fault(cause) from None

    def _check_minimums(self, offered: int) -> None:
        """Refuse a strategy that would wait for more nodes than the round has."""
        strategy = getattr(self._strategy, "strategy", self._strategy)  # Flower's wrappers hold another
        for name in ("min_train_nodes", "min_available_nodes"):
            if isinstance(least := getattr(strategy, name, 0), int) and least > offered:
                raise self._fault(f"has {name}={least}, but a round has only {offered} to ask")

    @contextmanager
    def _calling(self, rng: np.random.Generator) -> Iterator[None]:
        with seeded_globals(rng), self._plugin.guard() if self._plugin else nullcontext():
            yield

    def _fault(self, predicate: str) -> IsletGuardError:
        if self._plugin:
            return self._plugin.fault(predicate)
        return FederationError(f"{self._policy.strategy} {predicate}")


def build_own_strategy(plugin: Plugin) -> Strategy:
    """Return a fresh strategy from a class or a factory, or a copy of an instance."""
    given = plugin.target
    if hasattr(given, "aggregate_fit"):
        raise plugin.fault("is of Flower's deprecated API; derive it from one in flwr.serverapp.strategy")
    if isinstance(given, Strategy):
        try:
            return deepcopy(given)
        except Exception as error:
            raise plugin.fault(f"cannot be copied ({error}); pass a function that builds it") from error
    if not isinstance(built := plugin(), Strategy):
        kind = f"{type(built).__module__}.{type(built).__name__}"
        raise plugin.fault(f"must give a Strategy of flwr.serverapp.strategy, not a {kind}")
    return built


def _adds_privacy_noise(strategy: Strategy) -> bool:
    return any(kind.__module__.startswith("flwr.serverapp.strategy.dp_") for kind in type(strategy).__mro__)


def _by_name(record: ArrayRecord, model: Mapping[str, object]) -> Weights:
    """Convert a record to weights. One that was made from a list has its arrays in the model's order."""
    weights = weights_of(record)
    if list(weights) == [str(index) for index in range(len(model))]:
        return dict(zip(sorted(model), weights.values(), strict=True))
    return weights
