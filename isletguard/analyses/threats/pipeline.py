"""Runs the formal analysis on a table, or the search in the closed loop on a run's detector."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from isletguard.analyses.threats.config import FormalAnalysisConfig, LoopSearchConfig
from isletguard.analyses.threats.results import LoopThreats, Threats
from isletguard.core.errors import InputError
from isletguard.display.progress import StageTimer
from isletguard.run.folder import RunFolder
from isletguard.simulator.conditions import EVERYDAY, LABORATORY

PATIENTS = 6
_CONDITIONS = {"everyday": EVERYDAY, "laboratory": LABORATORY}


def analyse_table(
    path: Path | None, label: str | None, ignore: Sequence[str], config: FormalAnalysisConfig
) -> Threats:
    """Analyse a CSV whose column `label` holds the decisions, or without one the built-in case."""
    if path is None and (label is not None or ignore):
        raise InputError("`label=` and `ignore=` name columns of a CSV; give the file too")
    if path is not None and label is None:
        raise InputError(f"name the column of {path} that holds the decisions, with `label=`")

    from isletguard.analyses.threats.readings import read_readings

    readings = read_readings(path, label or "", ignore) if path else None

    # The solver is slow to import, so a bad file is refused first.
    from isletguard.analyses.threats.analysis import FormalAnalysis
    from isletguard.analyses.threats.dosing_case import dosing_readings

    return FormalAnalysis(readings or dosing_readings(config.seed), config, StageTimer()).result()


def search_run(
    folder: RunFolder,
    patients: int | None,
    conditions: str | None,
    config: LoopSearchConfig,
    guard: str | None = "default",
) -> LoopThreats:
    """Search for unnoticed harm, and for the harm that a guard leaves, to patients outside the run.

    `conditions` is "everyday" or "laboratory", and by default the run's own. `guard` names countermeasures,
    and None leaves out the second search.
    """
    from isletguard.analyses.guard.choice import parts_given
    from isletguard.analyses.threats.guard_search import search_guard
    from isletguard.analyses.threats.loop_search import search_loop
    from isletguard.fl.detectors.manifest import Detector
    from isletguard.run.patients import other_patients, run_patients
    from isletguard.run.summary import Summary

    parts = None if guard is None else parts_given(guard)
    summary, detector = Summary.load(folder), Detector.load(folder.detector)
    trained_on = run_patients(summary.config) if summary.data == "simulation" else ()
    names = list(islice(other_patients(trained_on), patients or PATIENTS))
    simulated = _CONDITIONS[conditions] if conditions else summary.config.conditions
    name = next((name for name, each in _CONDITIONS.items() if each == simulated), "the run's own")
    stage = StageTimer()
    with stage("search", 2 * len(names)) as advance:
        result = search_loop(detector, names, simulated, name, config, advance)
    if parts is None:
        return result
    with stage("guard", 2 * (1 + config.generations)) as advance:
        guarded = search_guard(detector, parts, names, simulated, config, advance)
    return result.model_copy(update={"guard": guarded})
