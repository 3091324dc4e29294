"""Simulates the closed loop of patient, sensor, controller and pump, for many people at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isletguard.core import dosing
from isletguard.core.seeds import stream
from isletguard.core.sensor_limits import with_low_and_high
from isletguard.core.signals import LIMITS, SENSOR_RANGE_MG_DL, STEP_MIN, Flags, Floats, Integers, Signals
from isletguard.simulator import rules
from isletguard.simulator.actions import NO_ACTIONS, PersonActions
from isletguard.simulator.conditions import Conditions
from isletguard.simulator.controllers import Controller, ProportionalController
from isletguard.simulator.disturbances import Disturbances, draw_disturbances, stack_disturbances
from isletguard.simulator.patients import Cohort, cohort
from isletguard.simulator.perturbation import PERTURBATION_FIELDS, Attacker, Effect, Perturbation, Reaction
from isletguard.simulator.physiology import PatientModel

RESERVOIR_U = 300.0
_REFILL_BELOW_U = 40.0
# A person who sees a low reading eats, without telling the pump, and waits before eating again.
RESCUE_BELOW_MG_DL = 65.0
_RESCUE_G = 15.0
_RESCUE_WAIT_STEPS = 4
_MAX_PUMPED_U = np.array([[LIMITS["basal_u"][1]], [LIMITS["bolus_u"][1]]])


class ActiveAttacker(NamedTuple):
    """An attacker who reacts to one person during some steps, and the steps at which they have struck."""

    attacker: Attacker
    row: int
    steps: range
    struck: list[int]


class Loop:
    """A closed-loop simulation, whose arrays have one row for each person and one column for each step.

    `seen` fills up as the loop advances. The controller is a `ProportionalController` unless another is
    given.
    """

    def __init__(
        self, patients: Cohort, disturbances: Disturbances, controller: Controller | None = None
    ) -> None:
        self.patients = patients
        self.controller = ProportionalController() if controller is None else controller
        self.therapy = dosing.Therapy(patients.basal_u, patients.cr)
        self.disturbances = disturbances
        shape = disturbances.eaten_g.shape
        self.seen = Signals.unknown(*shape)
        self.blood_mg_dl = np.full(shape, np.nan)
        self.subcutaneous_mg_dl = np.full(shape, np.nan)
        self.delivered_u = np.full(shape, np.nan)  # what really went in, whatever the pump reported
        self.rule_broken = np.zeros(shape, bool)  # by an attacker
        self.low_alert = np.zeros(shape, bool)  # given by the controller, unless an attacker silences it
        self.attackers: list[ActiveAttacker] = []
        self.step = 0
        self._rescue_g = np.zeros(shape)
        self._model = PatientModel(patients)
        self._past_states = np.empty((shape[1], *self._model.state.shape))
        self._perturbations = {
            name: np.full(shape, getattr(Perturbation(), name)) for name in PERTURBATION_FIELDS
        }

    @property
    def recorded(self) -> Signals:
        """The signals as a trace holds them, with Low or High where the controller saw a sensor's limit."""
        return with_low_and_high(self.seen)

    @property
    def blood_now_mg_dl(self) -> Floats:
        """Blood glucose at the start of the coming step, where a finger-stick would measure it."""
        return self._model.blood_mg_dl

    @property
    def eaten_g(self) -> Floats:
        """The meals, the snacks and the food against low readings, whatever was announced."""
        return self.disturbances.eaten_g + self._rescue_g

    def announced_now_g(self, row: int) -> float:
        """Return the carbohydrate of which one person's controller is about to be told."""
        at = row, self.step
        return self.disturbances.announced_g[at] + self._perturbations["false_carbs_g"][at]

    def perturb(self, row: int, steps: int, effect: Effect) -> None:
        """Let an attack act on one person for the coming steps, on top of any that is under way."""
        if isinstance(effect, tuple):
            for each in effect:
                self.perturb(row, steps, each)
        elif isinstance(effect, Reaction):
            self.attackers.append(
                ActiveAttacker(effect.start(), row, range(self.step, self.step + steps), [])
            )
        else:
            present = {
                name: each[row, self.step : self.step + steps] for name, each in self._perturbations.items()
            }
            both = Perturbation(**present).then(effect)
            for name, values in present.items():
                values[:] = getattr(both, name)

    def forge_reading(self, row: int, glucose_mg_dl: float) -> bool:
        """Replace one person's present reading, or withhold it with NaN, and return whether it differs."""
        at, seen = (row, self.step), self.seen
        forged_mg_dl = np.clip(glucose_mg_dl, *SENSOR_RANGE_MG_DL).round()
        differs = not np.array_equal(forged_mg_dl, seen.glucose_mg_dl[at], equal_nan=True)
        delay_ms = np.fmax(seen.sensor_delay_ms[at], self.disturbances.sensor_delay_ms[at])
        seen.glucose_mg_dl[at] = forged_mg_dl
        seen.sensor_delay_ms[at] = np.nan if np.isnan(forged_mg_dl) else delay_ms
        return differs

    def advance(self, until: int | None = None, actions: PersonActions = NO_ACTIONS) -> None:
        """Simulate up to, but not including, the step `until`; by default to the end.

        The people take the `actions` at each of these steps.
        """
        while self.step < (self.seen.steps if until is None else until):
            now = Perturbation(**{name: values[:, self.step] for name, values in self._perturbations.items()})
            self._past_states[self.step] = self._model.state
            self._sense(now)
            for attacker, row, steps, struck in self.attackers:
                # `now` holds views, so it shows what the attacker adds.
                if self.step in steps and attacker.act(self, row):
                    struck.append(self.step)
            self.seen.meter_mg_dl[:, self.step] = actions.meter_mg_dl
            self.delivered_u[:, self.step] = self._dose(now, actions)
            self._metabolise(actions)
            self.step += 1

    def branch(self, rows: Integers, starts: Integers, before: int, after: int) -> "Loop":
        """Return a loop of copies of past moments, each with `before` steps of history and `after` to come.

        Left alone, a branch repeats what happened here, so an attack is the only difference.
        """
        span = rows[:, None], starts[:, None] + np.arange(-before, after)
        branch = Loop(
            self.patients[rows], self.disturbances[span], self.controller.branch(rows, starts, before)
        )
        branch.seen = self.seen[span]
        branch.blood_mg_dl, branch.subcutaneous_mg_dl = self.blood_mg_dl[span], self.subcutaneous_mg_dl[span]
        branch.rule_broken, branch.low_alert = self.rule_broken[span], self.low_alert[span]
        branch.delivered_u, branch._rescue_g = self.delivered_u[span], self._rescue_g[span]
        branch._model = PatientModel(branch.patients, self._past_states[starts, :, rows].T)
        branch.step = before
        return branch

    def _sense(self, attack: Perturbation) -> None:
        """Record true glucose, and the sensor's reading of it."""
        step, disturbances = self.step, self.disturbances
        self.blood_mg_dl[:, step] = self._model.blood_mg_dl
        self.subcutaneous_mg_dl[:, step] = self._model.subcutaneous_mg_dl
        taken_at = np.maximum(step - np.floor_divide(attack.delay_min, STEP_MIN).astype(int), 0)
        taken = np.arange(len(self.patients)), taken_at
        signal = self.subcutaneous_mg_dl[taken] * disturbances.pressure[taken]
        signal = signal * attack.sensor_gain + attack.sensor_offset_mg_dl
        reading = signal + disturbances.sensor_error_mg_dl[taken] * (0.5 + signal / 300)
        reading = np.where(attack.dropped, np.nan, np.clip(reading, *SENSOR_RANGE_MG_DL).round())
        delay_ms = disturbances.sensor_delay_ms[:, step] + attack.delay_min * 60_000
        self.seen.glucose_mg_dl[:, step] = reading
        self.seen.sensor_delay_ms[:, step] = np.where(np.isnan(reading), np.nan, delay_ms)

    def _dose(self, attack: Perturbation, actions: PersonActions) -> Floats:
        """Command the pump, take its report, and return the insulin that really went in."""
        step, seen, therapy = self.step, self.seen, self.therapy
        announced_g = self.disturbances.announced_g[:, step]
        seen.carbs_g[:, step] = announced_g + np.where(actions.off_pump, 0.0, attack.false_carbs_g)
        command = self.controller.command(seen, step, therapy)
        commanded_u = np.round([command.basal_u, command.bolus_u], 3)
        self.low_alert[:, step] = command.low_alert

        min_u, max_u = (therapy.basal_u * m for m in (attack.min_basal_multiple, attack.max_basal_multiple))
        pumped_u = np.array([np.clip(commanded_u[0], min_u, max_u), commanded_u[1] + attack.false_bolus_u])
        self.rule_broken[:, step] = False
        if np.any(attack.breaks_rules):
            pumped_u[0] = self._break_rules(attack, pumped_u[0])
        pumped_u = np.minimum(pumped_u * attack.delivered_share, _MAX_PUMPED_U).round(3)
        if np.any(actions.off_pump):
            pen_u = np.round(
                [therapy.basal_u, dosing.bolus_u(therapy, announced_g) + actions.correction_u], 3
            )
            commanded_u, pumped_u = np.where(actions.off_pump, pen_u, [commanded_u, pumped_u])
        reported_u = np.where(attack.concealed, commanded_u, pumped_u)

        level_u = seen.reservoir_u[:, step - 1] if step else np.zeros(len(self.patients))
        refilled = level_u - reported_u.sum(axis=0) < _REFILL_BELOW_U
        seen.basal_u[:, step], seen.bolus_u[:, step] = reported_u
        seen.commanded_u[:, step] = commanded_u.sum(axis=0).round(3)
        seen.refilled[:, step] = refilled
        seen.reservoir_u[:, step] = (np.where(refilled, RESERVOIR_U, level_u) - reported_u.sum(axis=0)).round(
            3
        )
        seen.command_delay_ms[:, step] = self.disturbances.command_delay_ms[:, step]
        seen.status_delay_ms[:, step] = self.disturbances.status_delay_ms[:, step]
        return pumped_u.sum(axis=0)

    def _break_rules(self, attack: Perturbation, basal_u: Floats) -> Floats:
        """Return the basal dose, with the attack indicator's action wherever an attacker strikes."""
        situation = rules.situations_at(self.seen.glucose_mg_dl, self.step)
        opportunity = np.where(attack.extremes_only, rules.EXTREME[situation], situation != rules.NO_READING)
        broken: Flags = opportunity & (attack.breaks_rules != 0)
        self.rule_broken[:, self.step] = broken
        self.low_alert[:, self.step] &= ~(broken & rules.SILENCED[situation])
        multiple = rules.attack_multiple(situation, np.greater(attack.breaks_rules, 0))
        return np.where(broken, self.therapy.basal_u * multiple, basal_u)

    def _metabolise(self, actions: PersonActions) -> None:
        """Advance the patients by one step, with their meals and any food against low glucose."""
        step, disturbances = self.step, self.disturbances
        waiting = self._rescue_g[:, max(step - _RESCUE_WAIT_STEPS, 0) : step].any(axis=1)
        rescued = (
            (self.seen.glucose_mg_dl[:, step] < RESCUE_BELOW_MG_DL) & ~waiting & actions.treats_low_readings
        )
        self._rescue_g[:, step] = np.where(rescued, _RESCUE_G * self.patients.appetite, 0.0)
        self._model.serve(disturbances.eaten_g[:, step] + self._rescue_g[:, step] + actions.carbs_g)
        inputs = (
            self.delivered_u[:, step] / STEP_MIN,
            disturbances.sensitivity[:, step].copy(),
            disturbances.exertion[:, step].copy(),
        )
        for _ in range(STEP_MIN):
            self._model.step(*inputs)


def start_loop(
    names: Sequence[str],
    conditions: Conditions,
    days: int,
    seed: int,
    purpose: str,
    controller: Controller | None = None,
) -> Loop:
    """Return a loop of these patients at its first midnight.

    A person's days depend on `seed`, `purpose` and their name, and not on who else is simulated.
    """
    patients = cohort(names)
    disturbances = [
        draw_disturbances(conditions, appetite, days, stream(seed, purpose, name.lower()))
        for name, appetite in zip(names, patients.appetite, strict=True)
    ]
    return Loop(patients, stack_disturbances(disturbances), controller)
