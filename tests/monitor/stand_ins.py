"""Detectors that need no training, and simulated days to give them."""

from dataclasses import replace
from functools import cache

import numpy as np

from isletguard.core.signals import CHANNELS, STEPS_PER_DAY, Signals
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.fl.network import Tier
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.episodes import launch
from isletguard.simulator.loop import start_loop

DAY = STEPS_PER_DAY
PATIENTS = ("adult#007", "child#002", "adolescent#004")
ONSET, LENGTH = 5 * DAY + 100, 48


class StandIn(Detector):
    """Its models read every step and feature of their windows. A high threshold makes it suspect nothing."""

    def models(self):
        outputs = self.manifest.design.architecture(Tier.ESTIMATOR).outputs
        return Models(
            lambda windows: np.repeat(windows.mean(axis=(1, 2))[:, None], outputs, axis=1),
            lambda windows: 20 * np.abs(windows).mean(axis=(1, 2))[:, None],
            self.manifest.threshold,
        )


def stand_in(design, threshold):
    return StandIn.assemble(design, threshold, dict.fromkeys(Tier, b""))


BLIND = stand_in(PaperSpec(), 1e4)
BLIND_EPISODES = stand_in(EpisodeSpec(), 1e4)
WARY = stand_in(EpisodeSpec(), 0.5)


@cache
def lived():
    loop = start_loop(PATIENTS, EVERYDAY, 9, 1000, "monitor")
    loop.advance()
    return loop


def baseline(row=0):
    return lived().seen[row, : 5 * DAY]


def quiet(row=0, steps=DAY):
    return lived().seen[row, 5 * DAY : 5 * DAY + steps]


@cache
def attacked(kind, row=0):
    """The sixth day up to an attack at step 100, and its four hours."""
    loop = lived().branch(np.array([row]), np.array([ONSET]), 100, LENGTH)
    launch(loop, row=0, kind=kind, size=None, steps=LENGTH, rng=np.random.default_rng(0))
    loop.advance()
    return loop.seen[0]


def without(signals, names, where=slice(None)):
    changed = {name: getattr(signals, name).copy() for name in names}
    for values in changed.values():
        values[where] = np.nan
    return replace(signals, **changed)


def every(steps, signals):
    """The signals with a sensor that reports only every so many steps."""
    return without(signals, ("glucose_mg_dl", "out_of_range"), np.arange(signals.steps) % steps > 0)


def readings_alone(glucose_mg_dl):
    return replace(Signals.unknown(len(glucose_mg_dl)), glucose_mg_dl=np.array(glucose_mg_dl, float))


def rows_of(signals):
    values = np.column_stack([getattr(signals, name) for name in CHANNELS]).tolist()
    return [dict(zip(CHANNELS, step, strict=True)) for step in values]


def verdicts(monitor, signals):
    return [monitor.step(**row) for row in rows_of(signals)]


def alerts(found):
    return [(step, each.signal) for step, each in enumerate(found) if each.alert]
