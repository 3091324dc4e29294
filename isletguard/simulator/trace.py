"""Simulates one person in the closed loop, under scenarios of attack, as a labelled trace."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from isletguard.core.seeds import stream
from isletguard.core.sensor_limits import with_low_and_high
from isletguard.records.traces import OUT_OF_RANGE, TRUTH, side_names, trace_frame
from isletguard.simulator.attack_choice import TOGETHER
from isletguard.simulator.conditions import Conditions
from isletguard.simulator.controllers import Controller, RuleController
from isletguard.simulator.episodes import simulate_scenarios
from isletguard.simulator.loop import Loop, start_loop
from isletguard.simulator.scenarios import Scenario

DEFAULT_DAYS, MAX_SIMULATED_DAYS = 3, 365


def simulate_trace(
    patient: str,
    conditions: Conditions,
    days: int,
    seed: int,
    scenarios: Sequence[Scenario],
    controller: Controller,
) -> pd.DataFrame:
    """Return the person's trace, with true glucose and attack labels, and the rule controller's alerts."""
    loop = start_loop([patient], conditions, days, seed, "simulate", controller)
    labels = simulate_scenarios(loop, scenarios, stream(seed, "attacks"))
    extra = {TRUTH: loop.blood_mg_dl[0].round(1), "attack": labels}
    if isinstance(controller, RuleController):
        extra["low_alert"] = loop.low_alert[0].astype(int)
    return trace_frame(loop.recorded[0], extra)


def full_trace(loop: Loop, row: int, labels: np.ndarray) -> pd.DataFrame:
    """Return one person's steps so far as a trace, with true glucose, insulin and food, and these labels."""
    past = row, slice(loop.step)
    signals = with_low_and_high(loop.seen[past])
    extra = {
        OUT_OF_RANGE: side_names(signals.out_of_range),  # even if empty, so that all traces have one header
        TRUTH: loop.blood_mg_dl[past].round(1),
        "true_insulin_u": loop.delivered_u[past].round(3),
        "true_carbs_g": loop.eaten_g[past].round(1),
        "attack": labels[: loop.step],
    }
    return trace_frame(signals, extra)


def without_effect(trace: pd.DataFrame, scenarios: Sequence[Scenario]) -> list[Scenario]:
    """Return the scenarios whose attacker waited in vain, so that no step is labelled for them."""
    names = trace.attack.str.split(TOGETHER)
    return [each for each in scenarios if not names.iloc[list(each.steps)].explode().eq(str(each.kind)).any()]
