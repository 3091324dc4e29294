"""Wires a table to the formal analysis, and a run's detector to the search in the closed loop."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from isletguard.analyses.threats.results import LoopThreats, Threats
from isletguard.display.progress import StageTimer
from isletguard.run.folder import RunFolder
from isletguard.simulator.conditions import EVERYDAY, LABORATORY

PATIENTS = 6
_CONDITIONS = {"everyday": EVERYDAY, "laboratory": LABORATORY}


def analyse_table(
    path: Path | None, label: str, ignored: Sequence[str], settings: Mapping[str, Any]
) -> Threats:
    from isletguard.analyses.threats.readings import read_readings

    readings = read_readings(path, label, ignored) if path else None

    from isletguard.analyses.threats.analysis import FormalAnalysis, ThreatRequest
    from isletguard.analyses.threats.dosing_case import dosing_readings

    request = ThreatRequest(**settings)
    return FormalAnalysis(readings or dosing_readings(request.seed), request, StageTimer()).result()


def search_run(
    folder: RunFolder, patients: int | None, conditions: str | None, settings: Mapping[str, Any]
) -> LoopThreats:
    from isletguard.analyses.threats.loop_search import Search, search_loop
    from isletguard.fl.detectors.manifest import Detector
    from isletguard.run.summary import Summary
    from isletguard.simulator.patients import patient_name

    summary, detector = Summary.load(folder), Detector.load(folder.detector)
    trained_on = summary.config.clients if summary.data == "simulation" else 0
    names = [patient_name(trained_on + index) for index in range(patients or PATIENTS)]
    lives = _CONDITIONS[conditions] if conditions else summary.config.conditions
    name = next((name for name, each in _CONDITIONS.items() if each == lives), "the run's own")
    with StageTimer()("search", 2 * len(names)) as advance:
        return search_loop(detector, names, lives, name, Search(**settings), advance)
