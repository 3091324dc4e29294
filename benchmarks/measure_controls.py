"""Plays forgeries that no model trained on into real records, to show what a run's catch is owed to.

python -m benchmarks.measure_controls RUN RECORD...
"""

import argparse
from pathlib import Path

from isletguard.analyses.evaluate.cases import injected_case
from isletguard.analyses.evaluate.judging import judge
from isletguard.analyses.evaluate.scoring import detector_scores
from isletguard.core.seeds import stream
from isletguard.display.table import Table
from isletguard.display.terminal import print_tables
from isletguard.fl.detectors.episodes.injection import CONTROLS
from isletguard.monitor import load_detector
from isletguard.records.people import read_people

EPISODES_PER_KIND = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("records", type=Path, nargs="+")
    given = parser.parse_args()
    detector = load_detector(given.run)
    design, models = detector.manifest.design, detector.models()
    cases = [
        injected_case(signals, name, [*CONTROLS] * EPISODES_PER_KIND, stream(0, "controls", index))
        for index, (name, signals) in enumerate(read_people(given.records).items())
    ]
    result = judge([detector_scores(design, models, case) for case in cases], models.threshold)
    rows = [(kind, f"{each.episode_recall:.0%}") for kind, each in result.attacks.items()]
    print_tables([Table("Controls", ("Forgery", "Flagged"), rows)])


if __name__ == "__main__":
    main()
