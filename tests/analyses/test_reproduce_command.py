import json

import pytest

from isletguard.analyses.reproduce.pipeline import read_config
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.run.config import read_settings
from isletguard.run.settings import Settings
from isletguard.simulator.conditions import LABORATORY
from tests.commands.invoke import ROOT, isletguard


def test_the_game_alone_is_printed_stored_and_never_overwritten(tmp_path):
    arguments = "reproduce", "--no-train", "--change-rate", 8, "--out", tmp_path, "--json"
    printed = isletguard(*arguments).json()
    assert printed["format"] == "isletguard-reproduction/1"
    assert printed["game"]["cheapest_updates"] == 8
    assert "Λ = 8" in (tmp_path / "reproduction.html").read_text(encoding="utf-8")
    assert "already in use" in isletguard(*arguments).refusal()
    assert json.loads((tmp_path / "reproduction.json").read_text()) == printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--seeds", 0), "--seeds"),
        (("--rounds", 0), "--rounds"),
        (("--change-rate", "nan"), "--change-rate"),
        (("--adversaries", 9), "outnumber"),
        (("--states", 3), "fewer than 6 transitions"),
        (("--config", "absent.toml"), "absent.toml"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(tmp_path, arguments, cause):
    assert cause in isletguard("reproduce", "--out", tmp_path / "new", *arguments).refusal()
    assert not (tmp_path / "new").exists()


def test_a_file_changes_only_the_conditions_that_it_names(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text("seed = 7\nconditions.jitter = 0.05\n")
    plan = read_config(config, seed=None, seeds=2, rounds=4, vary=False)
    assert plan.conditions == LABORATORY.model_copy(update={"jitter": 0.05})
    assert (plan.seeds, plan.rounds, plan.variations) == ((7, 8), 4, ())
    config.write_text("clients = 3\n")
    assert "5 devices" in isletguard("reproduce", "--config", config).refusal()


def test_the_shipped_file_is_the_papers_default_setting():
    assert read_settings(ROOT / "configs" / "paper.toml") == Settings(detector=PaperSpec())
