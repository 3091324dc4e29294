"""Runs the whole formal analysis of a table of readings, from fitting the models to the result."""

from collections.abc import Sequence
from typing import Any, get_args

from isletguard.analyses.threats import survey
from isletguard.analyses.threats.config import FormalAnalysisConfig
from isletguard.analyses.threats.fitting import Fitted, accepted_share
from isletguard.analyses.threats.panels import panels
from isletguard.analyses.threats.readings import Readings
from isletguard.analyses.threats.results import (
    AttackerLimits,
    DecisionKind,
    FoundAttack,
    GoalVerdict,
    ModelComparison,
    Resiliency,
    Threats,
)
from isletguard.analyses.threats.smallest import Finding
from isletguard.analyses.threats.solving import SolverQuery
from isletguard.analyses.threats.survey import GoalAnalysis
from isletguard.analyses.threats.system import AttackerCapability, AttackGoal, ForgedReading, System
from isletguard.core.errors import InputError
from isletguard.core.progress import Stage

TRUSTED_SHARE = 0.9
_MAX_TRIED = 400  # rows of a label that are checked for being usable, unless more are asked for


class FormalAnalysis:
    """Fits the models to the readings when it is made, and then attacks them with the solver."""

    def __init__(self, readings: Readings, config: FormalAnalysisConfig, stage: Stage) -> None:
        self._readings, self._config, self._stage = readings, config, stage
        self._names = readings.label_names
        reachable = frozenset(map(readings.sensor, config.reachable or readings.sensors))
        max_sensors = min(config.max_sensors or len(reachable), len(reachable))
        self.capability = AttackerCapability(reachable, max_sensors, config.max_change)
        self._target = None if config.target is None else readings.label(config.target)
        self._chosen = None if config.row is None else readings.index(config.row)
        self._notes = list(readings.notes)
        with stage("fit", len(self._names)) as advance:
            self.fitted = Fitted.of(readings, config.anomaly_model, config.accept, config.seed, advance)
            self.system = self.fitted.system(config.model)
            self._labels = self.fitted.labels()
            tried = _MAX_TRIED + 2 * config.rows_per_label
            self._passing = [
                self.fitted.passing(self.system, each, tried) for each in range(len(self._names))
            ]

    def result(self) -> Threats:
        """Attack every goal, and sum up the attacks, the proofs and the sensors to protect."""
        readings, config, capability = self._readings, self._config, self.capability
        goals = self.goals()
        with self._stage("attacks", len(goals)) as advance:
            examined = []
            for _, goal in goals:
                examined.append(GoalAnalysis.of(self.query(goal)))
                advance()
            protection = survey.protection(examined, capability, readings.sensors, self.query)
        rows = [int(readings.numbers[index]) for index, _ in goals]
        found = sorted(
            (
                (row, each.goal, forgery, each.smallest)
                for row, each in zip(rows, examined, strict=True)
                if (forgery := each.smallest.forgery)
            ),
            key=lambda attack: (len(attack[2].sensors), attack[2].change),
        )
        self._note_weak_proofs(goals)
        compare = config.row is None if config.compare is None else config.compare
        return Threats(
            seed=config.seed,
            rows=len(readings.labels),
            sensors=list(readings.sensors),
            model=config.model,
            anomaly_model=config.anomaly_model,
            accuracy=self.fitted.accuracy(self.system),
            majority_accuracy=self.fitted.majority_accuracy(),
            accepted_share=accepted_share(self._labels),
            labels=self._labels,
            attacker=AttackerLimits(
                reachable=[readings.sensors[sensor] for sensor in sorted(capability.reachable)],
                max_sensors=capability.sensors,
                max_change=capability.change,
                target=None if self._target is None else self._names[self._target],
            ),
            timeout_s=config.timeout_s,
            verdicts=[
                GoalVerdict(
                    **self._goal_fields(row, each.goal),
                    status=each.smallest.status,
                    safe_sensors=each.smallest.safe_sensors,
                )
                for row, each in zip(rows, examined, strict=True)
            ],
            attacks=[self._attack(row, goal, forgery, finding) for row, goal, forgery, finding in found],
            resiliency=self._resiliency(examined),
            grid=survey.grid(examined, capability),
            sensor_use=survey.sensor_use(examined, capability, readings.sensors),
            protection=protection,
            comparison=self._comparison(goals) if compare else [],
            panels=panels(self.fitted, *found[-1][1:3]) if found else [],
            notes=self._notes,
        )

    def query(self, goal: AttackGoal, system: System | None = None) -> SolverQuery:
        """Prepare the solver for a goal, by default against the configured decision model."""
        return SolverQuery(system or self.system, goal, self.capability, self._config.timeout_s)

    def goals(self) -> list[tuple[int, AttackGoal]]:
        """Return the goals to attack, each with the index of its row.

        Unless one row was chosen, the rows are held-out ones that pass as their own label (eq. 20).
        """
        if self._chosen is not None:
            return [(self._chosen, goal) for goal in self._goals_of_chosen(self._chosen)]
        return [
            (index, AttackGoal(source, target, self._readings.values[index]))
            for source, passing in enumerate(self._passing)
            for index in sorted(
                passing[self.fitted.held_out[passing]][: self._config.rows_per_label].tolist()
            )
            for target in self._targets(source)
        ]

    def _targets(self, source: int) -> list[int]:
        return [each for each in range(len(self._names)) if each != source and self._target in (None, each)]

    def _goals_of_chosen(self, index: int) -> list[AttackGoal]:
        row, true, recorded = self._config.row, self._readings.values[index], self._readings.labels[index]
        source = int(self.system.model.predict(true[None])[0])
        if source == self._target:
            raise InputError(f"row {row} is decided as {self._names[source]} already; name another `target=`")
        if source != recorded:
            self._notes.append(
                f"Row {row} is decided wrongly with no attack: "
                f"as {self._names[source]}, not {self._names[recorded]}."
            )
        if not self.system.hulls[source].accepts(true):
            self._notes.append(
                f"Row {row} raises an alarm with no attack: it is outside its decision's hulls."
            )
        targets = [each for each in self._targets(source) if each != recorded or each == self._target]
        return [AttackGoal(source, target, true) for target in targets]

    def _note_weak_proofs(self, goals: Sequence[tuple[int, AttackGoal]]) -> None:
        zeros = (self._readings.values[[index for index, _ in goals]] == 0).any(axis=0)
        if names := [
            self._readings.sensors[each] for each in sorted(self.capability.reachable) if zeros[each]
        ]:
            self._notes.append(
                f"A relative limit allows no change of a zero. Some rows read zero in: {', '.join(names)}."
            )
        for label in self._labels:
            if label.accepted_share < TRUSTED_SHARE:
                self._notes.append(
                    f"The hulls of {label.name} accept only {label.accepted_share:.0%} of its "
                    f"{label.held_out_rows:,} held-out rows, which weakens proofs about it. "
                    "Raise --accept, or give it more rows."
                )

    def _goal_fields(self, row: int, goal: AttackGoal) -> dict[str, Any]:
        return {
            "row": row,
            "source": self._names[goal.source],
            "target": self._names[goal.target],
            "accepted_share": self._labels[goal.target].accepted_share,
        }

    def _attack(self, row: int, goal: AttackGoal, forgery: ForgedReading, finding: Finding) -> FoundAttack:
        altered = {self._readings.sensors[sensor]: sensor for sensor in forgery.sensors}
        return FoundAttack(
            **self._goal_fields(row, goal),
            sensors=list(altered),
            values={name: forgery.forged[sensor] for name, sensor in altered.items()},
            true_values={name: forgery.true[sensor] for name, sensor in altered.items()},
            change=forgery.change,
            safe_change=finding.safe_change,
            minimal=finding.is_minimal(self.capability),
        )

    def _resiliency(self, examined: Sequence[GoalAnalysis]) -> list[Resiliency]:
        pairs = [(source, target) for source in range(len(self._names)) for target in self._targets(source)]
        findings: dict[tuple[int, int], list[Finding]] = {pair: [] for pair in pairs if self._chosen is None}
        for each in examined:
            findings.setdefault((each.goal.source, each.goal.target), []).append(each.smallest)
        found = []
        with self._stage("resiliency", len(findings)) as advance:
            for (source, target), of_pair in findings.items():
                found.append(self._resiliency_of(AttackGoal(source, target), of_pair))
                advance()
        by_source = [[each for each in found if each.source == name] for name in self._names]
        return found + [survey.to_any_label(each) for each in by_source if len(each) > 1]

    def _resiliency_of(self, goal: AttackGoal, findings: Sequence[Finding]) -> Resiliency:
        of_any = None
        if self._chosen is None:
            known = [each.forgery for each in findings if each.forgery]
            passing = self._readings.values[self._passing[goal.source]]
            of_any = survey.bound_for_any_reading(self.query(goal), known, passing)
        return Resiliency(
            source=self._names[goal.source],
            target=self._names[goal.target],
            rows=len(findings),
            of_rows=survey.weakest(map(survey.bound, findings)),
            of_any_reading=of_any,
            accepted_share=self._labels[goal.target].accepted_share,
        )

    def _comparison(self, goals: Sequence[tuple[int, AttackGoal]]) -> list[ModelComparison]:
        """Attack each decision model behind the same hulls, on the rows that all decide alike."""
        comparisons = []
        with self._stage("fit others", 1):
            systems = {
                kind: self.system if kind == self._config.model else self.fitted.system(kind)
                for kind in get_args(DecisionKind)
            }
        shared = [
            goal
            for index, goal in goals
            if all(
                each.model.predict(self._readings.values[[index]]) == goal.source for each in systems.values()
            )
        ]
        with self._stage("compare", len(systems) * len(shared)) as advance:
            for kind, system in systems.items():
                findings = []
                for goal in shared:
                    findings.append(survey.exposure(self.query(goal, system)))
                    advance()
                comparisons.append(
                    ModelComparison(
                        model=kind,
                        accuracy=self.fitted.accuracy(system),
                        one_sensor_attacks=survey.count(findings, 1).attacks,
                        **dict(survey.count(findings, self.capability.sensors)),
                    )
                )
        return comparisons
