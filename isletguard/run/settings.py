"""Defines a run's settings: their defaults and limits, and which of them go together."""

from contextlib import suppress
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from isletguard.clients.byzantine import Poison
from isletguard.clients.population import LEAST_SCALE, MOST_SCALE
from isletguard.core.plugins import Plugin, part_setting
from isletguard.core.values import Value
from isletguard.fl.detectors.base import BaseDetectorSpec, DataRequirements
from isletguard.fl.detectors.registry import DEFAULT_DESIGN, DESIGNS, DetectorSpec
from isletguard.fl.messages import FEWEST_EXAMPLES
from isletguard.fl.private.privacy import MAX_DELTA, MAX_PUBLIC_EPSILON, Delta, Epsilon, PrivacyBudget
from isletguard.fl.private.terms import FEWEST_MEMBERS, MAX_EXAMPLES
from isletguard.run.patients import are_named, parse_patients
from isletguard.run.reward_settings import Rewards
from isletguard.server.rewards import RULES
from isletguard.server.roster import MAX_WEIGHT, parse_weights
from isletguard.server.strategies import AggregationPolicy, StrategyChoice, fewest_devices
from isletguard.simulator.conditions import CONDITIONS, EVERYDAY, Conditions
from isletguard.simulator.scenarios import Scenario

MAX_CLIENTS = 10_000
_TEST_SAMPLE = 200
_SIMULATION_ONLY = ("patients", "vary_patients", "data_alpha", "attack_alpha")
_Concentration = Annotated[float, Field(ge=0.01, le=1e6)]
_Weight = Annotated[int, Field(ge=1, le=MAX_WEIGHT)]


def _as_weights(given: object) -> object:
    return parse_weights(str(given)) if isinstance(given, str | int) else given


def requirements_of(detector: object) -> DataRequirements:
    """Return the data requirements of a design, or of a table of settings that is yet to be validated.

    What names no known design gets the default design's, and is left for validation to refuse.
    """
    if isinstance(detector, BaseDetectorSpec):
        return detector.requirements
    name = str(detector.get("design")) if isinstance(detector, dict) else DEFAULT_DESIGN
    return DESIGNS.get(name, DESIGNS[DEFAULT_DESIGN]).requirements


class Settings(Value):
    """Holds all that a configuration file can set for a run."""

    clients: int = Field(default=5, ge=1, le=MAX_CLIENTS)
    rounds: int = Field(default=20, ge=1, le=10_000)
    seed: int = Field(default=0, ge=0, lt=2**63)
    data_scale: float | None = Field(default=None, ge=LEAST_SCALE, le=MOST_SCALE)
    patients: Annotated[tuple[str, ...], BeforeValidator(parse_patients)] = ()
    """One name for each device, or the groups from which the patients come."""
    vary_patients: bool = False
    data_alpha: _Concentration | None = None
    attack_alpha: _Concentration | None = None
    detector: DetectorSpec = DESIGNS[DEFAULT_DESIGN](design=DEFAULT_DESIGN)
    conditions: Conditions = EVERYDAY
    private: bool = False
    """Whether two aggregators hold shares of the updates. `read_settings` makes it so for real people."""
    epsilon: Epsilon | None = None
    """Makes private training differentially private for each person, over the whole run."""
    delta: Delta = MAX_DELTA
    round_examples: int | None = Field(default=None, ge=FEWEST_EXAMPLES, le=MAX_EXAMPLES)
    """How many examples each member draws in a round of private training, if not the design's number."""
    weights: Annotated[tuple[_Weight, ...], BeforeValidator(_as_weights)] = ()
    """One for each device, in their order. With them, no count that a device reports has any effect."""
    reward: Annotated[str | Plugin, part_setting("reward rule", "reward", RULES)] = "samples"
    rewards: Rewards = Field(default=Rewards(), validate_default=True)
    scenarios: tuple[Scenario, ...] = ()
    strategy: StrategyChoice = "fedavg"
    proximal_mu: float = Field(default=0.01, ge=0, le=1000)
    server_learning_rate: float = Field(default=0.1, gt=0, le=10)
    participation: float = Field(default=1.0, gt=0, le=1)
    dropout: float = Field(default=0.0, ge=0, lt=1)
    test_devices: int | None = Field(default=None, ge=1)
    """How many devices choose the threshold and test the detector."""
    tolerated: int | None = Field(default=None, ge=1)
    screening: bool = True
    quorum: int | None = Field(default=None, ge=1)
    timeout_s: float = Field(default=600.0, gt=0, le=86_400)
    poisoned: int = Field(default=0, ge=0)
    poison: Annotated[str | Plugin, part_setting("hostile device", "poison", get_args(Poison))] = (
        "times-minus-2"
    )
    poisoned_from_round: int = Field(default=1, ge=1)
    members_consent: bool = False
    """The user's statement that every real person in the run agrees to its models being public."""

    @property
    def allows_publication(self) -> bool:
        """Whether models may be public although real people's data trained them."""
        return self.members_consent or (self.epsilon is not None and self.epsilon <= MAX_PUBLIC_EPSILON)

    @property
    def privacy_budget(self) -> PrivacyBudget | None:
        return PrivacyBudget(epsilon=self.epsilon, delta=self.delta) if self.epsilon else None

    @property
    def policy(self) -> AggregationPolicy:
        asked = max(int(self.participation * self.clients + 0.5), 1)
        tolerated = self.tolerated or max(asked // 5, 1)
        # Dropouts stop short of the quorum, so a majority would keep their rate under the one asked for.
        usual = max(1 if self.dropout else asked // 2 + 1, FEWEST_MEMBERS if self.private else 1)
        return AggregationPolicy(
            strategy=self.strategy,
            tolerated=tolerated,
            screening=self.screening,
            devices=self.clients,
            quorum=self.quorum or max(usual, fewest_devices(self.strategy, tolerated)),
            timeout_s=self.timeout_s,
            asked=asked,
            test_devices=self.test_devices or min(max(asked, _TEST_SAMPLE), self.clients),
            dropout=self.dropout,
            seed=self.seed,
            proximal_mu=self.proximal_mu,
            server_learning_rate=self.server_learning_rate,
        )

    def simulation_only(self) -> list[str]:
        """Return the keys of those settings in use that mean nothing for real records."""
        return [key for key in _SIMULATION_ONLY if getattr(self, key)]

    @field_validator("rewards")
    @classmethod
    def _size_rewards(cls, rewards: Rewards, info: ValidationInfo) -> Rewards:
        return rewards.sized_for(info.data.get("clients", 1), equal_pay=info.data.get("reward") == "equal")

    @model_validator(mode="after")
    def _suits_differential_privacy(self) -> Self:
        if self.epsilon is None and self.delta != MAX_DELTA:
            raise ValueError("delta is for differential privacy; drop it, or give `epsilon=`")
        if self.epsilon and not self.private:
            raise ValueError("`epsilon=` needs private training; drop it, or drop `private=False`")
        if self.epsilon and self.screening:
            raise ValueError(
                "the verdicts of screening would not keep to `epsilon=`; drop the setting screening"
            )
        return self

    @model_validator(mode="after")
    def _suits_private_training(self) -> Self:
        if not self.private:
            if self.round_examples:
                raise ValueError("round_examples is for private training; drop it, or pass `private=True`")
            return self
        obstacles = {
            f"needs {FEWEST_MEMBERS} members or more, and this run has {self.clients}. Add more": (
                self.clients < FEWEST_MEMBERS
            ),
            f"adds up at least {FEWEST_MEMBERS} updates, and the quorum is {self.quorum}. Raise it": (
                self.policy.quorum < FEWEST_MEMBERS
            ),
            f"only adds updates up, and cannot follow the strategy {self.strategy}. Drop `strategy=`": (
                self.strategy != "fedavg"
            ),
            f"has no single update or count for the reward rule {self.reward}. Use `reward=equal`": (
                isinstance(self.reward, str) and self.reward != "equal"
            ),
            "asks every member in every round. Drop participation and dropout": (
                self.participation < 1 or self.dropout > 0
            ),
            "tests on every member. Drop test_devices": self.policy.test_devices < self.clients,
        }
        if obstacle := next((text for text, applies in obstacles.items() if applies), None):
            raise ValueError(
                f"private training {obstacle}, or pass `private=False` to let the provider see each update"
            )
        return self

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        policy = self.policy
        fewest = fewest_devices(self.strategy, policy.tolerated)
        has = "run has" if policy.asked == self.clients else "participation gives a round"
        if (count := min(policy.asked, policy.quorum)) < fewest:
            raise ValueError(
                f"{self.strategy} needs {fewest} devices to withstand {policy.tolerated} hostile, but the "
                f"{has if count == policy.asked else 'quorum is'} {count}"
            )
        if policy.quorum > policy.asked:
            raise ValueError(f"the quorum is {policy.quorum}, but the {has} {policy.asked} devices")
        if not policy.quorum <= policy.test_devices <= self.clients:
            raise ValueError(
                f"test_devices must be from the quorum of {policy.quorum} to the run's {self.clients} "
                f"devices, not {policy.test_devices}"
            )
        if self.weights and len(self.weights) != self.clients:
            raise ValueError(
                f"`weights=` has {len(self.weights)} numbers, but the run has {self.clients} devices"
            )
        if self.poisoned >= self.clients:
            raise ValueError(f"{self.poisoned} poisoned devices of {self.clients} leave no honest one")
        if isinstance(self.poison, Plugin) and "poisoned" not in self.model_fields_set:
            raise ValueError(f"say with `poisoned=` how many devices follow {self.poison}")
        return self

    @model_validator(mode="after")
    def _patients_fit(self) -> Self:
        if are_named(self.patients) and len(self.patients) != self.clients:
            raise ValueError(f"patients names {len(self.patients)}, but the run has {self.clients} devices")
        if are_named(self.patients) and self.vary_patients:
            raise ValueError("vary_patients draws the patients, so patients can name only their groups")
        if self.attack_alpha and self.detector.requirements.attacks != "episodes":
            raise ValueError(
                f"attack_alpha needs kinds of attack, which the design {self.detector.design} lacks"
            )
        return self

    @property
    def history_scale(self) -> float:
        """The share of a full history that each device holds. A design may shrink it for many devices."""
        full_histories = self.detector.requirements.max_full_histories
        if self.data_scale is None and full_histories:
            return min(max(full_histories / self.clients, LEAST_SCALE), 1.0)
        return self.data_scale or 1.0

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, fields: Any) -> Any:
        """Fill in the defaults that depend on other settings: design, conditions, devices and reward rule."""
        if not isinstance(fields, dict):
            return fields
        if fields.get("epsilon") is not None:
            fields = {"private": True, "screening": False} | fields
        detector, conditions = fields.get("detector", {}), fields.get("conditions", {})
        if isinstance(detector, dict):
            detector = {"design": DEFAULT_DESIGN, **detector}
        if isinstance(conditions, dict):
            conditions = CONDITIONS[requirements_of(detector).conditions].model_dump() | conditions
        with suppress(ValueError):
            if isinstance(named := parse_patients(fields.get("patients")), list) and are_named(named):
                fields = {"clients": len(named)} | fields
        if fields.get("private") is True:
            fields = {"reward": "equal"} | fields
        return fields | {"detector": detector, "conditions": conditions}
