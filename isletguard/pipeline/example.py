"""Writes the report's glucose trace: the exported detector at work on a simulated person outside the run.

No device's readings are shown, since the report is for anyone's eyes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isletguard.core.files import write_atomic
from isletguard.core.seeds import stream
from isletguard.core.sharing import shared
from isletguard.core.signals import STEPS_PER_DAY, Signals
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.paper.tampering import FEATURES, tamper
from isletguard.monitor.batch import judge_rows
from isletguard.monitor.monitor import Monitor
from isletguard.records.traces import trace_frame
from isletguard.run.folder import RunFolder
from isletguard.run.patients import other_patients, run_patients
from isletguard.run.settings import Settings
from isletguard.simulator.conditions import Conditions
from isletguard.simulator.episodes import simulate_scenarios
from isletguard.simulator.loop import start_loop
from isletguard.simulator.scenarios import Scenario

# One loud attack and two quiet ones, at these hours after the calibration days. Misses are shown too.
_ATTACKS = {"bias_up": 6, "held": 18, "stop_concealed": 36}
_DAYS = 2


def write_example(settings: Settings, folder: RunFolder) -> None:
    """Simulate the attacks that the design is meant for, and store the trace with the monitor's verdicts."""
    person, attacks = next(other_patients(run_patients(settings))), settings.detector.requirements.attacks
    (days,) = shared(_simulate, person, settings.conditions, settings.seed, attacks)
    monitor = Monitor(Detector.load(folder.detector), days.baseline)
    verdicts = judge_rows(monitor, days.shown, np.arange(days.shown.steps))
    trace = trace_frame(days.shown, days.truth).join(verdicts)
    write_atomic(folder.example, trace.to_csv(index=False).encode(), public=True)


class _ExampleDays(NamedTuple):
    baseline: Signals
    shown: Signals
    truth: dict[str, np.ndarray]  # further columns for the days that are shown


def _simulate(person: str, conditions: Conditions, seed: int, attacks: str) -> Iterator[_ExampleDays]:
    loop = start_loop([person], conditions, CALIBRATION_DAYS + _DAYS, seed, "example")
    start, rng = CALIBRATION_DAYS * STEPS_PER_DAY, stream(seed, "attacks")
    if attacks == "samples":
        loop.advance()
        signals, changed = tamper(loop.seen[0], rng)
        attack, shown = np.array([*FEATURES, ""])[changed], slice(start, start + STEPS_PER_DAY // 2)
    else:
        hours = ((kind, 24 * CALIBRATION_DAYS + hour) for kind, hour in _ATTACKS.items())
        attack = simulate_scenarios(
            loop, [Scenario(kind=kind, onset_min=60 * hour) for kind, hour in hours], rng
        )
        signals, shown = loop.seen[0], slice(start, None)
    truth = {"true_glucose_mg_dl": loop.blood_mg_dl[0, shown].round(1), "attack": attack[shown]}
    yield _ExampleDays(loop.seen[0, :start], signals[shown], truth)
