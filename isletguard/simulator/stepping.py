"""Lets a program step one simulated person through their days, and intervene between steps."""

import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import ValidationError

from isletguard.core.dosing import Therapy
from isletguard.core.errors import InputError
from isletguard.core.seeds import stream
from isletguard.core.signals import STEP_MIN, STEPS_PER_HOUR, Integers, Signals
from isletguard.simulator.attack_choice import attack_parts
from isletguard.simulator.conditions import EVERYDAY, Conditions
from isletguard.simulator.controller_choice import controller_named
from isletguard.simulator.controllers import Controller, DoseCommand
from isletguard.simulator.episodes import LaunchedAttack, attack_labels
from isletguard.simulator.interface import (
    MAX_BASAL_U_PER_H,
    MAX_BOLUS_U,
    MAX_MEAL_G,
    check_amount,
    check_count,
)
from isletguard.simulator.loop import start_loop
from isletguard.simulator.scenarios import Scenario
from isletguard.simulator.trace import DEFAULT_DAYS, MAX_SIMULATED_DAYS, full_trace


@dataclass(frozen=True)
class SimulatedStep:
    """One five-minute step, with glucose at its start and the amounts during it."""

    minute: int
    glucose_mg_dl: float  # as the controller saw it, or NaN if the reading was lost
    basal_u: float  # as the pump reported it
    bolus_u: float
    carbs_g: float  # as announced
    true_glucose_mg_dl: float
    true_insulin_u: float


class Simulation:
    """One person in the closed loop, from midnight, for at most `days`.

    Left alone, it gives the trace that `simulate` does for the same patient, days and seed.
    """

    def __init__(
        self,
        patient: str = "adult#001",
        *,
        days: int = DEFAULT_DAYS,
        seed: int = 0,
        controller: object = None,
        conditions: Conditions = EVERYDAY,
    ) -> None:
        check_count("`days=`", days, MAX_SIMULATED_DAYS)
        self._manual = _ManualDoses(controller_named(controller))
        self._loop = start_loop([patient], conditions, days, seed, "simulate", self._manual)
        self._rng, self._launched = stream(seed, "attacks"), list[LaunchedAttack]()

    @property
    def minute(self) -> int:
        """The start of the coming step, in minutes since the first midnight."""
        return self._loop.step * STEP_MIN

    @property
    def true_glucose_mg_dl(self) -> float:
        """Blood glucose now, after all steps so far."""
        return float(self._loop.blood_now_mg_dl[0])

    def step(self, minutes: int = STEP_MIN, *, basal_u_per_h: float | None = None) -> SimulatedStep:
        """Simulate some minutes, and return their last step. A basal rate overrides the controller's."""
        steps = self._steps(minutes)
        if basal_u_per_h is not None:
            check_amount("`basal_u_per_h=`", basal_u_per_h, MAX_BASAL_U_PER_H)
        self._manual.basal_u_per_h = basal_u_per_h
        loop, seen, last = self._loop, self._loop.seen, steps[-1]
        loop.advance(steps.stop)
        signals = (
            seen.glucose_mg_dl,
            seen.basal_u,
            seen.bolus_u,
            seen.carbs_g,
            loop.blood_mg_dl,
            loop.delivered_u,
        )
        return SimulatedStep(last * STEP_MIN, *(float(each[0, last]) for each in signals))

    def eat(self, carbs_g: float, *, announced_g: float | None = None) -> None:
        """Serve a meal in the coming step. By default all of it is announced, and so gets its bolus."""
        announced_g = carbs_g if announced_g is None else announced_g
        check_amount("`carbs_g=`", carbs_g, MAX_MEAL_G)
        check_amount("`announced_g=`", announced_g, MAX_MEAL_G)
        at = 0, self._steps(STEP_MIN).start
        self._loop.disturbances.eaten_g[at] += carbs_g
        self._loop.disturbances.announced_g[at] += announced_g

    def bolus(self, insulin_u: float) -> None:
        """Command a bolus in the coming step, besides the controller's doses."""
        check_amount("`insulin_u=`", insulin_u, MAX_BOLUS_U - self._manual.bolus_u)
        self._manual.bolus_u += insulin_u

    def attack(self, attack: object, *, minutes: int = 240, size: float | None = None) -> None:
        """Start a built-in attack or your own in the coming step, on top of any that is under way."""
        self._steps(minutes)
        if not self.minute:
            raise InputError("an attack needs a past to start from; take a step first")
        try:
            timing: dict[str, Any] = {"onset_min": self.minute, "length_min": minutes, "size": size}
            scenarios = [Scenario(kind=part, **timing) for part in attack_parts(attack)]
        except ValidationError as error:
            raise InputError("`size=`: " + error.errors()[0]["msg"].removeprefix("Value error, ")) from error
        self._launched += [LaunchedAttack.start(self._loop, 0, each, self._rng) for each in scenarios]

    def copy(self) -> Self:
        """Return an independent simulation with the same past, and the same meals and noise to come."""
        return copy.deepcopy(self)

    def trace(self) -> pd.DataFrame:
        """Return the steps so far as a trace, with the true values and the attacks' labels."""
        return full_trace(self._loop, 0, attack_labels(self._loop, self._launched))

    def _steps(self, minutes: int) -> range:
        """Return the steps of the coming minutes, which must lie within the simulated days."""
        if (
            isinstance(minutes, bool)
            or not isinstance(minutes, Integral)
            or minutes <= 0
            or minutes % STEP_MIN
        ):
            raise InputError(f"`minutes=` must be a positive multiple of {STEP_MIN}, not {minutes!r}")
        steps, end = range(self._loop.step, self._loop.step + minutes // STEP_MIN), self._loop.seen.steps
        if steps.stop > end:
            raise InputError(f"the simulation ends at minute {end * STEP_MIN}; make it with more `days=`")
        return steps


@dataclass
class _ManualDoses:
    """Commands a controller's doses, with the rate and the one bolus that the person has set by hand."""

    controller: Controller
    basal_u_per_h: float | None = None
    bolus_u: float = 0.0

    def command(self, seen: Signals, step: int, therapy: Therapy) -> DoseCommand:
        basal_u, bolus_u, low_alert = self.controller.command(seen, step, therapy)
        if self.basal_u_per_h is not None:
            basal_u = np.full(1, self.basal_u_per_h / STEPS_PER_HOUR)
        bolus_u, self.bolus_u = np.minimum(bolus_u + self.bolus_u, MAX_BOLUS_U), 0.0
        return DoseCommand(basal_u, bolus_u, low_alert)

    def branch(self, rows: Integers, starts: Integers, before: int) -> Controller:
        return self.controller.branch(rows, starts, before)
