"""Checks each signal by arithmetic, which needs no warm-up and no training, and says what it found.

Arrays have time last, and one row or many. A step's result depends on no later step, and on at most
LEAD_STEPS earlier ones.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from isletguard.core.signals import LIMITS, STEP_MIN, STEPS_PER_DAY, STEPS_PER_HOUR, Flags, Floats, Signals
from isletguard.fl.windows import earlier
from isletguard.monitor import pump_checks
from isletguard.monitor.meter import MOST_SHOWN_MMOL_L, MeterComparison
from isletguard.monitor.pump_checks import Comparison, compare_dose, compare_reservoir
from isletguard.monitor.sensor import INTERVAL_WINDOW_STEPS, SensorReadings, recent_sum, value_ago

# Each check and the signal that it blames, in the order in which alerts name them.
CHECKS = {
    "dose": "dose",
    "reservoir": "reservoir",
    "timing": "timing",
    "silence": "missing_readings",
    "dropouts": "missing_readings",
    "meter": "glucose",
    "jump": "glucose",
    "stay": "glucose",
}
SENSOR_SIGNALS = ("glucose", "missing_readings")
# A new sensor is silent for two hours and a little more, which must pass.
SILENCE_STEPS, _SILENCE_WINDOW_STEPS = 3 * STEPS_PER_HOUR, 4 * STEPS_PER_HOUR
LEAD_STEPS = INTERVAL_WINDOW_STEPS + _SILENCE_WINDOW_STEPS + STEPS_PER_HOUR
_DROPOUT_WINDOW_STEPS, _DROPOUTS, _SLOW_DROPOUTS = 3 * STEPS_PER_HOUR, 8, 3
_LINKS = ("the sensor's reading", "the command", "the pump's report")
# In usual delays, for one message and for three in a row. A message that is sent again takes up to four.
_SLOW_ONCE, _SLOW_IN_A_ROW, _IN_A_ROW = 55, 7, 3
_LATE_MS = 60_000  # beyond three usual delays, or beyond none if they are unknown
# Between two readings of one sensor: no glucose changes so fast. It grows with the time between them.
_JUMP_MG_DL, _JUMP_MG_DL_PER_STEP, JUMP_STEPS = 80, 20, 6
# From the trend of a slow sensor, whose jumps a model sees spread over several steps.
# A day or more of the person's readings sets the limit, at a multiple of a quantile.
_SLOW_JUMP_MG_DL, _LEAST_SLOW_JUMP_MG_DL, _SLOW_JUMP_QUANTILE, _SLOW_JUMP_FACTOR = 75.0, 40.0, 0.95, 2.7
_TREND_WEIGHT = 0.6
_FLAGGED_SCORE, _MOST_RATIO = 10.0, 10.0
# A pump is noisy if it comes this near its limit in most stretches of this length.
_NOISY_STEPS, _NOISY_RATIO, _NOISY_MARGIN, _MOST_LENIENCY = 6 * STEPS_PER_HOUR, 0.9, 3.0, 20.0


@dataclass(frozen=True)
class Tolerances:
    """Holds what a baseline can add to the checks. They all work without it."""

    usual_delays_ms: tuple[float, ...] = (np.nan,) * len(_LINKS)
    slow_jump_mg_dl: float = _SLOW_JUMP_MG_DL
    leniency: dict[str, float] = field(default_factory=dict)  # by check: the factor on its limit

    @classmethod
    def of(cls, baseline: Signals) -> Self:
        """Fit them to a baseline, and widen the limits for a pump whose reports are noisy all the time."""
        if not baseline.steps:
            return cls()
        leniency = {}
        for name, compare in (("dose", compare_dose), ("reservoir", compare_reservoir)):
            ratio = compare(baseline).ratio[~np.isnan(baseline.basal_u)]
            peaks = ratio[ratio.size % _NOISY_STEPS :].reshape(-1, _NOISY_STEPS).max(axis=1)
            if peaks.size and (usual := float(np.quantile(peaks, 0.5, method="lower"))) > _NOISY_RATIO:
                leniency[name] = min(_NOISY_MARGIN * usual, _MOST_LENIENCY)
        return cls(leniency=leniency).refitted(baseline)

    def refitted(self, history: Signals) -> Self:
        """Return them with the delays and the sensor of this history. The pump's limits stay."""
        off_mg_dl, limit_mg_dl = _off_trend_mg_dl(SensorReadings(history)), _SLOW_JUMP_MG_DL
        if np.count_nonzero(~np.isnan(off_mg_dl)) >= STEPS_PER_DAY // 4:
            usual_mg_dl = float(np.nanquantile(off_mg_dl, _SLOW_JUMP_QUANTILE))
            limit_mg_dl = max(_LEAST_SLOW_JUMP_MG_DL, _SLOW_JUMP_FACTOR * usual_mg_dl)
        return replace(self, usual_delays_ms=history.usual_delays_ms(), slow_jump_mg_dl=limit_mg_dl)


def _off_trend_mg_dl(readings: SensorReadings) -> Floats:
    """Return how far each reading of a slow sensor lies from the trend of the two before it."""
    spacing = readings.spacing
    change_mg_dl = readings.mg_dl - value_ago(readings.mg_dl, spacing)
    slope = np.where(readings.on_time & readings.is_slow, change_mg_dl / spacing, np.nan)
    off_mg_dl: Floats = spacing * np.abs(slope - _TREND_WEIGHT * value_ago(slope, spacing))
    return off_mg_dl


class Findings:
    """Runs every check on the signals from step `start` on. The steps before only give them a past."""

    def __init__(self, signals: Signals, tolerances: Tolerances, start: int = 0) -> None:
        self._signals, self._tolerances, self._start = signals, tolerances, start
        self.readings = readings = SensorReadings(signals)
        pump, steps = signals[..., max(start - pump_checks.LEAD_STEPS, 0) :], signals.steps - start
        self._pump = pump
        self._dose, self._reservoir = compare_dose(pump, steps), compare_reservoir(pump, steps)
        self._missing_steps = recent_sum(readings.overdue, _SILENCE_WINDOW_STEPS)
        began = readings.overdue & (readings.age == 1 + readings.interval * readings.is_slow)
        self._dropouts = recent_sum(began, _DROPOUT_WINDOW_STEPS)
        silent = self._missing_steps >= SILENCE_STEPS
        self._delay_ratios = self._timing(start)
        ratios = {
            "dose": self._dose.ratio,
            "reservoir": self._reservoir.ratio,
            "timing": self._delay_ratios.max(axis=0),
            # Only as it begins, so that a silence raises one alert however long it lasts.
            "silence": 2.0 * np.diff(silent.astype(int), prepend=0),
            "dropouts": began
            * (self._dropouts + 0.5)
            / np.where(readings.is_slow, _SLOW_DROPOUTS, _DROPOUTS),
            "jump": self._jump(),
            "meter": self._meter(),
            "stay": 2.0 * (readings.stay == 1),
        }
        # By check and step: what was measured, over its limit.
        self.ratios = {
            name: ratio[..., -steps:] / tolerances.leniency.get(name, 1) for name, ratio in ratios.items()
        }
        self._now = signals[..., start:]

    @property
    def scores(self) -> Floats:
        """The score of each step at which a check fails, well above a model's, and NaN elsewhere."""
        ratio = np.fmax.reduce(list(self.ratios.values()))
        return np.where(ratio > 1, _FLAGGED_SCORE * np.minimum(ratio, _MOST_RATIO), np.nan)

    def doubts(self, model_doubts: Floats | float) -> Floats:
        """Return a model's doubts about the sensor, overruled at the steps where a check fails.

        A failed check of the sensor is a doubt. One of the pump or its messages explains what a model sees.
        """
        sensor = [ratio for name, ratio in self.ratios.items() if CHECKS[name] in SENSOR_SIGNALS]
        explained = ~np.isnan(self.scores) | ~self.asks_model
        doubts = np.where(explained, -np.inf, np.fmax(model_doubts, -np.inf))
        return np.where(np.fmax.reduce(sensor) > 1, np.inf, doubts)

    @property
    def asks_model(self) -> Flags:
        """The steps at which a model has something to judge: not empty ones, nor before a reading is due."""
        empty = np.isnan(list(vars(self._now).values())).all(axis=0)
        asked: Flags = ~empty & ~self.readings.awaited[..., self._start :]
        return asked

    @property
    def unchecked(self) -> Flags:
        """The steps at which a pump's signal is present, and has nothing to be compared with."""
        return pump_checks.unchecked(self._pump)[..., -self._now.steps :]

    def for_model(self) -> Signals:
        """Return the signals as a model gets them, but for a slow sensor's filled steps.

        Differences that the checks have judged are hidden. A model would take rounding for an attack, and
        an open attack on one signal would keep it from judging the others. Censored readings are hidden too,
        and an unknown basal is the rest of the command.
        """
        now, steps = self._now, self._now.steps
        pump = self._dose.inexact[..., -steps:] | self._reservoir.inexact[..., -steps:]
        hidden = dict.fromkeys(("commanded_u", "reservoir_u"), pump)
        hidden |= dict.fromkeys(
            ("sensor_delay_ms", "command_delay_ms", "status_delay_ms"), self.ratios["timing"] > 1
        )
        changed = {name: np.where(at, np.nan, getattr(now, name)) for name, at in hidden.items()}
        censored = self.readings.censored[..., self._start :]
        changed["glucose_mg_dl"] = np.where(censored, np.nan, self.readings.mg_dl[..., self._start :])
        changed["out_of_range"] = np.where(censored, np.nan, now.out_of_range)
        rest_u = np.clip(now.commanded_u - now.bolus_u, *LIMITS["basal_u"])
        changed["basal_u"] = np.where(np.isnan(now.basal_u), rest_u, now.basal_u)
        return Signals(**vars(now) | changed)

    def reasons(self) -> dict[str, str]:
        """Return a sentence for each signal that fails a check at the last step of a single row."""
        reasons: dict[str, str] = {}
        for name, signal in CHECKS.items():
            if self.ratios[name][-1] > 1:
                reasons.setdefault(signal, self._reason(name))
        return reasons

    def _timing(self, start: int) -> Floats:
        """Return the ratios by link."""
        delays_ms = np.array(self._signals.delays_ms)[..., max(start - _IN_A_ROW, 0) :]
        usual_ms = np.reshape(self._tolerances.usual_delays_ms, (-1, *[1] * (delays_ms.ndim - 1)))
        once = delays_ms / np.fmin(_SLOW_ONCE * usual_ms, _LATE_MS + np.fmax(3 * usual_ms, 0))
        if not (delays_ms > _SLOW_IN_A_ROW * usual_ms).any():
            return np.fmax(once, 0)
        least_ms = np.minimum.reduce([earlier(delays_ms, ago) for ago in range(_IN_A_ROW)])
        return np.fmax(np.fmax(once, least_ms / (_SLOW_IN_A_ROW * usual_ms)), 0)

    def _jump(self) -> Floats:
        readings, recent = self.readings, np.s_[..., max(self._start - JUMP_STEPS, 0) :]
        mg_dl, spacing = readings.mg_dl[recent], readings.spacing[recent]
        change_mg_dl = np.where(spacing > JUMP_STEPS, np.nan, mg_dl - value_ago(mg_dl, spacing))
        ratio: Floats = np.abs(change_mg_dl) / (_JUMP_MG_DL + _JUMP_MG_DL_PER_STEP * spacing)
        if readings.is_slow[recent].any():
            ratio = np.fmax(ratio, _off_trend_mg_dl(readings)[recent] / self._tolerances.slow_jump_mg_dl)
        return ratio

    def _meter(self) -> Floats:
        meter_mg_dl = self._signals.meter_mg_dl
        if np.isnan(meter_mg_dl).all():
            return meter_mg_dl
        return 2.0 * MeterComparison(self.readings.mg_dl, meter_mg_dl).contradicted

    def _reason(self, check: str) -> str:
        readings = self.readings
        if check == "dose":
            dose = self._dose
            return (
                f"the pump gave {_units(dose.actual_u[-1])}{_over(dose)} "
                f"where {_units(dose.expected_u[-1])} was commanded"
            )
        if check == "reservoir":
            fall_u, expected_u = self._reservoir.actual_u[-1], self._reservoir.expected_u[-1]
            return (
                f"the reservoir {'rose' if fall_u < 0 else 'fell'} by {_units(abs(fall_u))}"
                f"{_over(self._reservoir)} where {_units(expected_u)} should have left it"
            )
        if check == "timing":
            return self.timing_reason(int(self._delay_ratios[:, -1].argmax()))
        if check == "silence":
            missing_min = STEP_MIN * int(self._missing_steps[-1])
            if readings.age[-1] >= SILENCE_STEPS:
                return f"the sensor has sent no reading for {missing_min} minutes"
            return f"the sensor sent no reading for {missing_min} minutes of the last four hours"
        if check == "dropouts":
            return self.dropouts_reason()
        if check == "stay":
            hours = np.argmax(np.isnan(readings.stay[::-1])) // STEPS_PER_HOUR
            return f"the sensor reads {self.reading_text()}, and has been at its limit for {hours} hours"
        if check == "jump":
            return (
                f"the sensor read {self.reading_text()}, {STEP_MIN * readings.spacing[-1]} minutes "
                f"after it read {self.reading_text(-2)}"
            )
        sticks = MeterComparison(readings.mg_dl, self._signals.meter_mg_dl)
        return self._sticks_text(sticks, -1 - int(sticks.contradiction_age[-1]))

    def meter_reason(self) -> str | None:
        """Return what the finger-sticks say at the last step of a single row, if one is new or due."""
        meter_mg_dl = self._signals.meter_mg_dl
        if np.isnan(meter_mg_dl).all():
            return None
        sticks = MeterComparison(self.readings.mg_dl, meter_mg_dl)
        if sticks.in_mmol_l[-1]:
            return (
                f"a finger-stick of {meter_mg_dl[-1]:g} was not compared, since it seems to be in mmol/L, "
                "and must be given in mg/dL"
            )
        if sticks.agrees[-1]:
            which = "and the last" if sticks.repeats[-1] else "which"
            return f"{self._sticks_text(sticks, -1)}, {which} agrees"
        if sticks.compared[-1] or sticks.needs_recheck[-1]:
            return self._sticks_text(sticks, -1 - int(sticks.age[-1]))
        if not np.isnan(meter_mg_dl[-1]):
            return f"a finger-stick gave {meter_mg_dl[-1]:.0f} mg/dL, with no reading to compare it with"
        return None

    def _sticks_text(self, sticks: MeterComparison, step: int) -> str:
        """Return the finger-stick at a step in words, with the one that it repeats or confirms."""
        paired = sticks.repeats[step] or sticks.confirms[step]
        steps = [step - int(sticks.spacing[step]), step] if paired else [step]
        meter_mg_dl = self._signals.meter_mg_dl[steps]
        text = (
            f"{'finger-sticks' if paired else 'a finger-stick'} gave "
            f"{' and '.join(f'{each:.0f}' for each in meter_mg_dl)} mg/dL "
            f"where the sensor read {' and '.join(map(self.reading_text, steps))}"
        )
        if meter_mg_dl[-1] <= MOST_SHOWN_MMOL_L and not sticks.agrees[step]:
            text += " (a meter's mmol/L must be given in mg/dL)"
        return text if step == -1 else f"{STEP_MIN * (-1 - step)} minutes ago {text}"

    def reading_text(self, step: int = -1) -> str:
        """Return the latest reading at a step in words."""
        latest = step - int(self.readings.age[step])
        if side := {-1: "Low", 1: "High"}.get(self._signals.out_of_range[latest]):
            return side
        return f"{self.readings.mg_dl[latest]:.0f} mg/dL"

    def dropouts_reason(self) -> str:
        """Return how often readings went missing of late."""
        return f"readings went missing {self._dropouts[-1]:.0f} times in the last three hours"

    def timing_reason(self, link: int | None = None) -> str:
        """Return the last delay of a link, by default of the one that is furthest from its usual delay."""
        delays_ms = np.array([each[-1] for each in self._signals.delays_ms])
        usual_ms = self._tolerances.usual_delays_ms
        if link is None:
            link = int(np.nan_to_num(np.abs(np.log(np.maximum(delays_ms, 1e-3) / usual_ms))).argmax())
        usual = "" if np.isnan(usual_ms[link]) else f" where {_duration(usual_ms[link])} is usual"
        return f"{_LINKS[link]} took {_duration(delays_ms[link])} to arrive{usual}"


def _units(insulin_u: float) -> str:
    return f"{round(insulin_u, 3) + 0:g} U"


def _over(comparison: Comparison) -> str:
    steps = comparison.steps[-1]
    return f" in {STEP_MIN * steps:.0f} minutes" if steps > 1 else ""


def _duration(delay_ms: float) -> str:
    return f"{delay_ms:.0f} ms" if delay_ms < 10_000 else f"{delay_ms / 1000:,.0f} s"
