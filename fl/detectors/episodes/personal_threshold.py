"""Sets a person's thresholds from the alerts that lower ones would have raised on their baseline."""

import math

import numpy as np

from isletguard.core.signals import Floats
from isletguard.fl.detectors.alerts import alert_steps

# The run's threshold counts as much as this many days of the person's own.
_RUN_WEIGHT_DAYS = 10.0
# A baseline that passes the run's threshold has a longer tail, so this share of its excess is added.
_HEADROOM = 0.25
# The 99th percentile of errors over their median. It is 3.8 for normal errors, and 7 to 9 on a Dexcom G6.
_ROUGH_RATIO = 5.5
_CLEAR_EXCESS = 2  # alerts on the baseline, beyond those allowed
# With fewer alerts expected on a baseline, an estimate is no better than the run's threshold.
_FEWEST_EXPECTED = 0.6


def alert_peaks(scores: Floats, count: int) -> Floats:
    """Return the scores at which a falling threshold raises its first `count` alerts, highest first.

    If there are fewer, the lowest score stands for the rest. At least one score must be known.
    """
    levels = np.unique(scores[~np.isnan(scores)])[::-1]
    peaks: list[float] = []
    for level in levels:
        peaks += [level] * (len(alert_steps(scores >= level)) - len(peaks))
        if len(peaks) >= count:
            break
    return np.array([*peaks, *[levels[-1]] * count][:count], float)


def is_rough(errors_mg_dl: Floats) -> bool:
    """Tell whether the sizes of a sensor's five-minute errors have a heavy tail. Zero stands for none."""
    known = errors_mg_dl[errors_mg_dl > 0]
    return bool(known.size and np.quantile(known, 0.99) > _ROUGH_RATIO * np.median(known))


def personal_threshold(
    scores: Floats, days: float, run_threshold: float, alerts_per_day: float, rough: bool = False
) -> float:
    """Return the threshold at which a person should get `alerts_per_day`, given a baseline's scores.

    A week holds too few alerts to count at that rate. So an exponential tail is fitted to the highest peaks,
    one for each day, and its estimate is shrunk towards the run's threshold.

    That tail is too light for a `rough` sensor, and for a baseline with clearly too many alerts. Their
    threshold is at least the peak that the baseline reached as often as the rate allows, or once. Days like
    the baseline pass its k-th highest peak about k times in as many days, whatever their distribution.
    """
    allowed = _allowed(days, alerts_per_day)
    unusual = rough or len(alert_steps(scores > run_threshold)) >= allowed + _CLEAR_EXCESS
    if not unusual and days * alerts_per_day < _FEWEST_EXPECTED:
        return run_threshold
    count = max(round(days), allowed)
    peaks = alert_peaks(scores, count + 1)
    mean_excess = np.mean(peaks[:-1] - peaks[-1])
    estimate = peaks[-1] + mean_excess * math.log(count / days / alerts_per_day)
    weight = days / (days + _RUN_WEIGHT_DAYS)
    shrunk = weight * estimate + (1 - weight) * run_threshold
    floor = peaks[allowed - 1] + _HEADROOM * max(peaks[allowed - 1] - run_threshold, 0)
    return float(max(shrunk, floor) if unusual else shrunk)


def personal_limit(values: Floats, days: float, limit: float, alerts_per_day: float) -> float:
    """Return a check's limit, raised if the baseline passed it more often than that rate allows, or once."""
    return float(alert_peaks(np.fmax(values, limit), _allowed(days, alerts_per_day) + 1)[-1])


def _allowed(days: float, alerts_per_day: float) -> int:
    return max(round(days * alerts_per_day), 1)
