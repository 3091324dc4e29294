"""Simulates one person in the closed loop, under scenarios of attack, as a labelled trace."""

from collections.abc import Sequence

import pandas as pd

from isletguard.core.seeds import stream
from isletguard.records.traces import trace_frame
from isletguard.simulator.attack_choice import TOGETHER
from isletguard.simulator.conditions import Conditions
from isletguard.simulator.controllers import Controller, RuleController
from isletguard.simulator.episodes import simulate_scenarios
from isletguard.simulator.loop import start_loop
from isletguard.simulator.scenarios import Scenario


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
    extra = {"true_glucose_mg_dl": loop.blood_mg_dl[0].round(1), "attack": labels}
    if isinstance(controller, RuleController):
        extra["low_alert"] = loop.low_alert[0].astype(int)
    return trace_frame(loop.recorded[0], extra)


def without_effect(trace: pd.DataFrame, scenarios: Sequence[Scenario]) -> list[Scenario]:
    """Return the scenarios whose attacker waited in vain, so that no step is labelled for them."""
    names = trace.attack.str.split(TOGETHER)
    return [each for each in scenarios if not names.iloc[list(each.steps)].explode().eq(str(each.kind)).any()]
