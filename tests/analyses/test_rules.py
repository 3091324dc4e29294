"""A Python caller meets the same rules as the command line, with arguments named as Python spells them."""

import math
from pathlib import Path

import pytest

from isletguard.analyses.classifiers.pipeline import on_files
from isletguard.analyses.classifiers.reading import Columns
from isletguard.analyses.drift.config import DriftConfig
from isletguard.analyses.drift.predictions import drift_in_predictions
from isletguard.analyses.evaluate.pipeline import EvaluationRequest
from isletguard.analyses.readiness.compliance import Criterion
from isletguard.analyses.readiness.forecast import ReliabilityGoal
from isletguard.analyses.reproduce.pipeline import read_game
from isletguard.analyses.threats.config import FormalAnalysisConfig, LoopSearchConfig
from isletguard.analyses.threats.pipeline import analyse_table
from isletguard.core.errors import InputError
from isletguard.display.terminal import with_flags

ABSENT = Path("absent.csv")


@pytest.mark.parametrize(
    ("call", "printed"),
    [
        (lambda: on_files(ABSENT, None, Columns(), ["oracle"], None, 0), "no classifier 'oracle'"),
        (lambda: DriftConfig.parse(new_attack="overdose"), "use bias_down"),
        (lambda: DriftConfig.parse(sensitivity=math.nan), "--sensitivity must be a number"),
        (lambda: drift_in_predictions(ABSENT, caution=math.nan), "--caution must be a number"),
        (lambda: EvaluationRequest(0, [ABSENT], {}, None, None, False, None, 3), "drop --days or --episodes"),
        (lambda: Criterion(threshold=1), "--threshold must lie between 0 and 1, not 1"),
        (lambda: ReliabilityGoal(budget=0), "--budget must be a number above 0, not 0"),
        (lambda: read_game(change_rate=0), "--change-rate cannot be 0"),
        (lambda: FormalAnalysisConfig(timeout_s=0), "--timeout must be above 0"),
        (lambda: FormalAnalysisConfig(row=1, rows=2), "give --row or --rows, not both"),
        (lambda: LoopSearchConfig(max_change=2), "--max-change must be above 0 and at most 1,"),
        (lambda: analyse_table(ABSENT, None, (), FormalAnalysisConfig()), "decisions, with --label"),
    ],
)
def test_the_library_refuses_bad_arguments_and_names_no_flag(call, printed):
    with pytest.raises(InputError) as refusal:
        call()
    assert "--" not in str(refusal.value)
    assert printed in with_flags(str(refusal.value))
