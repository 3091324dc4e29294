"""Plays the same attacks, ordinary days and sick days under any number of guards, and measures each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from isletguard.analyses import intervals
from isletguard.analyses.guard.countermeasures import AlertAtOnset
from isletguard.analyses.guard.guarded_loop import Countermeasure
from isletguard.analyses.guard.harm import RANGE_MG_DL, SLOW_KINDS, WINDOW_STEPS, beyond_limits, harm_of
from isletguard.analyses.guard.person import USUAL, Responsiveness, at_night
from isletguard.analyses.guard.results import DayFigures, GuardResult, HarmFigures
from isletguard.analyses.guard.watched_days import (
    CALIBRATION_STEPS,
    GuardDetector,
    GuardWindows,
    Played,
    WatchedDays,
)
from isletguard.core.seeds import stream
from isletguard.core.signals import SENSOR_RANGE_MG_DL, STEPS_PER_DAY, Flags, Integers
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS
from isletguard.simulator.attacks import KINDS, AttackKind
from isletguard.simulator.controllers import Controller
from isletguard.simulator.episodes import Episode, perturbation_of
from isletguard.simulator.loop import Loop
from isletguard.simulator.perturbation import Perturbation

SICK_SENSITIVITY = 0.7
# Far enough beyond the sensor's range that its noise never brings a reading back inside.
_FORGED = AttackKind(
    lambda onset: Perturbation(sensor_gain=0, sensor_offset_mg_dl=onset.size), "sensor", 0, 0, 0
)
_FORGED_HIGH, _FORGED_LOW = (replace(_FORGED, size=size) for size in (2 * SENSOR_RANGE_MG_DL[1], 0))


@dataclass(frozen=True)
class Guard:
    """A detector or none, the countermeasures by name, and the person who responds."""

    detector: GuardDetector | None
    parts: Mapping[str, Countermeasure]
    person: Responsiveness = USUAL


NO_RESPONSE = Guard(None, {})


@dataclass(frozen=True)
class TrialConfig:
    """Holds the patients' attack-free days, and the attacks to play on them."""

    loop: Loop  # finished, and without any countermeasure
    new_controller: Callable[[], Controller]  # gives one like the loop's
    episodes: int  # of each kind for each patient, and as many sick days
    seed: int
    kinds: Mapping[str, AttackKind] = field(default_factory=lambda: KINDS)


class GuardTrial:
    """Judges guards one after another. What they share is simulated and scored once."""

    def __init__(self, config: TrialConfig) -> None:
        self._config = config
        self._loops: list[tuple[list[Countermeasure], Loop]] = [([], config.loop)]  # by the parts that dose
        self._days: dict[tuple[Loop, GuardDetector | None], WatchedDays] = {}
        self._attacks: dict[tuple[Loop, float], GuardWindows] = {}
        self._unguarded: dict[float, pd.DataFrame] = {}
        people, steps = len(config.loop.patients), config.loop.seen.steps
        self._people, self._day_count = people, (steps - CALIBRATION_STEPS) // STEPS_PER_DAY
        kinds = [*config.kinds, _FORGED_HIGH, _FORGED_LOW]
        self._episodes = pd.MultiIndex.from_product(
            [range(people), range(len(kinds)), range(config.episodes)], names=["person", "kind", "number"]
        ).to_frame(index=False)
        self._episodes["onset"] = stream(config.seed, "guard", "onsets").integers(
            CALIBRATION_STEPS, steps - WINDOW_STEPS, len(self._episodes)
        )

    def judge(self, guard: Guard, size_share: float = 1.0) -> GuardResult:
        """Measure a guard. `size_share` scales the attacks, from 0 for harmless to 1 for standard."""
        if size_share not in self._unguarded:
            self._unguarded[size_share] = self.harm(NO_RESPONSE, size_share)
        harm, unguarded = self.harm(guard, size_share), self._unguarded[size_share]
        names, windows = list(self._config.kinds), self._day_windows
        standard = harm.kind < len(names)
        slow = harm.kind.isin([index for index, name in enumerate(names) if name in SLOW_KINDS])
        parts = [part for part in guard.parts.values() if not isinstance(part, AlertAtOnset)]
        played = self._watched(guard).play(windows, parts, guard.person)
        unprompted = self._watched(replace(guard, detector=None)).play(windows, [])
        sick = np.arange(len(windows.onsets)) >= self._people * self._day_count
        estimates = {
            "averted": _averted(harm[standard], unguarded[standard]),
            "averted_slow": _averted(harm[slow], unguarded[slow]),
            "checks_per_day": self._daily_rate(played.checks[~sick]),
            "false_alerts_per_day": self._daily_rate(played.alerts[~sick]),
        }
        if guard is NO_RESPONSE:  # it averts nothing and never prompts, whatever the sample
            estimates = {name: each and intervals.Estimate(0.0, 0.0, 0.0) for name, each in estimates.items()}
        values: dict[str, Any] = {name: each and each.value for name, each in estimates.items()}
        return GuardResult(
            countermeasures=list(guard.parts),
            **values,
            intervals={name: (each.low, each.high) for name, each in estimates.items() if each},
            harm=_summed(harm[standard]),
            attacks={name: _summed(harm[harm.kind == index]) for index, name in enumerate(names)},
            ordinary_days=_day_figures(played, unprompted, ~sick),
            sick_days=_day_figures(played, unprompted, sick),
            low_when_forged_high=harm.low[harm.kind == len(names)].mean(),
            high_when_forged_low=harm.high[harm.kind == len(names) + 1].mean(),
        )

    def harm(self, guard: Guard, size_share: float = 1.0) -> pd.DataFrame:
        """Return a row for each attack, with its person, kind and onset and the harm that it does."""
        days = self._watched(guard)
        if (key := (days.loop, size_share)) not in self._attacks:
            self._attacks[key] = self._attack_windows(*key)
        played = days.play(self._attacks[key], list(guard.parts.values()), guard.person)
        unattacked_mg_dl = days.unattacked_mg_dl(self._attacks[key])
        return self._episodes.join(harm_of(played.blood_mg_dl, unattacked_mg_dl, played.seen.glucose_mg_dl))

    def _daily_rate(self, prompts: Flags) -> intervals.Estimate | None:
        counts = prompts.reshape(self._people, -1).sum(axis=1, dtype=float)
        return intervals.rate(counts, np.full(self._people, float(self._day_count)))

    def _watched(self, guard: Guard) -> WatchedDays:
        """Return the attack-free days under the parts that change dosing, with the detector's scores."""
        dosing = [part for part in guard.parts.values() if part.changes_dosing]
        loop = next((loop for parts, loop in self._loops if parts == dosing), None)
        if loop is None:
            controller = self._config.new_controller()
            for part in dosing:
                controller = part.controller(controller)
            loop = Loop(self._config.loop.patients, self._config.loop.disturbances, controller)
            loop.advance()
            self._loops.append((dosing, loop))
        if (loop, guard.detector) not in self._days:
            self._days[loop, guard.detector] = WatchedDays(loop, guard.detector, self._config.seed)
        return self._days[loop, guard.detector]

    def _attack_windows(self, loop: Loop, size_share: float) -> GuardWindows:
        kinds = [(kind, kind.scaled(size_share)) for kind in self._config.kinds.values()]
        kinds += [(kind, kind.size) for kind in (_FORGED_HIGH, _FORGED_LOW)]
        people, onsets = self._episodes.person.to_numpy(), self._episodes.onset.to_numpy()
        rng = stream(self._config.seed, "guard", "attacks")
        attacks = [
            perturbation_of(loop, Episode(person, onset, *kinds[kind]), EPISODE_STEPS, rng)
            for person, onset, kind in zip(people, onsets, self._episodes.kind, strict=True)
        ]

        def attack(branch: Loop, indices: Integers) -> None:
            for row, index in enumerate(indices):
                branch.perturb(row, EPISODE_STEPS, attacks[index])

        return GuardWindows(people, onsets, WINDOW_STEPS, attack)

    @cached_property
    def _day_windows(self) -> GuardWindows:
        """Every attack-free day from midnight, and after them some of those days again as sick days."""
        ordinary = np.indices((self._people, self._day_count)).reshape(2, -1)
        people, days = np.hstack([ordinary, ordinary[:, ordinary[1] < self._config.episodes]])

        def sicken(branch: Loop, indices: Integers) -> None:
            branch.disturbances.sensitivity[indices >= ordinary.shape[1], branch.step :] *= SICK_SENSITIVITY

        return GuardWindows(people, CALIBRATION_STEPS + days * STEPS_PER_DAY, STEPS_PER_DAY, sicken)


def _averted(guarded: pd.DataFrame, unguarded: pd.DataFrame) -> intervals.Estimate | None:
    """Estimate the net fall in caused hazards."""
    left = intervals.rate(*(each.groupby("person").caused.sum().to_numpy() for each in (guarded, unguarded)))
    return left and intervals.Estimate(1 - left.value, 1 - left.high, 1 - left.low)


def _summed(harm: pd.DataFrame) -> HarmFigures:
    counts = harm[["hazardous", "caused", "caused_low", "caused_high", "silent"]].sum()
    return HarmFigures(
        windows=len(harm), **counts, **harm[["added_low_min", "added_high_min", "added_risk"]].mean()
    )


def _day_figures(played: Played, unprompted: Played, rows: Flags) -> DayFigures:
    blood_mg_dl, checks, alerts = played.blood_mg_dl[rows], played.checks[rows], played.alerts[rows]
    (low, high), days = beyond_limits(blood_mg_dl), len(blood_mg_dl)
    harm = harm_of(blood_mg_dl, unprompted.blood_mg_dl[rows], played.seen.glucose_mg_dl[rows])
    return DayFigures(
        days=days,
        time_in_range=float(np.mean((blood_mg_dl >= RANGE_MG_DL[0]) & (blood_mg_dl <= RANGE_MG_DL[1]))),
        time_low=low.mean(),
        time_high=high.mean(),
        checks_per_day=checks.sum() / days,
        alerts_per_day=alerts.sum() / days,
        night_prompts_per_week=7 * (checks | alerts)[:, at_night(np.arange(STEPS_PER_DAY))].sum() / days,
        sticks_per_day=np.count_nonzero(~np.isnan(played.seen.meter_mg_dl[rows])) / days,
        hazards_from_prompts=harm.caused.sum(),
    )
