"""Wires a table to the formal analysis, and a run's detector to the search in the closed loop."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clients.conditions import EVERYDAY, LABORATORY
from isletguard.folder import RunFolder
from isletguard.progress import Stages
from isletguard.tables.threats import loop_tables, threat_tables
from isletguard.terminal import print_tables, printable
from ledger.files import write_atomic

PATIENTS = 6
_CONDITIONS = {"everyday": EVERYDAY, "laboratory": LABORATORY}


def analyse_table(
    path: Path | None,
    label: str,
    ignored: Sequence[str],
    settings: Mapping[str, Any],
    out: Path | None,
    as_json: bool,
) -> None:
    from assurance.threats.readings import read_readings

    readings = read_readings(path, label, ignored) if path else None

    from assurance.threats.analysis import Analysis, Request
    from assurance.threats.dosing_case import dosing_readings

    request = Request(**settings)
    result = Analysis(readings or dosing_readings(request.seed), request, Stages()).result()
    if as_json:
        print(result.model_dump_json(indent=1))
    else:
        for note in result.notes:
            print(printable(note))
        print_tables(threat_tables(result))
    if out:
        from isletguard.report.threats_parts import table_page

        _write_page(out, table_page(result), as_json)


def search_run(
    run: Path,
    patients: int | None,
    conditions: str | None,
    settings: Mapping[str, Any],
    out: Path | None,
    as_json: bool,
) -> None:
    folder = RunFolder.finished(run)

    from assurance.threats.loop_search import Search, search_loop
    from clients.patients import patient_name
    from fl.detector import Detector
    from isletguard.report.page import keep_analysis
    from isletguard.report.threats_parts import loop_page
    from isletguard.summary import Summary

    summary, detector = Summary.load(folder), Detector.load(folder.detector)
    trained_on = summary.config.clients if summary.data == "simulation" else 0
    names = [patient_name(trained_on + index) for index in range(patients or PATIENTS)]
    lives = _CONDITIONS[conditions] if conditions else summary.config.conditions
    name = next((name for name, each in _CONDITIONS.items() if each == lives), "the run's own")
    with Stages()("search", 2 * len(names)) as advance:
        result = search_loop(detector, names, lives, name, Search(**settings), advance)
    text = result.model_dump_json(indent=1)
    if as_json:
        print(text)
    else:
        print_tables(loop_tables(result))
        print(f"\nReport: {folder.report}")
    if out:
        _write_page(out, loop_page(result), as_json)
    keep_analysis(folder, "threats", result)


def _write_page(out: Path, page: str, quietly: bool) -> None:
    write_atomic(out, page.encode(), public=True, replace=False)
    if not quietly:
        print(f"\nPage: {out}")
