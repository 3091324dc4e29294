"""The attack indicators as detectors, for the evaluation's baselines (Al-Hamadi et al., section 4.2)."""

import numpy as np

from assurance.cases import Case
from assurance.judging import Scored
from clients import rules
from fl.signals import STEPS_PER_HOUR, Flags, Floats, Integers, Signals
from fl.windows import earlier, trailing

_WINDOW_STEPS = STEPS_PER_HOUR
_LEAD_STEPS = rules.SLOPE_STEPS + _WINDOW_STEPS
_USUAL_SHARE = 0.05  # of a situation's steps: a breach that is commoner than this is the controller's own way


def indicator_flags(case: Case) -> Scored:
    """As the paper has them: any step at which an indicator holds."""
    quiet, attacked = (_breaches(case, signals)[0] for signals in _views(case))
    return Scored(case, 1.0 * quiet, 1.0 * attacked[:, _LEAD_STEPS:])


def noncompliance(case: Case) -> Scored:
    """The share of the last hour in breach, leaving out breaches that are usual in the calibration days.

    Few controllers follow the paper's rules, so the indicators as they stand flag much honest dosing.
    """
    broken, situation, more = _breaches(case, case.watched.history[: case.calibration_steps])
    steps, breaches = np.zeros((2, len(rules.BASAL_MULTIPLE), 2))
    np.add.at(steps, situation, 1)
    np.add.at(breaches, (situation, more), broken)
    telling = breaches <= _USUAL_SHARE * steps

    def shares(signals: Signals) -> Floats:
        broken, situation, more = _breaches(case, signals)
        return trailing(1.0 * (broken & telling[situation, more]), _WINDOW_STEPS, 0.0).mean(axis=-1)

    quiet, attacked = map(shares, _views(case))
    return Scored(case, quiet, attacked[:, _LEAD_STEPS:])


def _views(case: Case) -> tuple[Signals, Signals]:
    return case.watched.history, case.watched.with_lead(_LEAD_STEPS)


def _breaches(case: Case, signals: Signals) -> tuple[Flags, Integers, Integers]:
    """At each step: whether an indicator holds, the situation, and 1 if basal is above the scheduled rate."""
    glucose_mg_dl, multiple = signals.glucose_mg_dl, signals.basal_u / _scheduled_u(case)
    situation = rules.situations(glucose_mg_dl, earlier(glucose_mg_dl, rules.SLOPE_STEPS))
    return rules.indicated(situation, multiple), situation, (multiple > 1).astype(int)


def _scheduled_u(case: Case) -> float:
    """A trace holds no pump settings, so its median basal in the calibration days stands in."""
    if case.therapy:
        return float(case.therapy.basal_u)
    basal_u = case.watched.history.basal_u[: case.calibration_steps]
    return float(np.median(basal_u[basal_u > 0])) if (basal_u > 0).any() else np.nan
