"""Trains four classifiers to tell good pumps from bad ones, in ten cycles (Al-Hamadi et al., section 7.1)."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from isletguard.analyses.readiness.compliance import Criterion, DeviceCompliance, assess
from isletguard.analyses.readiness.events import EVENTS_PER_DAY, NOISE, Events, PumpAttack, Pumps, days_for
from isletguard.analyses.readiness.forecast import ReliabilityGoal, forecast
from isletguard.analyses.readiness.histories import FailureCounts, SharedEvents
from isletguard.analyses.readiness.results import Cycle, LearningResult, NoiseLevel, ReadinessExperiment
from isletguard.core.progress import Stage
from isletguard.core.seeds import stream
from isletguard.core.signals import Flags, Floats
from isletguard.fl.metrics import Confusion
from isletguard.simulator.attacks import RULE_BREAKERS

Judge = Callable[[Events], Flags]  # which events are attacks

# The paper gives no settings, so these are scikit-learn's defaults.
CLASSIFIERS: dict[str, Callable[[int], Any]] = {
    "RF": lambda seed: RandomForestClassifier(random_state=seed),
    "KNN": lambda _: make_pipeline(StandardScaler(), KNeighborsClassifier()),
    "ANN": lambda seed: make_pipeline(StandardScaler(), MLPClassifier(random_state=seed)),
    "GB": lambda seed: GradientBoostingClassifier(random_state=seed),
}
LEADING = "RF"
_ATTACKERS: dict[str, PumpAttack] = {name: (name, kind.size) for name, kind in RULE_BREAKERS.items()}
_RANDOM: dict[str, PumpAttack] = {str(chance): ("random", chance) for chance in (0.1, 0.2, 0.3, 0.4, 0.5)}
RECKLESS = _ATTACKERS["reckless"]
_EVERY_ATTACKER = list(dict.fromkeys([*_ATTACKERS.values(), *_RANDOM.values()]))


@dataclass(frozen=True)
class ReadinessConfig:
    """Holds the experiment's settings.

    The default sizes are the paper's. Its 71,184 records are those of eight patients.
    """

    seed: int
    criterion: Criterion
    goal: ReliabilityGoal
    noise: NoiseLevel = "none"
    patients: int = 8
    cycles: int = 10
    records_per_cycle: int = 200
    test_events: int = 14_000  # of each pump


@dataclass(frozen=True)
class TestedCycle:
    """Holds a cycle's result, and its misclassifications by patient and day."""

    result: Cycle
    errors: Floats


class Testbed:
    """Simulates the pumps, and trains and tests classifiers on their events.

    Training records come from the first days, and test events from the days after them.
    """

    def __init__(self, config: ReadinessConfig, stage: Stage) -> None:
        self._config = config
        self._training_days = range(1 + days_for(config.cycles * config.records_per_cycle // config.patients))
        first = self._training_days.stop
        self._test_days = range(first, first + days_for(config.test_events // config.patients))
        self._pumps = Pumps([None, *_EVERY_ATTACKER], config.patients, self._test_days.stop, config.seed)
        with stage("simulate", self._test_days.stop) as advance:
            for _ in range(self._test_days.stop):
                self._pumps.simulate_day()
                advance()

    def events(self, attacker: PumpAttack | None, noise: NoiseLevel, training: bool = False) -> Events:
        """Return one pump's training or test events, with noise. None is the good pump."""
        config = self._config
        if training:
            events = self._pumps.events(attacker, self._training_days)
        else:
            events = self._pumps.events(attacker, self._test_days, config.test_events // config.patients)
        return events.noisy(NOISE[noise], stream(config.seed, "noise", str(attacker), training))

    def train(self, name: str, cycle: int, noise: NoiseLevel) -> Judge:
        """Train the named classifier on all records up to this cycle.

        Each cycle adds as many records of the good pump as of the reckless one to those before.
        """
        features, attacked, count = [], [], cycle * self._config.records_per_cycle // 2
        for attacker in (None, RECKLESS):
            events = self.events(attacker, noise, training=True)
            order = stream(self._config.seed, "records", str(attacker)).permutation(events.attacked.size)
            drawn = events[np.unravel_index(order[:count], events.attacked.shape)]
            features.append(drawn.features)
            attacked.append(drawn.attacked)
        model = CLASSIFIERS[name](int(stream(self._config.seed, name).integers(2**32)))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(np.concatenate(features), np.concatenate(attacked))
        return lambda events: model.predict(events.features.reshape(events.attacked.size, -1)).reshape(
            events.attacked.shape
        )

    def test(self, judge: Judge, cycle: int, noise: NoiseLevel, *attackers: PumpAttack) -> list[TestedCycle]:
        """Test a classifier on the good pump beside each of these bad ones."""
        good, good_confusion, good_errors = self._assess_pump(judge, None, noise)
        trials = []
        for attacker in attackers:
            bad, confusion, errors = self._assess_pump(judge, attacker, noise)
            confusion += good_confusion
            result = Cycle(
                cycle=cycle,
                training_records=cycle * self._config.records_per_cycle,
                rate=1 - confusion.accuracy,
                confusion=confusion,
                compliance=assess(good, bad),
            )
            trials.append(TestedCycle(result, good_errors + errors))
        return trials

    def _assess_pump(
        self, judge: Judge, attacker: PumpAttack | None, noise: NoiseLevel
    ) -> tuple[DeviceCompliance, Confusion, Floats]:
        events, rng = self.events(attacker, noise), stream(self._config.seed, "watch", str(attacker))
        compliant = NOISE[noise].misread(~judge(events), rng)
        confusion = Confusion.of(events.attacked.ravel(), ~compliant.ravel())
        wrong = compliant == events.attacked
        by_day = np.add.reduceat(wrong.astype(float), range(0, wrong.shape[1], EVENTS_PER_DAY), axis=1)
        return DeviceCompliance(compliant, self._config.criterion, rng), confusion, by_day.ravel()


def run_experiment(config: ReadinessConfig, stage: Stage) -> ReadinessExperiment:
    """Train and test each classifier in each cycle, then the leading one at each level of noise."""
    testbed, last = Testbed(config, stage), config.cycles
    trials: dict[tuple[str, PumpAttack], list[TestedCycle]] = {}
    learners = {}
    for name in CLASSIFIERS:
        with stage(name, last) as advance:
            for cycle in range(1, last + 1):
                judge, attackers = (
                    testbed.train(name, cycle, config.noise),
                    _attackers_for(name, cycle == last),
                )
                results = testbed.test(judge, cycle, config.noise, *attackers)
                for attacker, result in zip(attackers, results, strict=True):
                    trials.setdefault((name, attacker), []).append(result)
                advance()
        tried = trials[name, RECKLESS]
        learners[name] = LearningResult(
            cycles=_results(tried), forecast=forecast(history_of(tried), config.goal)
        )
    noise_levels = {}
    with stage("noise", len(NOISE)) as advance:
        for level in NOISE:
            (trial,) = testbed.test(testbed.train(LEADING, last, level), last, level, RECKLESS)
            noise_levels[level] = trial.result
            advance()
    return ReadinessExperiment(
        seed=config.seed,
        noise=config.noise,
        patients=config.patients,
        test_events=testbed.events(None, config.noise).attacked.size,
        classifiers=learners,
        rules=testbed.test(lambda events: events.indicated, 0, config.noise, RECKLESS)[0].result,
        attackers={name: _results(trials[LEADING, attacker]) for name, attacker in _ATTACKERS.items()},
        attack_probabilities={
            name: trials[LEADING, attacker][-1].result for name, attacker in _RANDOM.items()
        },
        noise_levels=noise_levels,
    )


def _attackers_for(classifier: str, is_last_cycle: bool) -> list[PumpAttack]:
    if classifier != LEADING:
        return [RECKLESS]
    return _EVERY_ATTACKER if is_last_cycle else list(_ATTACKERS.values())


def _results(trials: list[TestedCycle]) -> list[Cycle]:
    return [each.result for each in trials]


def history_of(trials: list[TestedCycle]) -> FailureCounts:
    """Return the cycles' misclassifications as a history.

    A classifier learns nothing while it is tested, so time is counted in training records.
    """
    cycles, by_day = _results(trials), np.column_stack([each.errors for each in trials])
    return FailureCounts.of_tests(
        [each.training_records for each in cycles], [each.confusion for each in cycles], SharedEvents(by_day)
    )
