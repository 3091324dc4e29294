"""Private training on the real Flower apps and a real chain, with parties that cheat, leave or are killed."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from isletguard.clients.app import client_app
from isletguard.core.errors import FederationError
from isletguard.display.progress import StageTimer
from isletguard.fl.private.messages import PrivateAction
from isletguard.fl.vdaf.field import FIELD64
from isletguard.fl.vdaf.statement import quantize
from isletguard.onchain.connection import open_ledger
from isletguard.pipeline.provider import conclude, provider_of
from isletguard.run.config import read_settings
from isletguard.run.devices import device_folders, initialize_devices, open_device
from isletguard.run.plan import RunPlan
from isletguard.run.private import local_helper
from isletguard.server.app import server_app
from isletguard.server.outcome import FederationResult
from isletguard.server.private.aggregator import Aggregator
from tests.commands.invoke import isletguard
from tests.commands.test_distrust import LossyGrid

SMALL = {"private": True, "clients": 4, "rounds": 2, "data_scale": 0.25, "detector": "paper"}


@pytest.fixture(scope="module")
def initialized(tmp_path_factory):
    plan = RunPlan(settings=read_settings(None, **SMALL))
    folder = plan.begin(tmp_path_factory.mktemp("initialized"))
    initialize_devices(plan, folder, (), lambda: None)
    return folder


class PrivateRun:
    def __init__(self, initialized, root, **settings):
        self.plan = RunPlan(settings=read_settings(None, **SMALL | settings), claim=False)
        self.folder = self.plan.begin(root)
        shutil.copytree(initialized.devices, self.folder.devices)
        self.ledger = open_ledger(self.folder)

    def run(self, lost=lambda *_: False, cheat=lambda provider: provider):
        """Start every party anew from its folder."""
        helper = local_helper(self.plan, self.folder, self.ledger.session.deployment)
        folders = device_folders(self.plan.settings, self.folder)
        members = [open_device(self.plan.settings, each, self.ledger.registry) for each in folders]
        provider = cheat(provider_of(self.plan, self.folder, self.ledger, StageTimer(), helper))
        app = client_app(lambda context: members[context.node_config["index"]])
        LossyGrid(app, len(members), lost).serve(server_app(lambda _: provider))
        return FederationResult.load(self.folder.checkpoints)

    def finish(self, outcome):
        return conclude(self.plan, self.folder, outcome, self.ledger, StageTimer())


@pytest.fixture
def private(initialized, tmp_path):
    return PrivateRun(initialized, tmp_path / "run")


@pytest.fixture(scope="module")
def finished(initialized, tmp_path_factory):
    run = PrivateRun(initialized, tmp_path_factory.mktemp("private") / "run")
    return run.folder, run.finish(run.run())


def audit(root, *options):
    printed = json.loads(isletguard("audit", root, "--json", *options).out)
    return {each["name"]: each["result"] for each in printed["checks"]}, printed["failures"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--clients", 2], "needs 3 members or more"),
        (["--strategy", "median"], "cannot follow the strategy median"),
        (["--set", "quorum=2"], "the quorum is 2"),
        (["--set", "participation=0.8"], "asks every member"),
    ],
)
def test_what_private_training_cannot_do_is_refused_with_the_way_out(tmp_path, options, cause):
    refusal = isletguard("run", "--private", "--out", tmp_path / "run", *options).refusal()
    assert cause in refusal and "--no-private" in refusal
    assert not (tmp_path / "run").exists()


def test_private_training_is_the_default_for_real_people_alone():
    assert [read_settings(None, people).private for people in (0, 3)] == [False, True]
    assert not read_settings(None, 1, private=False).private


@pytest.mark.slow
def test_the_provider_keeps_only_the_first_and_last_models_and_no_count(finished):
    folder, summary = finished
    stored = {path.name for path in folder.store.iterdir()}
    assert [each.model_cid in stored for each in summary.rounds] == [False, True, False, True]
    assert len(stored) == 2 + 2 + 3
    assert not list(folder.root.glob("**/updates/*")) and not list(folder.root.glob("**/pending"))
    roster = json.loads((folder.checkpoints / "roster.json").read_text())["result"]
    assert {count for each in roster["members"] for count in each["samples"].values()} == {1}
    # Flagging every step would give 0.39.
    assert summary.classifier.f1 > 0.6
    assert {each.accepted for each in summary.rounds} == {4}
    assert len({each.notes for each in summary.devices}) == 1


@pytest.mark.slow
def test_the_audit_goes_as_far_as_the_folders_at_hand_allow(finished, tmp_path):
    root = Path(shutil.copytree(finished[0].root, tmp_path / "run"))
    assert set(audit(root)[0].values()) == {"passed"}
    helper = (root / "helper").rename(tmp_path / "helper")
    assert (audit(root)[0]["evidence"], audit(root)[0]["sums"]) == ("passed", "not made")
    assert audit(root, "--helper", helper)[0]["sums"] == "passed"

    shares = helper / "shares/classifier-001/shares.bin"
    shares.write_bytes(bytes(8) + shares.read_bytes()[8:])
    assert [(each["check"], each["round"]) for each in audit(root, "--helper", helper)[1]] == [("sums", 1)]
    shutil.rmtree(root / "provider")
    results, failures = audit(root)
    assert (results["helper"], results["evidence"], failures) == ("passed", "not made", [])
    assert results["sums"] == "not made"
    summary = root / "summary.json"
    summary.write_text(summary.read_text().replace(finished[1].helper, finished[1].ledger.provider))
    assert audit(root)[0]["helper"] == "FAILED"


@pytest.mark.slow
def test_a_run_killed_after_each_write_of_any_party_ends_with_the_same_models(private, finished, monkeypatch):
    class Killed(BaseException):
        pass

    def dying(write):
        def write_and_die(one, other):
            write(one, other)
            # The names of shares differ from one attempt to the next, and all members act alike.
            kind = re.sub(r"[0-9a-f]{64}|device-\d+|/\.\w+\.part", "", f"{one} {other}")
            if re.search("checkpoints|evidence|helper/|private/", kind) and kind not in killed_at:
                killed_at.add(kind)
                raise Killed

        return write_and_die

    killed_at, outcome = set(), None
    for name in ("replace", "hardlink_to"):
        monkeypatch.setattr(Path, name, dying(getattr(Path, name)))
    while outcome is None:
        try:
            outcome = private.run()
        except Killed:
            continue
    summary, unbroken = private.finish(outcome), finished[1]
    assert len(killed_at) > 60
    assert [each.model_sha256 for each in summary.rounds] == [each.model_sha256 for each in unbroken.rounds]
    assert (summary.detector.sha256, summary.classifier) == (unbroken.detector.sha256, unbroken.classifier)
    assert set(audit(private.folder.root)[0].values()) == {"passed"}


@pytest.mark.slow
def test_a_late_member_passes_the_reference_test_and_then_counts(initialized, tmp_path):
    private = PrivateRun(initialized, tmp_path / "run", rounds=3)
    absent = {(0, PrivateAction.TRAIN, 0), (1, PrivateAction.VALIDATE, 4)}
    outcome = private.run(lambda *message: message in absent)

    assert [len(each.accepted) for each in outcome.rounds] == [3, 3, 4, 4, 4, 4]
    assert outcome.rounds[1].refused == {"device-0001": "late"}
    summary = private.finish(outcome)
    assert [each.validation_loss is None for each in summary.rounds] == [False] * 4 + [True, False]
    assert set(audit(private.folder.root)[0].values()) == {"passed"}


@pytest.mark.slow
def test_without_a_quorum_a_private_run_stops_and_can_go_on(private):
    with pytest.raises(FederationError, match="2 of 4 devices answered"):
        private.run(lambda index, kind, before: index < 2 and kind == PrivateAction.TRAIN and before)
    assert [len(each.accepted) for each in private.run().rounds] == [4] * 4


@pytest.mark.slow
@pytest.mark.parametrize(("poison", "ground"), [("times-minus-1", "reference"), ("untrained", "untrained")])
def test_a_hostile_member_is_refused_and_earns_nothing(initialized, tmp_path, poison, ground):
    outcome = PrivateRun(initialized, tmp_path / "run", poisoned=1, poison=poison).run()
    assert [each.refused for each in outcome.rounds] == [{"device-0001": ground}] * 4
    assert "device-0001" not in outcome.notes


@pytest.mark.slow
def test_a_tier_that_never_has_a_quorum_ends_the_run_with_the_way_out(initialized, tmp_path):
    with pytest.raises(FederationError, match=r"no round of the estimator.*device-0001.*screening = false"):
        PrivateRun(initialized, tmp_path / "run", poisoned=2).run()


@pytest.mark.slow
def test_members_refuse_a_model_to_which_an_aggregator_has_added_one_unit(private, monkeypatch):
    add_up = Aggregator.add_up

    def shifted(self, *arguments):
        total = add_up(self, *arguments)
        unit = np.eye(1, len(total), dtype=int)[0] * (self.folder.root == private.folder.shares)
        return FIELD64.add(total, FIELD64.of(unit))

    monkeypatch.setattr(Aggregator, "add_up", shifted)
    with pytest.raises(FederationError, match="an aggregator has altered its share of estimator round 1"):
        private.run()
    assert len(private.ledger.registry.records(bytes.fromhex(private.plan.run_id))) == 1


def _turned(terms):
    other = np.random.default_rng(0).normal(size=terms.dimension)
    change = terms.reference_change + 0.1 * quantize(other)
    return {"reference": quantize(change).astype("<i4").tobytes()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        (_turned, "reference change of the estimator"),
        (lambda terms: {"limits": terms.limits.model_copy(update={"reference": 0.5})}, "limits of the"),
        (lambda terms: {"multipliers": (1, terms.multipliers[1])}, "steps of the"),
    ],
)
def test_members_refuse_terms_of_the_providers_choosing(private, change, refusal):
    def cheat(provider):
        tiers = provider.protocol.keywords["draft_tiers"]()
        chosen = {tier: each.model_copy(update=change(each)) for tier, each in tiers.items()}
        provider.protocol.keywords["draft_tiers"] = lambda: chosen
        return provider

    with pytest.raises(FederationError, match=refusal):
        private.run(cheat=cheat)


@pytest.mark.slow
def test_members_refuse_another_seed_than_the_one_that_they_checked_the_terms_with(private, monkeypatch):
    def reseeded(settings, *rest, open_device=open_device):
        return open_device(settings.model_copy(update={"seed": 1}), *rest)

    with pytest.raises(FederationError, match="0 of 4 devices answered"):
        private.run(lambda _, kind, before: kind == PrivateAction.VALIDATE)
    monkeypatch.setattr(f"{__name__}.open_device", reseeded)
    with pytest.raises(FederationError, match="does not follow from the design and the seed"):
        private.run()


@pytest.mark.slow
def test_a_member_sends_nothing_in_the_open(private, initialized):
    def cheat(provider):
        settings = private.plan.settings.model_copy(update={"private": False})
        plan = private.plan.model_copy(update={"settings": settings})
        initialize_devices(plan, private.folder, (), lambda: None)
        return replace(
            provider, protocol=provider_of(plan, private.folder, private.ledger, StageTimer()).protocol
        )

    with pytest.raises(FederationError, match="takes part in private training only"):
        private.run(cheat=cheat)
