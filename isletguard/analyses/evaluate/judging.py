"""Judges every detector by the same rules, from its scores alone."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from isletguard.analyses import intervals
from isletguard.analyses.evaluate.cases import NEVER, Case
from isletguard.analyses.evaluate.results import AttackResult, DetectorResult, TradeOff
from isletguard.core.signals import STEP_MIN, STEPS_PER_DAY, Floats
from isletguard.fl.detectors.alerts import alert_steps, first_alerts
from isletguard.fl.detectors.episodes.injection import CONTROLS, INJECTIONS
from isletguard.monitor.prompts import PromptRules
from isletguard.simulator.attacks import CATALOGUE

_TRADE_OFF_RATES = (0.05, 0.1, 0.2, 0.5, 1.0, 2.0)
_CANDIDATES = 4000
_GROUPS = {name: kind.group for kinds in (CATALOGUE, INJECTIONS, CONTROLS) for name, kind in kinds.items()}


@dataclass(frozen=True)
class Scored:
    """Holds a detector's scores on a case. A step is flagged where its score is above the threshold."""

    case: Case
    history: Floats
    episodes: Floats  # (episode, step)
    doubts: Floats | None = None  # about the sensor, in the history

    def false_alerts(self, threshold: float) -> int:
        """Count the alerts that the threshold raises in attack-free steps."""
        return int(self.case.attack_free[alert_steps(self.history > threshold)].sum())

    def outcomes(self, threshold: float) -> pd.DataFrame:
        """Return each episode's kind, and the steps until its first new alert and its first hazard."""
        attack_episodes = self.case.watched.attack_episodes
        flagged = (self.episodes > threshold) & (
            np.arange(self.episodes.shape[1]) < self.case.lengths[:, None]
        )
        alerts = first_alerts(self.history > threshold, attack_episodes.onsets, flagged)
        return pd.DataFrame({"kind": attack_episodes.kinds, "alert": alerts, "hazard": self.case.hazards})


def attack_free_days(cases: Sequence[Case]) -> Floats:
    """Return the number of attack-free days in each case."""
    return np.array([case.attack_free.sum() / STEPS_PER_DAY for case in cases])


def checks_per_day(scored: Sequence[Scored], threshold: float) -> intervals.Estimate | None:
    """Estimate how many finger-sticks a monitor asks for on attack-free days.

    Only the finger-sticks on record answer it, so a doubt that lasts is asked about again each hour.
    """

    def by_step(series: Iterable[np.ndarray | None]) -> Floats:
        return pd.concat([pd.Series(each, dtype=float) for each in series], axis=1).to_numpy()

    cases, rules = [each.case for each in scored], PromptRules(len(scored))
    inputs = (
        by_step(each.history for each in scored) > threshold,
        by_step(each.doubts for each in scored) > 0,
        by_step(case.watched.history.glucose_mg_dl for case in cases),
        by_step(case.watched.history.meter_mg_dl for case in cases),
    )
    asked = np.array([rules.step(*step).check for step in zip(*inputs, strict=True)])
    counted = asked & (by_step(case.attack_free for case in cases) > 0)
    return intervals.rate(counted.sum(axis=0), attack_free_days(cases))


def matching_threshold(scored: Sequence[Scored], false_alerts: float) -> float:
    """Return the lowest threshold that gives no more than this many false alerts."""
    quiet = np.concatenate([each.history[each.case.attack_free] for each in scored])
    quiet = np.sort(quiet[~np.isnan(quiet)])[::-1]
    if not quiet.size:
        return np.inf
    # Among the highest tenth: further down, flags merge and their alerts grow fewer again.
    candidates = quiet[np.unique(np.geomspace(1, 1 + len(quiet) // 10, _CANDIDATES).astype(int)) - 1]
    within = bisect_left(
        candidates, True, key=lambda at: sum(each.false_alerts(at) for each in scored) > false_alerts
    )
    return float(candidates[within - 1])


def judge(
    scored: Sequence[Scored], thresholds: float | Sequence[float], people: int | None = None
) -> DetectorResult:
    """Measure recall, delay and false alerts with their intervals: overall, by kind and by group.

    With `people`, several detectors scored the same people in turn, and their mean is judged.
    """
    people = people or len(scored)
    pairs = list(zip(scored, np.broadcast_to(thresholds, len(scored)), strict=True))
    outcomes = pd.concat(
        each.outcomes(at).assign(person=index % people) for index, (each, at) in enumerate(pairs)
    )
    outcomes = outcomes.reset_index(drop=True)
    alerts = np.reshape([each.false_alerts(at) for each, at in pairs], (-1, people)).mean(axis=0)
    false_alerts = intervals.rate(alerts, attack_free_days([each.case for each in scored[:people]]))
    groups = outcomes.kind.map(_GROUPS)
    return DetectorResult(
        **_figures(outcomes, {"false_alerts_per_day": false_alerts}),
        attacks={
            str(kind): AttackResult(**_figures(rows)) for kind, rows in outcomes.groupby("kind", sort=False)
        },
        groups={
            str(group): AttackResult(**_figures(rows)) for group, rows in outcomes.groupby(groups, sort=False)
        },
    )


def trade_off(scored: Sequence[Scored]) -> list[TradeOff]:
    """Return the share of episodes caught at several rates of false alerts."""
    days, points = attack_free_days([each.case for each in scored]).sum(), []
    for threshold in (matching_threshold(scored, rate * days) for rate in _TRADE_OFF_RATES):
        outcomes = pd.concat([each.outcomes(threshold) for each in scored], ignore_index=True)
        if days and len(outcomes):
            caught = (outcomes.alert != NEVER).groupby(outcomes.kind).mean().mean()
            alerts = sum(each.false_alerts(threshold) for each in scored)
            points.append(TradeOff(false_alerts_per_day=alerts / days, episode_recall=caught))
    return points


def _figures(
    outcomes: pd.DataFrame, more: Mapping[str, intervals.Estimate | None] | None = None
) -> dict[str, Any]:
    """Compute the fields of an `AttackResult` from the episodes' outcomes, and add those in `more`."""
    caught, hazardous = (outcomes[column].to_numpy() != NEVER for column in ("alert", "hazard"))
    in_time = caught & (outcomes.alert < outcomes.hazard).to_numpy()
    people, kinds = (pd.factorize(outcomes[column])[0] for column in ("person", "kind"))

    def counts(rows: np.ndarray, columns: np.ndarray) -> Floats:
        table = np.zeros((people.max(initial=0) + 1, columns.max(initial=0) + 1))
        np.add.at(table, (people, columns), rows)
        return table

    pooled = np.zeros_like(kinds)
    estimates = {
        "episode_recall": intervals.mean_share(counts(caught, kinds), counts(np.ones_like(caught), kinds)),
        "before_hazard": intervals.mean_share(counts(in_time, pooled), counts(hazardous, pooled)),
        "median_delay_min": intervals.median(
            STEP_MIN * outcomes.alert.to_numpy(float)[caught], people[caught]
        ),
        **(more or {}),
    }
    return {
        "episodes": len(outcomes),
        "hazardous_episodes": int(hazardous.sum()),
        "intervals": {name: (each.low, each.high) for name, each in estimates.items() if each},
        **{name: each and each.value for name, each in estimates.items()},
    }
