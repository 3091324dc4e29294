"""Valid claims that are sent in unusual ways must not spoil the audit of an honest run."""

from dataclasses import replace

from isletguard.audit.contracts import check_signatures
from isletguard.audit.results import Failure, Gap
from isletguard.ledger.chain.sender import Call
from tests.ledger.world import claim_arguments


def calldata(world, note, relayer):
    arguments = claim_arguments(note.pool, [note.claim(relayer)], relayer)
    return world.pools.contract.artifact.members["claim"].encode(arguments)


def findings(world):
    return list(check_signatures(world.chain, world.deployment, world.run_id))


def test_a_claim_made_by_a_contract_is_not_checkable(embedded_world):
    world = embedded_world
    direct, inner, _ = world.fund()
    payee = world.deploy_payee()
    world.relayer.relay(direct.claim(world.relayer.address))
    arguments = (world.pools.contract.address, calldata(world, inner, payee.address))
    payee.send(world.new_sender(), "forward", "forward", arguments, gas=1_000_000)
    assert len(world.pools.history().payouts) == 2
    assert list(map(type, findings(world))) == [Gap]


def test_a_claim_with_unusual_offsets_does_not_fail(embedded_world):
    world = embedded_world
    data = calldata(world, world.fund()[0], world.relayer.address)
    # Each of the three arrays starts one byte later.
    offsets = b"".join((int.from_bytes(data[at : at + 32]) + 1).to_bytes(32) for at in (36, 68, 100))
    moved = data[:36] + offsets + data[132:164] + b"\xff" + data[164:]
    world.relayer.sender.send(Call("claim", world.pools.contract.address, moved, 900_000))
    assert len(world.pools.history().payouts) == 1
    assert Failure not in map(type, findings(world))


def test_a_proof_that_is_not_valid_fails(embedded_world, monkeypatch):
    world = embedded_world
    world.relayer.send(*world.relayer.split(note.claim(world.relayer.address) for note in world.fund()))
    signature_of = type(world.pools).signature_of

    def spoiled(pools, payout):
        proof = signature_of(pools, payout)
        return replace(proof, responses=proof.responses[::-1])

    assert findings(world) == []
    monkeypatch.setattr(type(world.pools), "signature_of", spoiled)
    assert list(map(type, findings(world))) == [Failure] * 3
