"""Uses the attack indicators of Al-Hamadi et al. (section 4.2) as a baseline detector."""

import numpy as np

from isletguard.analyses.evaluate.cases import Case
from isletguard.analyses.evaluate.judging import Scored
from isletguard.core.signals import STEPS_PER_HOUR, Flags, Floats, Integers, Signals
from isletguard.fl.windows import earlier, trailing
from isletguard.simulator import rules

_WINDOW_STEPS = STEPS_PER_HOUR
_LEAD_STEPS = rules.SLOPE_STEPS + _WINDOW_STEPS
# A breach in more than this share of a situation's steps is taken as the controller's normal behaviour.
_USUAL_SHARE = 0.05


def noncompliance(case: Case) -> Scored:
    """Score each step by the share of the last hour that broke the behaviour rules.

    Breaches that are usual in the calibration days are left out. Few controllers follow the paper's rules, so
    the indicators as they stand flag much honest dosing.
    """
    calibration = case.watched.history[: case.calibration_steps]
    scheduled_u = float(case.therapy.basal_u) if case.therapy else _implied_basal_u(calibration)
    broken, situation, more = _breaches(calibration, scheduled_u)
    steps, breaches = np.zeros((2, len(rules.BASAL_MULTIPLE), 2))
    np.add.at(steps, situation, 1)
    np.add.at(breaches, (situation, more), broken)
    telling = breaches <= _USUAL_SHARE * steps

    def shares(signals: Signals) -> Floats:
        broken, situation, more = _breaches(signals, scheduled_u)
        return trailing((broken & telling[situation, more]).astype(float), _WINDOW_STEPS, 0.0).mean(axis=-1)

    return Scored(
        case, shares(case.watched.history), shares(case.watched.with_lead(_LEAD_STEPS))[:, _LEAD_STEPS:]
    )


def _situations(signals: Signals) -> Integers:
    return rules.situations(signals.glucose_mg_dl, earlier(signals.glucose_mg_dl, rules.SLOPE_STEPS))


def _breaches(signals: Signals, scheduled_u: float) -> tuple[Flags, Integers, Integers]:
    """Return by step whether an indicator holds, the situation, and 1 if basal is above schedule."""
    situation, multiple = _situations(signals), signals.basal_u / scheduled_u
    return rules.indicated(situation, multiple), situation, (multiple > 1).astype(int)


def _implied_basal_u(signals: Signals) -> float:
    """Estimate the scheduled basal rate under which a trace best matches the rules.

    A trace holds no pump settings.
    """
    multiple = rules.BASAL_MULTIPLE[_situations(signals)]
    running = (signals.basal_u > 0) & (multiple > 0)
    return float(np.median(signals.basal_u[running] / multiple[running])) if running.any() else np.nan
