"""The real Flower apps on a real chain, with one side made to cheat or to fail."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from isletguard.clients.app import client_app
from isletguard.core.errors import FederationError
from isletguard.display.progress import StageTimer
from isletguard.fl import network
from isletguard.fl.messages import Action, Recorded
from isletguard.flower.local_grid import LocalGrid
from isletguard.ledger.crypto.stealth import StealthKeys
from isletguard.ledger.rewards.wallet import Wallet
from isletguard.onchain.connection import open_ledger
from isletguard.pipeline.provider import conclude, provider_of
from isletguard.run.devices import device_folders, initialize_devices, open_device
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings
from isletguard.server.app import server_app
from isletguard.server.evidence import RoundEvidence
from isletguard.server.federation import Federation
from isletguard.server.publisher import Publisher
from tests.commands.invoke import isletguard

SETTINGS = Settings(clients=3, rounds=1, data_scale=0.25, detector={"design": "paper"})


@pytest.fixture(scope="module")
def initialized(tmp_path_factory):
    plan = RunPlan(settings=SETTINGS.model_copy(update={"clients": 5}))
    folder = plan.begin(tmp_path_factory.mktemp("furnished"))
    initialize_devices(plan, folder, (), lambda: None)
    return folder


class LossyGrid(LocalGrid):
    """Loses the messages that `lost` names by the node's place, their type, and how many such went before."""

    def __init__(self, app, count, lost):
        super().__init__(app, [{"place": index} for index in range(count)])
        self.lost, self.sent = lost, []

    def push_messages(self, messages):
        places, kind = self.get_node_ids(), messages[0].metadata.message_type
        before = self.sent.count(kind)
        self.sent.append(kind)
        return super().push_messages(
            [
                each
                for each in messages
                if not self.lost(places.index(each.metadata.dst_node_id), kind, before)
            ]
        )


class Stage:
    def __init__(self, initialized, root, **settings):
        self.plan = RunPlan(settings=SETTINGS.model_copy(update=settings), claim=False)
        self.folder = self.plan.begin(root)
        shutil.copytree(initialized.devices, self.folder.devices)
        shutil.copytree(initialized.reference, self.folder.reference)
        self.ledger = open_ledger(self.folder)
        folders = device_folders(self.plan.settings, self.folder)
        self.devices = [open_device(self.plan.settings, home, self.ledger.registry) for home in folders]
        self.provider = provider_of(self.plan, self.folder, self.ledger, StageTimer())

    def play(self, lost=lambda *_: False):
        outcomes = []
        app = client_app(lambda context: self.devices[context.node_config["place"]])
        LossyGrid(app, len(self.devices), lost).serve(server_app(lambda _: self.provider, outcomes.append))
        return outcomes[0]


@pytest.fixture
def stage(initialized, tmp_path):
    return Stage(initialized, tmp_path / "run")


def test_a_model_that_the_chain_does_not_record_is_not_trained(stage, monkeypatch):
    publish = Publisher.publish
    monkeypatch.setattr(
        Publisher, "publish", lambda self, tier, number, _, root: publish(self, tier, number, b"x", root)
    )
    with pytest.raises(
        FederationError, match=r"device-0001 refused train.*chain does not record the estimator"
    ):
        stage.play()
    assert not stage.folder.evidence.exists()


def test_an_update_left_out_of_the_root_is_noticed(stage, monkeypatch):
    root = RoundEvidence.root
    monkeypatch.setattr(
        RoundEvidence, "root", lambda self: root(self.model_copy(update={"accepted": self.accepted[1:]}))
    )
    with pytest.raises(FederationError, match="its update is not under the root of estimator round 1"):
        stage.play()


def test_a_broken_update_is_refused_and_earns_nothing_and_a_raised_count_is_capped(stage, caplog):
    broken, boastful, honest = stage.devices
    broken.train = lambda task: {
        name: values * np.nan for name, values in task.weights[task.instruction.tier].items()
    }
    declared = boastful.enrol()
    boastful.enrol, boastful.dataset.size = lambda: declared, lambda tier: 10**6

    outcome = stage.play()

    assert [(len(each.accepted), len(each.refused)) for each in outcome.rounds] == [(2, 1), (2, 1)]
    evidence = json.loads(stage.provider.evidence.path("estimator", 1).read_text())
    assert "not finite" in evidence["refused"][broken.name]["reason"]
    counts = [declared.samples["estimator"], honest.enrol().samples["estimator"]]
    assert [entry["samples"] for entry in evidence["accepted"]] == counts
    assert f"{broken.name}: its update was refused" in caplog.text
    assert f"{counts[0]} of its 1000000 samples were counted" in caplog.text
    assert broken.wallet.scan(stage.ledger.pools.history()) == []
    paths = [
        stage.provider.evidence.update_path("estimator", 1, device.name) for device in (boastful, honest)
    ]
    updates = [network.decode(path.read_bytes()) for path in paths]
    for name, values in network.decode(
        (stage.folder.store / outcome.rounds[0].model.cid).read_bytes()
    ).items():
        expected = np.average([update[name] for update in updates], axis=0, weights=counts)
        np.testing.assert_allclose(values, expected, atol=1e-6)


def test_a_device_does_not_go_back_to_an_earlier_model(stage, monkeypatch):
    def go_back(self, done, before):
        self._recorded[done.tier] = Recorded(round=0, root=bytes(32))

    monkeypatch.setattr(Federation, "_go_on_from", go_back)
    with pytest.raises(FederationError, match="estimator of round 0 after that of round 1"):
        stage.play()


def test_a_silent_device_misses_its_round_and_comes_back(initialized, tmp_path, caplog):
    stage = Stage(initialized, tmp_path / "run", rounds=2)
    outcome = stage.play(lambda index, kind, before: (index, kind, before) == (1, Action.TRAIN, 0))

    assert [len(each.accepted) for each in outcome.rounds] == [2, 3, 3, 3]
    assert "device-0002 did not answer train.round within 600 s; going on without it" in caplog.text
    summary = conclude(stage.plan, stage.folder, outcome, stage.ledger, StageTimer())
    assert [each.absent for each in summary.rounds] == [1, 0, 0, 0]
    assert isletguard("audit", stage.folder.root).status == 0


def test_a_device_that_leaves_for_good_is_paid_for_what_it_did(stage):
    outcome = stage.play(
        lambda index, kind, before: index == 0 and (before or kind in (Action.SWEEP, Action.TEST))
    )
    assert [len(each.accepted) for each in outcome.rounds] == [3, 2]
    assert 0 < len(stage.devices[0].wallet.scan(stage.ledger.pools.history())) < outcome.notes["device-0002"]


def test_without_a_quorum_the_run_stops_and_can_go_on_later(stage):
    with pytest.raises(FederationError, match=r"1 of 3 devices answered train\.round, and the quorum is 2"):
        stage.play(lambda index, kind, before: index and kind == Action.TRAIN and before)
    assert [len(each.accepted) for each in stage.play().rounds] == [3, 3]


def test_a_stranger_cannot_take_a_members_place_when_the_run_goes_on(stage):
    with pytest.raises(FederationError):
        stage.play(lambda index, kind, before: kind == Action.TRAIN)
    stage.devices[2] = replace(stage.devices[2], wallet=Wallet(StealthKeys.generate()))
    assert all(list(each.accepted) == ["device-0001", "device-0002"] for each in stage.play().rounds)


def test_two_nodes_cannot_share_a_name(stage):
    stage.devices[1] = replace(stage.devices[1], name=stage.devices[0].name)
    with pytest.raises(FederationError, match="more than one node enrolled as device-0001"):
        stage.play()


@pytest.mark.parametrize("poison", ["times-minus-1", "times-minus-2", "times-10", "untrained"])
def test_a_poisoner_is_refused_and_earns_nothing(initialized, tmp_path, poison):
    outcome = Stage(initialized, tmp_path / "run", clients=5, poisoned=1, poison=poison).play()
    assert all("device-0001" in each.refused for each in outcome.rounds)
    assert list(outcome.notes) == [f"device-000{number}" for number in range(2, 6)]


@pytest.mark.slow
def test_flipped_labels_never_reach_the_classifier(initialized, tmp_path):
    outcome = Stage(initialized, tmp_path / "run", clients=5, poisoned=1, poison="flip-labels").play()
    assert outcome.rounds[-1].refused == {"device-0001": "contrary"}


@pytest.mark.parametrize(("poison", "most"), [("inflate-at-enrolment", 3 * 785), ("inflate-later", 883)])
@pytest.mark.slow
def test_an_inflated_count_is_capped(initialized, tmp_path, poison, most):
    outcome = Stage(initialized, tmp_path / "run", poisoned=1, poison=poison).play()
    assert outcome.rounds[0].accepted == {"device-0001": most, "device-0002": 785, "device-0003": 687}


@pytest.mark.slow
def test_the_audit_recomputes_a_robust_strategy(initialized, tmp_path):
    stage = Stage(initialized, tmp_path / "run", strategy="median", screening=False, poisoned=1)
    summary = conclude(stage.plan, stage.folder, stage.play(), stage.ledger, StageTimer())
    assert (summary.conduct["hostile"].accepted, summary.conduct["honest"].devices) == (2, 2)
    assert isletguard("audit", stage.folder.root).status == 0
    stage.folder.summary.write_text(stage.folder.summary.read_text().replace('"median"', '"fedavg"'))
    assert "not the fedavg of the updates" in isletguard("audit", stage.folder.root).out
