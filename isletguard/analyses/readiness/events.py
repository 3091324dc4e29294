"""Simulates the paper's records: an event every ten minutes from each pump (Al-Hamadi et al., section 6)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from isletguard.analyses.readiness.results import NoiseLevel
from isletguard.core.seeds import stream
from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Flags, Floats
from isletguard.fl.windows import earlier
from isletguard.simulator import rules
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.controllers import RuleController
from isletguard.simulator.episodes import launch
from isletguard.simulator.loop import start_loop
from isletguard.simulator.patients import patient_name

PumpAttack = tuple[str, float | None]  # a kind of attack, and its size if not the standard one

_STEPS_PER_EVENT = 2
EVENTS_PER_DAY = STEPS_PER_DAY // _STEPS_PER_EVENT
_STEPS_PER_PERIOD = 4 * STEPS_PER_HOUR
_SPARE = 1.1  # extra days make up for events that have no reading
_MG_DL_PER_MMOL_L = 18


@dataclass(frozen=True)
class MonitoringNoise:
    """Holds one of the paper's levels of noise in the monitor's readings and judgements."""

    max_mismonitoring: float  # section 4.3: a judgement is reversed with a chance drawn from 0 to this
    variance: float  # section 6: of normal noise on each attribute but the time

    def misread(self, compliant: Flags, rng: np.random.Generator) -> Flags:
        """Reverse some of the judgements at random."""
        return compliant ^ (
            rng.random(compliant.shape) < rng.uniform(0, self.max_mismonitoring, compliant.shape)
        )


NOISE: dict[NoiseLevel, MonitoringNoise] = {
    "none": MonitoringNoise(0, 0),
    "low": MonitoringNoise(0.1, 5),
    "medium": MonitoringNoise(0.2, 7),
    "high": MonitoringNoise(0.3, 9),
}


@dataclass(frozen=True)
class Events:
    """Holds the events of one pump, as arrays of (patient, event)."""

    glucose_mg_dl: Floats
    slope_mg_dl: Floats  # over the last hour
    infusion_u_per_h: Floats
    period: Floats  # which sixth of the day
    scheduled_u_per_h: Floats
    attacked: Flags

    def __getitem__(self, index: Any) -> "Events":
        return Events(*(getattr(self, field.name)[index] for field in fields(self)))

    @property
    def features(self) -> Floats:
        """Stack the paper's four attributes on a new last axis."""
        return np.stack([self.glucose_mg_dl, self.infusion_u_per_h, self.period, self.slope_mg_dl], axis=-1)

    @property
    def indicated(self) -> Flags:
        """Flag the events in which one of the paper's attack indicators holds."""
        situation = rules.situations(self.glucose_mg_dl, self.glucose_mg_dl - self.slope_mg_dl)
        return rules.indicated(situation, self.infusion_u_per_h / self.scheduled_u_per_h)

    def noisy(self, noise: MonitoringNoise, rng: np.random.Generator) -> "Events":
        """Add normal noise to glucose, slope and infusion.

        The paper names no unit. We take mmol/L, and for insulin a percent of the scheduled rate.
        """
        glucose, slope, infusion = rng.normal(0, math.sqrt(noise.variance), (3, *self.attacked.shape))
        return replace(
            self,
            glucose_mg_dl=self.glucose_mg_dl + _MG_DL_PER_MMOL_L * glucose,
            slope_mg_dl=self.slope_mg_dl + _MG_DL_PER_MMOL_L * slope,
            infusion_u_per_h=self.infusion_u_per_h + self.scheduled_u_per_h * infusion / 100,
        )


def days_for(events: int) -> int:
    """Return the days to simulate for one patient to give this many events."""
    return math.ceil(_SPARE * events * _STEPS_PER_EVENT / STEPS_PER_DAY)


class Pumps:
    """Simulates the same patients on the same days with each pump, good or attacked.

    Each pump's controller follows the paper's rules.
    """

    def __init__(self, attackers: Sequence[PumpAttack | None], patients: int, days: int, seed: int) -> None:
        self._attackers, self._patients = attackers, patients
        names = [patient_name(index) for index in range(patients)] * len(attackers)
        self._loop = loop = start_loop(names, EVERYDAY, days, seed, "readiness", RuleController())
        for row, name in enumerate(names):
            if attacker := attackers[row // patients]:
                launch(
                    loop, row, *attacker, loop.seen.steps, stream(seed, "attacker", name, *map(str, attacker))
                )

    def simulate_day(self) -> None:
        self._loop.advance(self._loop.step + STEPS_PER_DAY)

    def events(self, attacker: PumpAttack | None, days: range, max_events: int | None = None) -> Events:
        """Return each patient's first events with a reading in these days, equally many of each."""
        loop, first_row = self._loop, self._attackers.index(attacker) * self._patients
        rows = slice(first_row, first_row + self._patients)
        glucose_mg_dl = loop.seen.glucose_mg_dl[rows]
        arrays = np.broadcast_arrays(
            glucose_mg_dl,
            np.nan_to_num(glucose_mg_dl - earlier(glucose_mg_dl, rules.SLOPE_STEPS)),
            loop.seen.basal_u[rows] * STEPS_PER_HOUR,
            np.arange(loop.seen.steps) % STEPS_PER_DAY // _STEPS_PER_PERIOD,
            loop.therapy.basal_u[rows, None] * STEPS_PER_HOUR,
            loop.rule_broken[rows],
        )
        start = max(days.start * STEPS_PER_DAY, rules.SLOPE_STEPS)
        every = Events(*arrays)[:, start : days.stop * STEPS_PER_DAY : _STEPS_PER_EVENT]
        unread = np.isnan(every.glucose_mg_dl)
        kept = np.argsort(unread, axis=1, kind="stable")[:, : (~unread).sum(axis=1).min()][:, :max_events]
        return every[np.arange(self._patients)[:, None], kept]
