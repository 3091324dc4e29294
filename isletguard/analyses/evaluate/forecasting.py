"""Judges glucose forecasts by their RMSE beside plain forecasts, and by the zones of Clarke's error grid."""

from collections.abc import Sequence

import numpy as np

from isletguard.analyses.evaluate.cases import Case
from isletguard.analyses.evaluate.results import ForecastQuality
from isletguard.core.signals import STEP_MIN, Floats, Integers
from isletguard.fl.baselines import linear_forecast_mg_dl
from isletguard.fl.detectors.episodes.calibration import AHEAD
from isletguard.fl.detectors.episodes.forecast import HORIZONS
from isletguard.fl.windows import later

ZONES = "ABCDE"
BINS_MG_DL = np.arange(0, 401, 10)


def no_change(windows: Floats) -> Floats:
    """Forecast no change at any horizon, as a stand-in where no first tier was trained."""
    return np.zeros((len(windows), len(HORIZONS)))


def clarke_zones(reference: Floats, estimate: Floats) -> Integers:
    """Return each estimate's zone of Clarke's error grid, as an index in ZONES.

    The zones are: accurate, harmless, overcorrecting, missing a danger, and treating the opposite.
    """
    accurate = (np.abs(estimate - reference) <= 0.2 * reference) | ((reference < 70) & (estimate < 70))
    opposite = ((reference <= 70) & (estimate >= 180)) | ((reference >= 180) & (estimate <= 70))
    missed = ((reference < 70) | (reference > 240)) & (estimate >= 70) & (estimate <= 180)
    too_high = (reference >= 70) & (reference <= 290) & (estimate >= reference + 110)
    too_low = (reference >= 130) & (reference <= 180) & (estimate <= 1.4 * reference - 182)
    return np.select([accurate, opposite, missed, too_high | too_low], [0, 4, 3, 2], 1)


def judge_forecasts(forecasts: Sequence[tuple[Case, Floats]]) -> dict[int, ForecastQuality]:
    """Judge the forecasts over the attack-free steps of all cases, by minutes ahead.

    Every model is held to the same steps.
    """
    judged = {}
    for index, ahead in enumerate(AHEAD):
        columns = np.hstack([_side_by_side(case, ours[:, index], ahead) for case, ours in forecasts])
        if columns.size:
            truth, ours, linear, last_value = columns
            rmse = [float(np.sqrt(np.mean((each - truth) ** 2))) for each in (ours, linear, last_value)]
            shares = np.bincount(clarke_zones(truth, ours), minlength=len(ZONES)) / len(truth)
            counts, *_ = np.histogramdd(np.minimum(columns[:2].T, BINS_MG_DL[-1]), [BINS_MG_DL] * 2)
            judged[ahead * STEP_MIN] = ForecastQuality(
                rmse_mg_dl=rmse[0],
                baselines={"linear": rmse[1], "last_value": rmse[2]},
                clarke_zones=dict(zip(ZONES, shares, strict=True)),
                histogram=counts.astype(int).tolist(),
            )
    return judged


def _side_by_side(case: Case, ours: Floats, ahead: int) -> Floats:
    """Return rows of the truth, our forecast, the linear one and the last value, where all are known."""
    history = case.watched.history
    truth = later(np.where(case.attack_free, history.glucose_mg_dl, np.nan), ahead)
    linear = linear_forecast_mg_dl(history[: case.calibration_steps], history, ahead)
    columns = np.stack([truth, ours, linear, history.glucose_mg_dl])
    return columns[:, case.attack_free & ~np.isnan(columns).any(axis=0)]
