from contextlib import nullcontext

import numpy as np
import pytest

from isletguard.analyses.reproduce import tables
from isletguard.analyses.reproduce.cohorts import simulate
from isletguard.analyses.reproduce.config import VARIATIONS, ReproductionConfig
from isletguard.analyses.reproduce.experiments import run_experiments
from isletguard.analyses.reproduce.game import Game, solve
from isletguard.analyses.reproduce.pipeline import TABLE_V
from isletguard.analyses.reproduce.results import Reproduction
from isletguard.analyses.reproduce.view import ANALYSIS
from isletguard.clients.population import for_paper
from isletguard.core.signals import CHANNELS
from isletguard.simulator.conditions import EVERYDAY, LABORATORY

TWO_DEVICES = TABLE_V.model_copy(update={"training": TABLE_V.training[:2]})
SMALL = ReproductionConfig(
    blocks=TWO_DEVICES,
    seeds=(1000,),
    rounds=3,
    data_scale=0.1,
    windows=(3,),
    bodies=("mlp",),
    variations=VARIATIONS[:1],
)


@pytest.fixture(scope="module")
def experiments():
    return run_experiments(SMALL, lambda name, steps: nullcontext(lambda: None))


def test_a_group_is_the_cohort_of_a_run_whatever_is_simulated_beside_it():
    _, group = simulate([(1, EVERYDAY), (2, LABORATORY)], TWO_DEVICES, scale=0.02)
    patients = for_paper({0: 0.02, 1: 0.02}, LABORATORY, 2)
    for patient_data, ours, therapy in zip(patients, group.histories, group.therapies, strict=True):
        assert therapy == patient_data.profile.therapy
        for span, signals in vars(patient_data.profile.cut(patient_data.signals)).items():
            for name in CHANNELS:
                np.testing.assert_array_equal(getattr(getattr(ours, span), name), getattr(signals, name))


@pytest.mark.slow
def test_each_number_of_devices_trains_its_own_models(experiments):
    alone, together = experiments.trials[0].by_devices.values()
    assert len(alone.rmse_mg_dl) == len(together.accuracy) == 3
    assert alone.rmse_mg_dl != together.rmse_mg_dl
    assert together.accuracy[-1] > together.accuracy[0]


@pytest.mark.slow
def test_models_and_baselines_meet_the_same_test_blocks(experiments):
    (scores,) = experiments.scores
    assert {sum(count for _, count in each) for each in scores.confusions.values()} == {2 * 393}
    assert len({each.caught + each.missed for each in scores.confusions.values()}) == 1
    assert experiments.trials[0].by_window[3].int8_mg_dl == scores.squared_errors["exported"].root


@pytest.mark.slow
def test_a_variation_changes_its_own_row_alone(experiments):
    usual, noisy = tables.sensitivity_table(experiments).rows
    assert (usual[2], noisy[2]) == ("2%", "10%")
    assert float(noisy[5]) > 1.3 * float(usual[5])


@pytest.mark.slow
def test_a_target_is_reached_only_by_the_measured_figure(experiments, monkeypatch):
    assert [row[-1] for row in tables.targets_table(experiments).rows] == ["missed", "missed"]
    measured = experiments.scores[0].squared_errors["exported"].root
    monkeypatch.setattr(tables.published, "TARGET_RMSE_MG_DL", measured)
    assert [row[-1] for row in tables.targets_table(experiments).rows] == ["reached", "missed"]


@pytest.mark.slow
def test_the_page_shows_every_table_and_three_figures_of_the_stored_results(experiments):
    stored = Reproduction(experiments=experiments, game=solve(Game()), seconds={}).model_dump_json()
    reproduction = Reproduction.model_validate_json(stored)
    page = ANALYSIS.page(reproduction)
    assert reproduction.experiments == experiments
    assert page.count("<table>") == len(tables.reproduction_tables(reproduction)) == 8
    assert page.count("src=") == page.count('src="data:image/svg+xml') == 3


def test_one_seed_has_no_spread():
    assert (tables.spread([1.0]), tables.spread([1.0, 2.0, 3.0])) == ("1.00", "2.00 ± 1.00")
