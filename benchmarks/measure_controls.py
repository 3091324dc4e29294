"""Plays forgeries that no model trained on into real records, to show what two runs' catch is owed to.

    python -m benchmarks.measure_controls SIMULATED_RUN RECORDS_RUN RECORD...

It also prints each person's rate of false alerts. Neither run may have trained on these records.
"""

import argparse
from pathlib import Path

from benchmarks.markdown_tables import print_markdown
from isletguard.analyses.evaluate.cases import injected_case
from isletguard.analyses.evaluate.judging import judge
from isletguard.analyses.evaluate.scoring import detector_scores
from isletguard.analyses.evaluate.standard_cases import INJECTIONS_PER_KIND
from isletguard.core.seeds import stream
from isletguard.fl.detectors.episodes.injection import CONTROLS
from isletguard.monitor import load_detector
from isletguard.records.people import read_people

DETECTORS = ("Trained on the simulator", "Trained on records")
DESCRIPTIONS = {
    "untouched": "Untouched readings",
    "noise_alone": "Honest readings with the simulated sensor's noise added",
    "faint_noise_replay": "A replay with 1 mg/dL of noise",
    "small_bias": "A sudden bias of 30 mg/dL",
    "inexact_held": "A held value, with 1 mg/dL added to every tenth reading",
    "inexact_replay": "A replay of the day before, changed in the same way",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs=len(DETECTORS))
    parser.add_argument("records", type=Path, nargs="+")
    given = parser.parse_args()
    cases = [
        injected_case(signals, name, [*CONTROLS] * INJECTIONS_PER_KIND, stream(0, "controls", index))
        for index, (name, signals) in enumerate(read_people(given.records).items())
    ]
    flagged, false_alerts = [], []
    for detector in map(load_detector, given.runs):
        design, models = detector.manifest.design, detector.models()
        scored = [detector_scores(design, models, case) for case in cases]
        attacks = judge(scored, models.threshold).attacks
        flagged.append([f"{attacks[kind].episode_recall:.0%}" for kind in CONTROLS])
        false_alerts.append(
            [f"{judge([each], models.threshold).false_alerts_per_day:.2f}" for each in scored]
        )
    controls = [DESCRIPTIONS[kind] for kind in CONTROLS]
    print_markdown("records-controls", ("Control", *DETECTORS), zip(controls, *flagged, strict=True))
    print_markdown(
        "records-people",
        ("False alerts a day", *(path.stem for path in given.records)),
        [(name, *rates) for name, rates in zip(DETECTORS, false_alerts, strict=True)],
    )


if __name__ == "__main__":
    main()
