"""A run with `--epsilon`: what it releases, with how much noise, and what it says of that."""

import importlib.util
import json
import shutil

import numpy as np
import pytest

from isletguard.core.errors import DistrustError
from isletguard.fl.network import Tier
from isletguard.fl.private.privacy import MAX_VOTE, Noise, PrivacyBudget
from isletguard.fl.private.rounds import ModelShares, Topic
from isletguard.fl.vdaf import noise as sampling
from isletguard.fl.vdaf.field import FIELD64
from isletguard.ledger.chain.deployment import Deployment
from isletguard.onchain.access import ChainAccess
from isletguard.pipeline.launching import RunRequest, plan_new_run
from isletguard.run.config import read_settings
from isletguard.run.folder import RunFolder
from isletguard.server.private import aggregator
from isletguard.server.private.aggregator import AggregatorFolder, Setup
from isletguard.server.private.helper import SHARES, Helper
from isletguard.server.private.helper_api import ReportBatch
from tests.commands.invoke import SMALL, isletguard


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--epsilon", 0], "greater than"),
        (["--epsilon", "nan"], "--epsilon"),
        (["--epsilon", 8, "--no-private"], "needs private training"),
        (["--epsilon", 8, "--set", "screening=true"], "screening"),
        (["--epsilon", 8, "--set", "delta=0.1"], "delta"),
        (["--set", "delta=1e-6"], "give --epsilon"),
    ],
)
def test_settings_that_would_not_keep_the_promise_are_refused(arguments, cause, tmp_path):
    assert cause in isletguard("run", "--out", tmp_path / "run", *arguments).refusal()


def test_without_the_extra_nothing_is_begun(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "find_spec", lambda name: importlib.util.find_spec(f"no_{name}"))
    assert "[privacy]" in isletguard("run", "--out", tmp_path / "run", "--epsilon", 8).refusal()
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("epsilon", "allowed"), [(None, False), (10, True), (10.5, False)])
def test_only_a_meaningful_epsilon_allows_publication(epsilon, allowed):
    assert read_settings(None, 3, epsilon=epsilon).allows_publication == allowed


@pytest.mark.parametrize(
    ("sites", "warned"), [({"clients": 5}, True), ({"clients": 5, "weights": [100] * 5}, False)]
)
def test_a_small_federation_is_warned_when_its_run_is_planned(sites, warned, caplog):
    plan_new_run(RunRequest(None, None, {"epsilon": 8, **sites}, 5, False, ChainAccess()))
    assert ("will learn nothing" in caplog.text) == warned


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """A run that was stopped each time the helper had just released a sum, and the noise that was drawn."""
    root, drawn, stopped = tmp_path_factory.mktemp("noisy"), [], set()
    (root / "small.toml").write_text(SMALL)

    def recorded(field, share, scale):
        drawn.append((scale, len(share)))
        return sampling.noised(field, share, scale)

    def stopping(call):
        def stop_once(self, request):
            answer = call(self, request)
            if request.topic.round == 2 and request.topic not in stopped:
                stopped.add(request.topic)
                raise DistrustError("the answer was lost")
            return answer

        return stop_once

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aggregator, "noised", recorded)
        patch.setattr(Helper, "aggregate", stopping(Helper.aggregate))
        patch.setattr(Helper, "tally", stopping(Helper.tally))
        arguments = "run", "--out", root / "run", "--no-claim"
        results = [isletguard(*arguments, "--config", root / "small.toml", "--epsilon", 8)]
        results += [isletguard(*arguments, "--resume") for _ in range(3)]
    assert [each.status for each in results] == [1, 1, 1, 0], results[-1].err
    return RunFolder(root / "run"), drawn, results


@pytest.mark.slow
def test_each_aggregator_draws_noise_once_for_each_sum_though_the_run_is_resumed(noisy):
    folder, drawn, _ = noisy
    terms = Setup.read(AggregatorFolder(folder.shares).setup).charter.content.terms
    updates = [
        (terms.noise.update_scale, each.dimension + 1) for each in terms.tiers.values() for _ in range(4)
    ]
    assert drawn == [*updates, (terms.noise.vote_scale, 1), (terms.noise.vote_scale, 1)]
    dimension = terms.tiers[Tier.CLASSIFIER].dimension
    own, other = (
        ModelShares.decode(AggregatorFolder(each).shares(Tier.CLASSIFIER, 2), dimension)
        for each in (folder.shares, folder.helper / SHARES)
    )
    spread = np.std(FIELD64.signed((own + other).last_sum))
    assert spread == pytest.approx(2**0.5 * terms.noise.update_scale, rel=0.15)


@pytest.mark.slow
def test_the_run_states_its_epsilon_and_has_no_scores(noisy):
    folder, _, results = noisy
    summary = json.loads(folder.summary.read_text())
    assert summary["differential_privacy"] == {"epsilon": 8, "delta": 1e-5}
    assert summary["estimator"] is summary["classifier"] is None
    assert {each["validation_loss"] for each in summary["rounds"]} == {None}
    assert [path.name for path in folder.root.glob("**/tallies/*")] == ["sweep-classifier-00002.json"] * 2
    assert "Differential privacy" in results[-1].out
    assert "Differential privacy" in folder.report.read_text()


@pytest.mark.slow
def test_the_audit_passes_and_catches_an_understated_epsilon(noisy, tmp_path):
    folder = RunFolder(shutil.copytree(noisy[0].root, tmp_path / "run"))
    assert isletguard("audit", folder.root).status == 0
    summary = json.loads(folder.summary.read_text())
    summary["config"]["epsilon"] = summary["differential_privacy"]["epsilon"] = 1
    folder.summary.write_text(json.dumps(summary))
    audit = isletguard("audit", folder.root)
    assert (audit.status, "epsilon" in audit.out) == (1, True)


@pytest.mark.slow
def test_the_helper_releases_nothing_more_and_keeps_to_its_operators_epsilon(noisy, tmp_path):
    folder = noisy[0]
    setup = Setup.read(AggregatorFolder(folder.shares).setup)
    terms, given = setup.charter.content.terms, (Deployment.load(folder.deployment), setup.roster.members)
    for kind in ("validation", "test"):
        topic = Topic(kind=kind, tier=Tier.CLASSIFIER, round=2, maxima=(MAX_VOTE,))
        with pytest.raises(DistrustError, match="expects no reports"):
            Helper(folder.helper, *given).tally(ReportBatch(topic=topic, submissions={}))
    weaker = Noise.calibrated(PrivacyBudget(epsilon=9), terms.rounds, 3)
    for noise in (None, weaker, weaker.model_copy(update={"budget": terms.noise.budget})):
        with pytest.raises(DistrustError, match="epsilon"):
            Helper(tmp_path, *given, most_epsilon=8).open(terms.model_copy(update={"noise": noise}))
    assert Helper(tmp_path, *given, most_epsilon=8).open(terms).charter.content.terms == terms
