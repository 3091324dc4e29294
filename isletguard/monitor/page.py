"""Makes the page that plots a trace with its alerts, and lists their reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from isletguard.core.sensor_limits import with_limits
from isletguard.core.signals import SENSOR_RANGE_MG_DL, STEP_MIN, STEPS_PER_HOUR, Flags, Floats, Integers
from isletguard.display.page import render
from isletguard.display.time_plot import WIDTH, TimeAxis, TimePanel
from isletguard.records import Person

MAX_LISTED_ALERTS = 2000
MAX_PLOTTED_ALERTS = 40
_AROUND_STEPS = 3 * STEPS_PER_HOUR
_SLOWEST_SENSOR_STEPS = 3
_TICK_HOURS = (1, 2, 3, 6, 12, 24, 48, 96, 168, 336, 720, 1440, 2880, 4320, 8760, 17520)
_MAX_TICKS = 7
_TOP_SCORE = 10  # a failed check scores far more, which would flatten the model's scores


@dataclass(frozen=True)
class TracePlot:
    """A stretch of the trace, laid out for the template."""

    panels: Sequence[TimePanel]
    ticks: Sequence[tuple[float, str]]
    suspicious: Sequence[tuple[float, float]]
    alerts: Sequence[tuple[float, int]]  # a position, and the number of the first alert there


@dataclass(frozen=True)
class _JudgedTrace:
    person: Person
    scores: Floats
    suspicious: Flags
    alert_steps: Integers  # in order
    asked_mg_dl: Floats  # the sensor's last reading at each step that asks for a finger-stick

    def plot(self, first: int, after: int, height: int) -> TracePlot:
        """Lay out the steps from `first` to before `after`. `height` is that of the glucose panel."""
        first, after = max(first, 0), min(after, self.person.signals.steps)
        axis, signals = TimeAxis(after - first), self.person.signals[first:after]
        sides = signals.out_of_range
        glucose = [
            ("sensor", "first", signals.glucose_mg_dl),
            ("Low or High", "limit", np.select([sides < 0, sides > 0], SENSOR_RANGE_MG_DL, np.nan)),
            ("finger-stick", "point", signals.meter_mg_dl),
            ("finger-stick asked for", "asked", self.asked_mg_dl[first:after]),
        ]
        given_u = np.where(
            np.isnan(signals.dose_u), np.fmax(signals.basal_u, signals.bolus_u), signals.dose_u
        )
        insulin = [("given", "first", given_u), ("commanded", "second", signals.commanded_u)]
        meals = [("announced", "point", np.where(signals.carbs_g > 0, signals.carbs_g, np.nan))]
        scores = [("above 0 is suspicious", "first", self.scores[first:after].clip(max=_TOP_SCORE))]
        panels = [
            axis.panel("Glucose, mg/dL", height, (70, 180), glucose, _SLOWEST_SENSOR_STEPS),
            axis.panel("Insulin, U in five minutes", height // 2, (0,), insulin),
            axis.panel("Carbohydrate, g", height // 5, (0,), meals, 0),
            axis.panel(f"Score, up to {_TOP_SCORE}", height // 3, (0,), scores, _SLOWEST_SENSOR_STEPS),
        ]
        inside = np.flatnonzero((self.alert_steps >= first) & (self.alert_steps < after))
        x, firsts = np.unique(axis.x(self.alert_steps[inside] - first), return_index=True)
        return TracePlot(
            [panel for panel in panels if panel.curves],
            self._ticks(axis, first),
            axis.bands(self.suspicious[first:after]),
            list(zip(x.tolist(), (inside[firsts] + 1).tolist(), strict=True)),
        )

    def _ticks(self, axis: TimeAxis, first: int) -> list[tuple[float, str]]:
        """Return the position and label of a few round times."""
        step = pd.Timedelta(minutes=STEP_MIN)
        hours = next(each for each in _TICK_HOURS if axis.steps <= _MAX_TICKS * each * STEPS_PER_HOUR)
        start = self.person.start + first * step
        times = pd.date_range(
            start.ceil(f"{min(hours, 24)}h"), start + (axis.steps - 1) * step, freq=f"{hours}h"
        )
        labels = times.strftime("%Y-%m-%d" if hours >= 24 else "%m-%d %H:%M")
        return list(zip(axis.x(((times - start) / step).to_numpy()).tolist(), labels, strict=True))


def trace_page(title: str, person: Person, rows: pd.DataFrame, remarks: Sequence[str]) -> str:
    """Return the HTML for a person's signals and `detect`'s rows, one for each of `person.row_steps`."""
    rows = rows.assign(step=person.row_steps)[person.row_steps >= 0].sort_values("step", kind="stable")
    alerts, steps = rows[rows.alert == 1], rows.step.to_numpy()
    scores, suspicious = np.full(person.signals.steps, np.nan), np.zeros(person.signals.steps, bool)
    scores[steps], suspicious[steps] = rows.score, rows.status == "suspicious"
    checks = rows[rows.check == 1]
    last_mg_dl = pd.Series(with_limits(person.signals).glucose_mg_dl).ffill()
    asked_mg_dl = last_mg_dl.where(last_mg_dl.index.isin(checks.step)).to_numpy()
    trace = _JudgedTrace(person, scores, suspicious, alerts.step.to_numpy(), asked_mg_dl)
    sticks = rows[(rows.check == 1) | ~np.isnan(person.signals.meter_mg_dl[steps])]
    sticks = sticks.sort_values(["step", "check"], ascending=[True, False]).drop_duplicates("step")
    return render(
        "trace.html",
        [],
        title=title,
        account=person.account,
        counts=rows.status.value_counts().to_dict(),
        remarks=remarks,
        width=WIDTH,
        overview=trace.plot(0, person.signals.steps, 200),
        alert_count=len(alerts),
        alerts=alerts.head(MAX_LISTED_ALERTS).fillna({"signal": "", "reason": ""}).to_dict("records"),
        check_count=len(checks),
        stick_count=len(sticks),
        sticks=sticks.head(MAX_LISTED_ALERTS).fillna({"reason": ""}).to_dict("records"),
        details=[
            trace.plot(step - _AROUND_STEPS, step + _AROUND_STEPS + 1, 120)
            for step in trace.alert_steps[:MAX_PLOTTED_ALERTS].tolist()
        ],
    )
