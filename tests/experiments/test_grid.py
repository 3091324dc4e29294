"""A sweep's grid is read, named and checked before any work, and its runs share only equal days."""

import re

import numpy as np
import pytest
from flwr.serverapp.strategy import FedProx

from isletguard.core.errors import InputError
from isletguard.core.sharing import shared, sharing
from isletguard.experiments.folder import SweepFolder, SweepPlan
from isletguard.experiments.grid import expand, parse_grid
from isletguard.onchain.access import ChainAccess
from isletguard.pipeline.launching import RunRequest
from isletguard.run.plan import RunPlan
from tests.commands.invoke import isletguard


def points(vary, **options):
    return expand(vary, RunRequest(None, None, options, 0, True, ChainAccess()))


def test_values_may_be_ranges_lists_and_quoted_text():
    texts = ["seed=1..3, 7", 'patients=["child","adult"],"child,adolescent"', "data_alpha=default,1e-1"]
    assert parse_grid(texts) == {
        "seed": [1, 2, 3, 7],
        "patients": [["child", "adult"], "child,adolescent"],
        "data_alpha": [None, 0.1],
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "name a setting"),
        ("--vary seed", "KEY=A,B"),
        ("--vary seed=1,,2", "KEY=A,B"),
        ("--vary seed=3..1", "is empty"),
        ("--vary sead=1,2", "did you mean seed"),
        (
            "--vary clients=5,2 --vary strategy=fedavg,median",
            "with clients=2, strategy=median: median needs 3",
        ),
        ("--vary dropout=0.1,0.10", "are the same run"),
        ("--vary pool_size=4 --vary rewards.pool_size=8", "varied twice"),
        ("--vary seed=1,2 --seed 3", "both varied and given"),
        ("--vary seed=0..999999999999", "at most 1,000 runs"),
        ("--vary seed=1..40 --vary rounds=1..40", "this grid has 1,600"),
        ("--vary reward=equal,nowhere:rule", "cannot load the reward rule"),
        ("--vary strategy=fedavg,math:pi", "math:pi"),
        ("--vary seed=1,2 --jobs 0", "at least 1"),
        ("--vary seed=1,2 --resume", "no sweep was begun"),
    ],
)
def test_a_bad_grid_is_refused_before_a_folder_is_made(arguments, cause, tmp_path):
    assert cause in isletguard("sweep", *arguments.split(), "--out", tmp_path / "out").refusal()
    assert not list(tmp_path.iterdir())


def test_names_are_readable_safe_and_apart():
    (plain,) = points({"seed": np.arange(1), "learning_rate": [0.01]})
    assert plain.name == "seed-0_learning_rate-0.01"
    many = [f"adult#001+{number}" for number in range(1, 21)]
    names = [each.name for each in points({"patients": [many, [*many[:-1], "child#001"], "child,adult"]})]
    assert len(set(names)) == 3
    assert all(re.fullmatch(r"patients-[\w.-]{1,110}", each) for each in names)


def test_objects_of_one_name_need_labels():
    weak, strong = FedProx(proximal_mu=0.1), FedProx(proximal_mu=1)
    with pytest.raises(InputError, match="label objects of one name"):
        points({"strategy": [weak, strong]})
    first, second = points({"strategy": {"weak": weak, "strong": strong}})
    assert (first.name, first.settings.strategy.code, second.settings.strategy.code) == (
        "strategy-weak",
        weak,
        strong,
    )
    assert second.settings.strategy.name.endswith("FedProx.<strong>")


def test_a_changed_grid_finds_earlier_runs_by_their_settings(tmp_path):
    folder = SweepFolder(tmp_path)
    for each in points({"seed": [1, 2]}):
        RunPlan(settings=each.settings).begin(tmp_path / each.name)
    wider = folder.placed(points({"rounds": [20, 5], "seed": [2]}))
    assert [each.name for each in wider] == ["seed-2", "rounds-5_seed-2"]
    with pytest.raises(InputError, match="seed-1 was begun with another rounds"):
        folder.placed(points({"seed": [1]}, rounds=5))
    assert "already in use" in isletguard("sweep", "--vary", "seed=1", "--out", tmp_path).refusal()


def test_a_stored_grid_loads_no_plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "marker.py").write_text("open('loaded', 'w').close()\nrule = len")
    (point,) = points({"reward": ["math:fsum"]})
    plan = SweepFolder(tmp_path / "out").plan
    SweepPlan.model_construct(points=(point,), claim=True, records_sha256=None).write(plan)
    plan.write_text(plan.read_text().replace("math:fsum", "marker:rule"))
    assert "never loaded unasked" in isletguard("sweep", "--resume", "--out", "out").refusal()
    assert not (tmp_path / "loaded").exists()


def test_only_whole_results_of_equal_arguments_are_shared_and_as_copies():
    calls = []

    def days(seed):
        calls.append(seed)
        yield from ([seed], [seed + 1])

    with sharing():
        next(shared(days, 1))
        for seed in (1, 1, 1, 2):
            found = list(shared(days, seed))
            assert found == [[seed], [seed + 1]]
            found[0].clear()
    list(shared(days, 2))
    assert calls == [1, 1, 2, 2]


def test_a_private_sweep_refuses_a_rule_that_reads_updates_before_any_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nosy.py").write_text("def rule(work):\n    return work.rounds[0].updates")
    refused = isletguard("sweep", "--private", "--vary", "reward=equal,nosy:rule", "--out", "out").refusal()
    assert "the reward rule nosy:rule" in refused and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("rules", "records", "advice"),
    [
        (["math:fsum"], None, "pass --reward math:fsum"),
        (["equal", "math:fsum"], None, "repeat the whole command"),
        (["equal"], "0" * 64, "name them again with --records"),
    ],
)
def test_resuming_a_sweep_says_what_must_be_named_again(tmp_path, rules, records, advice):
    plan = SweepPlan.model_construct(points=points({"reward": rules}), claim=True, records_sha256=records)
    plan.model_copy(update={"points": tuple(plan.points)}).write(SweepFolder(tmp_path).plan)
    assert advice in isletguard("sweep", "--resume", "--out", tmp_path).refusal()
