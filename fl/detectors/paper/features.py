"""Computes the paper's inputs: a one-step forecast, and six errors that follow from it (eq. 9 and 10)."""

from dataclasses import dataclass

import numpy as np

from isletguard.core import dosing
from isletguard.core.signals import Floats, Signals
from isletguard.fl.examples import Examples, Predictor, predict_each
from isletguard.fl.metrics import Mean
from isletguard.fl.network import squash
from isletguard.fl.windows import blocks, earlier, later, trailing

CHANGE_MG_DL = 5.0  # the estimator's unit
_ERROR_SHARE = 0.04  # the classifier's unit
_USUAL_BASAL_U = 0.08
_JUMP_SHARE = 0.08  # from its forecast, past which a reading is doubted


@dataclass(frozen=True)
class PaperObservation:
    """Holds what the paper's detector computes from signals before its classifier runs."""

    forecast_mg_dl: Floats  # (..., time), of the next reading
    errors: Floats  # (..., feature, time)
    windows: Floats  # (..., time, step, feature), the classifier's input


class PaperFeatures:
    """Computes the features for one person, whose attack-free history tells what is usual for them."""

    def __init__(self, window: int, history: Signals, therapy: dosing.Therapy | None) -> None:
        self._window = window
        self._therapy = therapy
        self._usual_change_mg_dl = Mean.of(np.diff(history.glucose_mg_dl) ** 2).root or np.nan
        self._usual_delays_ms = history.usual_delays_ms()

    def observe(self, signals: Signals, estimator: Predictor) -> PaperObservation:
        """Run the estimator over the signals, and derive the classifier's input from its forecasts."""
        forecast_mg_dl = self.forecast_mg_dl(signals, estimator)
        errors = self.errors(signals, forecast_mg_dl)
        return PaperObservation(forecast_mg_dl, errors, self.classifier_windows(errors))

    def estimator_examples(self, signals: Signals) -> Examples:
        """Pair each step's window with the change of glucose until the next reading."""
        change_mg_dl = later(signals.glucose_mg_dl, 1) - signals.glucose_mg_dl
        return Examples(self._estimator_windows(signals), change_mg_dl[..., None] / CHANGE_MG_DL)

    def forecast_mg_dl(self, signals: Signals, estimator: Predictor) -> Floats:
        """Forecast the next reading at each step."""
        change = predict_each(estimator, self._estimator_windows(signals))[..., 0]
        return signals.glucose_mg_dl + CHANGE_MG_DL * change

    def errors(self, signals: Signals, forecast_mg_dl: Floats) -> Floats:
        """Return the six errors as (..., feature, time), each as a share of what was expected.

        An error is NaN where either side is unknown.
        """
        glucose_mg_dl = np.maximum(_expected_mg_dl(signals, forecast_mg_dl), 1.0)
        dose_u, least_u = self._expected_dose_u(signals, glucose_mg_dl)
        level_u = np.where(signals.refilled == 1, np.nan, _last_level_u(signals) - dose_u)
        shares = [
            signals.glucose_mg_dl / glucose_mg_dl - 1,
            (signals.dose_u - dose_u) / np.maximum(dose_u, least_u),
            signals.reservoir_u / np.maximum(level_u, 1.0) - 1,
            *(
                delay / usual - 1
                for delay, usual in zip(signals.delays_ms, self._usual_delays_ms, strict=True)
            ),
        ]
        return np.stack(shares, axis=-2)

    def classifier_windows(self, errors: Floats) -> Floats:
        """Scale the errors, and cut them into the classifier's window at each step."""
        return blocks(squash(errors / _ERROR_SHARE), self._window)

    def _expected_dose_u(self, signals: Signals, glucose_mg_dl: Floats) -> tuple[Floats, Floats | float]:
        """Return the expected dose, and a floor for its error's denominator, since a dose can be zero.

        Without the pump's settings no dose follows from a forecast, and the command stands in for it.
        """
        if self._therapy is None:
            return signals.commanded_u, _USUAL_BASAL_U
        recent_u = trailing(earlier(signals.basal_u), dosing.MEMORY_STEPS)
        dose_u = dosing.basal_u(self._therapy, glucose_mg_dl, recent_u) + dosing.bolus_u(
            self._therapy, signals.carbs_g
        )
        return np.where(np.isnan(glucose_mg_dl), np.nan, dose_u), self._therapy.basal_u

    def _estimator_windows(self, signals: Signals) -> Floats:
        glucose = signals.glucose_mg_dl
        columns = [
            (glucose - earlier(glucose)) / CHANGE_MG_DL,
            (glucose - 140) / 60,
            signals.carbs_g / 20,
            signals.dose_u,
            np.full_like(glucose, (self._usual_change_mg_dl - 3.5) / 1.5),
        ]
        return blocks(squash(np.stack(columns, axis=-2)), self._window)


def _expected_mg_dl(signals: Signals, forecast_mg_dl: Floats) -> Floats:
    """Return each reading's forecast. After a jump, the forecast from before it is carried on.

    A forecast follows a false reading, and would make the true one after it look false too. Only one step
    is bridged, so the monitor cannot lock on to its own forecasts.
    """
    reading_mg_dl, usual_mg_dl = signals.glucose_mg_dl, earlier(forecast_mg_dl)
    bridged_mg_dl = earlier(forecast_mg_dl + (forecast_mg_dl - reading_mg_dl) / 2, 2)
    jumped = np.abs(reading_mg_dl - usual_mg_dl) > _JUMP_SHARE * usual_mg_dl
    returned = np.abs(reading_mg_dl - bridged_mg_dl) < _JUMP_SHARE * bridged_mg_dl
    doubted = jumped & ~(returned & (earlier(jumped.astype(float)) == 1))
    return np.where(earlier(doubted.astype(float)) == 1, bridged_mg_dl, usual_mg_dl)


def _last_level_u(signals: Signals) -> Floats:
    """Estimate the reservoir's level before each step, as the median of what three readings imply.

    So one false reading does not make the next true one look false.
    """
    levels_u = [earlier(signals.reservoir_u)]
    spent_u = earlier(np.where(signals.refilled == 1, np.nan, signals.dose_u))
    for _ in range(2):
        levels_u.append(earlier(levels_u[-1]) - spent_u)
    middle_u = np.median(levels_u, axis=0)
    return np.where(np.isnan(middle_u), levels_u[0], middle_u)
