"""Draws what happens to a person and their devices whatever the controller does, ahead of the loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.signal import lfilter

from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, WANDER, Floats
from isletguard.simulator.conditions import Conditions

# Usual hour, chance of being eaten, and size relative to the usual meal.
_MEALS = ((7.5, 0.9, 0.85), (12.5, 0.95, 1.1), (16.0, 0.4, 0.4), (19.0, 0.97, 1.25))
_USUAL_DELAYS_MS = (120.0, 80.0, 100.0)
_RECOVERY_STEPS = 2 * STEPS_PER_HOUR


@dataclass(frozen=True)
class Disturbances:
    """Meals, exercise, sensor errors and message delays, with time on the last axis, from midnight."""

    eaten_g: Floats
    announced_g: Floats
    sensitivity: Floats
    exertion: Floats
    pressure: Floats  # the share of true glucose that a sensor lain on still reads
    sensor_error_mg_dl: Floats  # at 150 mg/dL; NaN where the reading is lost
    sensor_delay_ms: Floats
    command_delay_ms: Floats
    status_delay_ms: Floats

    def __getitem__(self, index: Any) -> "Disturbances":
        return Disturbances(*(getattr(self, field.name)[index] for field in fields(self)))


def stack_disturbances(people: Sequence[Disturbances]) -> Disturbances:
    """Join several people's disturbances, with one row for each person."""
    return Disturbances(
        *(
            np.stack([getattr(disturbances, field.name) for disturbances in people])
            for field in fields(Disturbances)
        )
    )


def draw_disturbances(
    conditions: Conditions, appetite: float, days: int, rng: np.random.Generator
) -> Disturbances:
    """Draw one person's disturbances for some days. `appetite` scales their meals."""
    return Disturbances(
        *_meals(conditions, conditions.usual_meal_g * appetite, days, rng),
        *_metabolism(conditions, days, rng),
        _pressure(conditions, days, rng),
        _sensor_error(conditions, days, rng),
        *(_delays(conditions, usual_ms, days, rng) for usual_ms in _USUAL_DELAYS_MS),
    )


def _events(per_day: float, hours: tuple[int, int], days: int, rng: np.random.Generator) -> Iterator[int]:
    """Yield the first steps of events that come at random between two hours of each day."""
    for _ in range(rng.poisson(per_day * days)):
        yield int(rng.integers(days) * STEPS_PER_DAY + rng.uniform(*hours) * STEPS_PER_HOUR)


def _meals(
    conditions: Conditions, usual_g: float, days: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the carbohydrate eaten, and that announced to the pump, at each step."""
    eaten_g, announced_g = np.zeros((2, days * STEPS_PER_DAY))
    for day in range(days):
        for usual_hour, chance, size in _MEALS:
            if rng.random() < chance:
                hour = usual_hour + np.clip(rng.normal(0, 0.9), -2.5, 2.5)
                step = day * STEPS_PER_DAY + int(hour * STEPS_PER_HOUR)
                meal_g = usual_g * size * rng.lognormal(0, 0.25)
                eaten_g[step] += meal_g
                # People bolus from ten minutes before the first bite to ten minutes after it.
                announced_g[step + rng.integers(-2, 3)] += round(
                    meal_g * rng.lognormal(0, conditions.counting_error)
                )
    for step in _events(conditions.snacks_per_day, (9, 23), days, rng):
        eaten_g[step] += usual_g * rng.uniform(0.2, 0.5)
    return eaten_g, announced_g


def _metabolism(conditions: Conditions, days: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return the factors on insulin sensitivity and on the muscles' uptake at each step."""
    steps = np.arange(days * STEPS_PER_DAY)
    daily = rng.normal(0, conditions.sensitivity_spread, days + 1)
    sensitivity = np.exp(np.interp(steps, np.arange(days + 1) * STEPS_PER_DAY, daily))
    exertion = np.ones(len(steps))
    for start in _events(conditions.workouts_per_day, (7, 20), days, rng):
        length, effort = rng.integers(6, 13), rng.uniform(0.4, 1.0)
        exertion[start : start + length] += effort
        recovery = sensitivity[start : start + length + _RECOVERY_STEPS]
        recovery *= 1 + 0.25 * effort * np.linspace(1, 0, len(recovery))
    return sensitivity, exertion


def _pressure(conditions: Conditions, days: int, rng: np.random.Generator) -> Floats:
    pressure = np.ones(days * STEPS_PER_DAY)
    for start in _events(conditions.pressure_dips_per_night, (0, 6), days, rng):
        length = int(rng.integers(4, 13))
        # Ten minutes down, and fifteen back up.
        shape = np.interp(np.arange(length + 3), (0, 2, length, length + 3), (0, 1, 1, 0))
        pressure[start : start + len(shape)] *= 1 - rng.uniform(0.15, 0.35) * shape
    return pressure


def _sensor_error(conditions: Conditions, days: int, rng: np.random.Generator) -> Floats:
    steps = days * STEPS_PER_DAY
    wander = lfilter([1.0], WANDER, rng.normal(0, conditions.sensor_wander_mg_dl, steps))
    error_mg_dl = wander + rng.normal(0, conditions.sensor_noise_mg_dl, steps)
    error_mg_dl[rng.random(steps) < conditions.lost_share] = np.nan
    for start in _events(conditions.gaps_per_day, (0, 24), days, rng):
        error_mg_dl[start : start + rng.integers(3, 25)] = np.nan
    return error_mg_dl


def _delays(conditions: Conditions, usual_ms: float, days: int, rng: np.random.Generator) -> Floats:
    steps = days * STEPS_PER_DAY
    attempts = np.where(rng.random(steps) < conditions.resent_share, rng.integers(2, 5, steps), 1)
    return np.round(usual_ms * attempts * rng.lognormal(0, conditions.jitter, steps), 2)
