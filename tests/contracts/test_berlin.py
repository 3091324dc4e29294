"""The contracts run on a chain that stops at the Berlin rules."""

from dataclasses import replace

import pytest

from isletguard.ledger.chain import deployment
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.incidents.encryption import Incident
from isletguard.ledger.incidents.signing import write_report
from isletguard.ledger.registry import Record
from tests.conftest import free_port, program, serving
from tests.ledger.world import World

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def berlin_url():
    port = free_port()
    with serving(
        [program("anvil"), *f"--host 127.0.0.1 --port {port} --silent --hardfork berlin".split()], port
    ):
        yield f"http://127.0.0.1:{port}"


def test_each_contract_works(berlin_url, tmp_path):
    world = World(tmp_path, berlin_url)
    record = Record(world.run_id, "estimator", 0, bytes(32))
    world.registry.record(world.provider, record)
    assert world.registry.holds(record)
    world.relayer.send(*world.relayer.split(note.claim(world.relayer.address) for note in world.fund(5)))
    assert (len(world.pools.history().payouts), world.pools.balance_wei()) == (5, 0)
    report = write_report(world.incidents, world.enrol(3)[0], Incident("kind", "description"))
    world.incidents.relay(world.relayer.sender, report, world.store.put)
    assert len(world.incidents.reports()) == 1


def test_code_that_the_chain_cannot_execute_is_noticed_at_once(berlin_url, tmp_path, monkeypatch):
    """Version 1 uses PUSH0, but not while it is deployed."""
    current = deployment.artifact

    def with_old_code(name, *_):
        return replace(current(name), bytecode=current(name, 1).bytecode)

    monkeypatch.setattr(deployment, "artifact", with_old_code)
    with pytest.raises(LedgerError, match="a call to them fails"):
        World(tmp_path, berlin_url)
