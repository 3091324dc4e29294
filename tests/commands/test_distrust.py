"""The real Flower apps on a real chain, with one side made to cheat or to fail."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from isletguard.clients.app import client_app
from isletguard.core.errors import FederationError
from isletguard.core.plugins import Plugin
from isletguard.display.progress import StageTimer
from isletguard.fl import network
from isletguard.fl.messages import Action
from isletguard.flower.local_grid import LocalGrid
from isletguard.ledger.crypto.stealth import StealthKeys
from isletguard.ledger.rewards.wallet import Wallet
from isletguard.onchain.connection import open_ledger
from isletguard.pipeline.provider import conclude, provider_of
from isletguard.run.devices import device_folders, initialize_devices, open_device
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings
from isletguard.server.app import server_app
from isletguard.server.evidence import EvidenceFolder, RoundEvidence
from isletguard.server.outcome import FederationResult
from isletguard.server.publisher import Publisher
from isletguard.server.rounds import ClearTextProtocol
from tests.commands.invoke import isletguard

pytestmark = pytest.mark.slow

SETTINGS = Settings(clients=3, rounds=1, data_scale=0.25, detector={"design": "paper"})


@pytest.fixture(scope="module")
def initialized(tmp_path_factory):
    plan = RunPlan(settings=SETTINGS.model_copy(update={"clients": 5}))
    folder = plan.begin(tmp_path_factory.mktemp("initialized"))
    initialize_devices(plan, folder, (), lambda: None)
    return folder


class LossyGrid(LocalGrid):
    """Loses the messages that `lost` names by the node's index, their type, and how many such went before."""

    def __init__(self, app, count, lost):
        super().__init__(app, [{"index": index} for index in range(count)])
        self.lost, self.sent = lost, []

    def push_messages(self, messages):
        nodes, kind = self.get_node_ids(), messages[0].metadata.message_type
        before = self.sent.count(kind)
        self.sent.append(kind)
        return super().push_messages(
            [each for each in messages if not self.lost(nodes.index(each.metadata.dst_node_id), kind, before)]
        )


class LocalRun:
    def __init__(self, initialized, root, **settings):
        self.plan = RunPlan(settings=SETTINGS.model_copy(update=settings), claim=False)
        self.folder = self.plan.begin(root)
        shutil.copytree(initialized.devices, self.folder.devices)
        shutil.copytree(initialized.reference, self.folder.reference)
        self.evidence = EvidenceFolder(self.folder.evidence)
        self.ledger = open_ledger(self.folder)
        folders = device_folders(self.plan.settings, self.folder)
        self.devices = [open_device(self.plan.settings, each, self.ledger.registry) for each in folders]
        self.provider = provider_of(self.plan, self.folder, self.ledger, StageTimer())

    def run(self, lost=lambda *_: False):
        app = client_app(lambda context: self.devices[context.node_config["index"]])
        LossyGrid(app, len(self.devices), lost).serve(server_app(lambda _: self.provider))
        return FederationResult.load(self.folder.checkpoints)


@pytest.fixture
def local(initialized, tmp_path):
    return LocalRun(initialized, tmp_path / "run")


def test_a_model_that_the_chain_does_not_record_is_not_trained(local, monkeypatch):
    publish = Publisher.publish
    monkeypatch.setattr(
        Publisher, "publish", lambda self, tier, number, _, root: publish(self, tier, number, b"x", root)
    )
    with pytest.raises(
        FederationError, match=r"device-0001 refused train.*chain does not record the estimator"
    ):
        local.run()
    assert not list(local.folder.evidence.glob("estimator-*"))


def test_an_update_left_out_of_the_root_is_noticed(local, monkeypatch):
    root = RoundEvidence.root
    monkeypatch.setattr(
        RoundEvidence, "root", lambda self: root(self.model_copy(update={"accepted": self.accepted[1:]}))
    )
    with pytest.raises(FederationError, match="its update is not under the root of estimator round 1"):
        local.run()


def test_a_broken_update_is_refused_and_earns_nothing_and_a_raised_count_is_capped(local, caplog):
    broken, boastful, honest = local.devices
    broken.train = lambda task: {
        name: values * np.nan for name, values in task.weights[task.instruction.tier].items()
    }
    declared = boastful.enrol()
    boastful.enrol, boastful.dataset.size = lambda: declared, lambda tier: 10**6

    outcome = local.run()

    assert [(len(each.accepted), len(each.refused)) for each in outcome.rounds] == [(2, 1), (2, 1)]
    evidence = json.loads(local.evidence.path("estimator", 1).read_text())
    assert "not finite" in evidence["refused"][broken.name]["reason"]
    counts = [declared.samples["estimator"], honest.enrol().samples["estimator"]]
    assert [entry["samples"] for entry in evidence["accepted"]] == counts
    assert f"{broken.name}: its update was refused" in caplog.text
    assert f"{counts[0]} of its 1000000 samples were counted" in caplog.text
    assert broken.wallet.scan(local.ledger.pools.history()) == []
    paths = [local.evidence.update_path("estimator", 1, device.name) for device in (boastful, honest)]
    updates = [network.decode(path.read_bytes()) for path in paths]
    for name, values in network.decode(
        (local.folder.store / outcome.rounds[0].model.cid).read_bytes()
    ).items():
        expected = np.average([update[name] for update in updates], axis=0, weights=counts)
        np.testing.assert_allclose(values, expected, atol=1e-6)


def test_a_run_follows_a_round_protocol_of_ones_own(local):
    class Halving(ClearTextProtocol):
        """Halves the model, whatever the devices send."""

        def aggregate(self, start):
            halved = {name: values / 2 for name, values in start.models[start.tier].items()}
            return replace(super().aggregate(start), weights=halved)

    local.provider = replace(local.provider, protocol=partial(Halving, **local.provider.protocol.keywords))
    outcome = local.run()

    for done in outcome.rounds:
        models = outcome.initial_models[done.tier], done.model
        before, after = (network.decode(local.provider.publisher.store.get(each.cid)) for each in models)
        assert all(np.array_equal(after[name], before[name] / 2) for name in before)
    assert len(outcome.rounds) == 2


def test_a_run_pays_by_a_reward_rule_of_ones_own(local):
    rule = Plugin.load(lambda work: {min(work.samples): 1}, "reward rule", "reward")
    local.provider = replace(local.provider, payroll=replace(local.provider.payroll, rule=rule))
    assert local.run().notes == {"device-0001": 16}
    assert [len(each.wallet.scan(local.ledger.pools.history())) for each in local.devices] == [16, 0, 0]


def test_a_device_does_not_go_back_to_an_earlier_model(local, monkeypatch):
    monkeypatch.setattr(ClearTextProtocol, "finish", lambda self, done: None)
    with pytest.raises(FederationError, match="estimator of round 0 after that of round 1"):
        local.run()


def test_a_silent_device_misses_its_round_and_comes_back(initialized, tmp_path, caplog):
    local = LocalRun(initialized, tmp_path / "run", rounds=2)
    outcome = local.run(lambda index, kind, before: (index, kind, before) == (1, Action.TRAIN, 0))

    assert [len(each.accepted) for each in outcome.rounds] == [2, 3, 3, 3]
    assert "device-0002 did not answer train.round within 600 s; going on without it" in caplog.text
    summary = conclude(local.plan, local.folder, outcome, local.ledger, StageTimer())
    assert [each.absent for each in summary.rounds] == [1, 0, 0, 0]
    assert isletguard("audit", local.folder.root).status == 0


def test_a_device_that_leaves_for_good_is_paid_for_what_it_did(local):
    outcome = local.run(
        lambda index, kind, before: index == 0 and (before or kind in (Action.SWEEP, Action.TEST))
    )
    assert [len(each.accepted) for each in outcome.rounds] == [3, 2]
    assert 0 < len(local.devices[0].wallet.scan(local.ledger.pools.history())) < outcome.notes["device-0002"]


def test_without_a_quorum_the_run_stops_and_can_go_on_later(local):
    with pytest.raises(FederationError, match=r"1 of 3 devices answered train\.round, and the quorum is 2"):
        local.run(lambda index, kind, before: index and kind == Action.TRAIN and before)
    assert [len(each.accepted) for each in local.run().rounds] == [3, 3]


def test_a_stranger_cannot_take_a_members_place_when_the_run_goes_on(local):
    with pytest.raises(FederationError):
        local.run(lambda index, kind, before: kind == Action.TRAIN)
    local.devices[2] = replace(local.devices[2], wallet=Wallet(StealthKeys.generate()))
    assert all(list(each.accepted) == ["device-0001", "device-0002"] for each in local.run().rounds)


def test_two_nodes_cannot_share_a_name(local):
    local.devices[1] = replace(local.devices[1], name=local.devices[0].name)
    with pytest.raises(FederationError, match="more than one node enrolled as device-0001"):
        local.run()


@pytest.mark.parametrize("poison", ["times-minus-1", "times-minus-2", "times-10", "untrained"])
def test_a_poisoner_is_refused_and_earns_nothing(initialized, tmp_path, poison):
    outcome = LocalRun(initialized, tmp_path / "run", clients=5, poisoned=1, poison=poison).run()
    assert all("device-0001" in each.refused for each in outcome.rounds)
    assert list(outcome.notes) == [f"device-000{number}" for number in range(2, 6)]


def test_flipped_labels_never_reach_the_classifier(initialized, tmp_path):
    outcome = LocalRun(initialized, tmp_path / "run", clients=5, poisoned=1, poison="flip-labels").run()
    assert outcome.rounds[-1].refused == {"device-0001": "contrary"}


@pytest.mark.parametrize(("poison", "cap"), [("inflate-at-enrolment", 3 * 785), ("inflate-later", 883)])
def test_an_inflated_count_is_capped(initialized, tmp_path, poison, cap):
    outcome = LocalRun(initialized, tmp_path / "run", poisoned=1, poison=poison).run()
    assert outcome.rounds[0].accepted == {"device-0001": cap, "device-0002": 785, "device-0003": 687}


def test_the_audit_recomputes_a_robust_strategy(initialized, tmp_path):
    local = LocalRun(initialized, tmp_path / "run", strategy="median", screening=False, poisoned=1)
    summary = conclude(local.plan, local.folder, local.run(), local.ledger, StageTimer())
    assert (summary.conduct["hostile"].accepted, summary.conduct["honest"].devices) == (2, 2)
    assert isletguard("audit", local.folder.root).status == 0
    local.folder.summary.write_text(local.folder.summary.read_text().replace('"median"', '"fedavg"'))
    assert "not the fedavg of the updates" in isletguard("audit", local.folder.root).out
