"""Evaluates a run's detector on the standard patients, under a controller that it did not train on.

python -m benchmarks.measure_other_controller RUN
"""

import argparse
from pathlib import Path

from benchmarks.temp_basal import TempBasalController
from isletguard.analyses.evaluate import standard_cases as standard
from isletguard.analyses.evaluate.evaluator import EvaluationConfig, Evaluator
from isletguard.analyses.evaluate.tables import evaluation_tables
from isletguard.display.progress import StageTimer
from isletguard.display.table import Table
from isletguard.display.terminal import print_tables
from isletguard.fl.detectors.manifest import Detector
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    folder = RunFolder(given.run)
    cases, _ = standard.standard_cases(
        standard.outside_patients(Summary.load(folder).config.clients),
        standard.ATTACK_FREE_DAYS,
        standard.EPISODES_PER_KIND,
        given.seed,
        TempBasalController(),
    )
    config = EvaluationConfig(
        Detector.load(folder.detector), "simulation", cases, None, None, None, None, given.seed
    )
    evaluation = Evaluator(config, StageTimer()).evaluate()
    rows = [
        (f"{each.false_alerts_per_day:.2f}", f"{each.episode_recall:.0%}")
        for each in evaluation.trade_offs["detector"]
    ]
    trade_off = Table("At other thresholds", ("False alerts a day", "Caught"), rows)
    print_tables([*evaluation_tables(evaluation), trade_off])


if __name__ == "__main__":
    main()
