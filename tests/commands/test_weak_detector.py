"""A run whose detector is useless says so, in the tables that terminal and report share."""

import tarfile

import pytest

from isletguard.fl.metrics import Confusion
from isletguard.report.run_tables import headline_tables
from isletguard.run.summary import Alerts, Episodes, Quality, Summary
from tests.commands.invoke import ROOT


@pytest.fixture(scope="module")
def summary():
    with tarfile.open(ROOT / "tests/stored/0.2.0.tar.xz") as archive:
        name = min(each for each in archive.getnames() if each.endswith("summary.json"))
        return Summary.stored(archive.extractfile(name).read(), name)


def warns(tables):
    return any("catches almost nothing" in table.title for table in tables)


@pytest.mark.parametrize(("alone", "warned"), [(0.05, True), (0.5, False)])
def test_the_checks_do_not_hide_a_classifier_that_learnt_nothing(summary, alone, warned):
    baselines = {"classifier": Alerts(episode_recall=alone, false_alerts_per_day=0)}
    episodes = Episodes(episode_recall=0.6, false_alerts_per_day=0, count=100, days=20, baselines=baselines)
    assert warns(headline_tables(summary.model_copy(update={"episodes": episodes}))) == warned


@pytest.mark.parametrize(("recall", "warned"), [(0.05, True), (0.9, False)])
def test_a_design_without_episodes_is_judged_by_its_steps(summary, recall, warned):
    classifier = summary.classifier.model_copy(update={"recall": recall})
    weak = summary.model_copy(update={"episodes": None, "classifier": classifier})
    assert warns(headline_tables(weak)) == warned


@pytest.mark.parametrize("has_episodes", [True, False])
@pytest.mark.parametrize(
    ("false_alarms", "warning"), [(95, "flags nearly everything"), (30, "flags far too much"), (5, "")]
)
def test_a_detector_that_flags_normal_steps_gets_a_warning(summary, has_episodes, false_alarms, warning):
    counts = Confusion(caught=99, missed=1, false_alarms=false_alarms, passed=100 - false_alarms)
    changes = {"classifier": summary.classifier.model_copy(update=dict(Quality.of(counts)))}
    tables = headline_tables(
        summary.model_copy(update=changes | ({} if has_episodes else {"episodes": None}))
    )
    assert "".join(each.title.partition("Warning: the detector ")[2] for each in tables) == warning
