"""The real Flower apps on a real chain, with one side made to cheat."""

import json
from dataclasses import replace

import numpy as np
import pytest

from clients.app import client_app
from fl import network
from isletguard.connection import connect
from isletguard.devices import furnish_devices, open_device
from isletguard.folder import RunFolder
from isletguard.grid import LocalGrid
from isletguard.progress import Stages
from isletguard.run import provider_of
from isletguard.settings import Settings
from ledger.registry import new_run_id
from server.app import server_app
from server.errors import FederationError
from server.evidence import RoundEvidence
from server.federation import Federation
from server.publisher import Publisher

SETTINGS = Settings(clients=3, rounds=1, data_scale=0.25, detector={"design": "paper"})


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    return furnish_devices(SETTINGS, tmp_path_factory.mktemp("devices"), lambda: None)


class Stage:
    def __init__(self, homes, folder):
        self.folder = RunFolder.create(folder)
        self.ledger = connect(self.folder)
        self.devices = [open_device(SETTINGS, home, self.ledger.registry) for home in homes]
        self.provider = provider_of(SETTINGS, self.folder, new_run_id(), self.ledger, Stages())

    def play(self):
        outcomes = []
        app = client_app(lambda context: self.devices[context.node_config["place"]])
        grid = LocalGrid(app, [{"place": place} for place in range(len(self.devices))])
        grid.serve(server_app(lambda _: self.provider, outcomes.append))
        return outcomes[0]


@pytest.fixture
def stage(homes, tmp_path):
    return Stage(homes, tmp_path / "run")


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
    boastful.enrol, boastful.study.size = lambda: declared, lambda tier: 10**6

    outcome = stage.play()

    assert [(each.accepted, each.refused) for each in outcome.rounds] == [(2, 1), (2, 1)]
    evidence = json.loads(stage.provider.evidence.path("estimator", 1).read_text())
    assert "not finite" in evidence["refused"][broken.name]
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


def test_a_recorded_model_out_of_turn_is_not_accepted(stage, monkeypatch):
    take_round = Federation._round
    monkeypatch.setattr(Federation, "_round", lambda self, tier, number: take_round(self, tier, number + 1))
    with pytest.raises(FederationError, match="estimator of round 2 when round 1 was due"):
        stage.play()


def test_two_nodes_cannot_share_a_name(stage):
    stage.devices[1] = replace(stage.devices[1], name=stage.devices[0].name)
    with pytest.raises(FederationError, match="more than one node enrolled as device-0001"):
        stage.play()
