"""Valid claims that are sent in unusual ways must not spoil the audit of an honest run."""

from isletguard.audit.contracts import check_signatures
from isletguard.audit.results import Gap
from isletguard.ledger.chain.sender import Call
from isletguard.ledger.crypto import ring


def calldata(world, note, relayer):
    signature = ring.sign(note.pool.statement(note.payout_address, relayer), note.secret)
    arguments = (note.pool.name.id, note.pool.keys, note.payout_address, signature)
    return world.pools.contract.artifact.members["claim"].encode(arguments)


def findings(world):
    return list(check_signatures(world.chain, world.deployment, world.run_id))


def test_a_claim_made_inside_another_is_not_checkable(embedded_world):
    world = embedded_world
    outer, inner, _ = world.fund()
    payee = world.deploy_payee()
    callback = calldata(world, inner, payee.address)
    payee.send(world.new_sender(), "arm", "callBackWith", (callback,), gas=1_000_000)
    world.claim(outer.pool, payee.address, world.sign(outer, payee.address))
    assert len(world.pools.history().payouts) == 2
    assert list(map(type, findings(world))) == [Gap]


def test_a_claim_with_unusual_offsets_is_not_said_to_come_from_a_contract(embedded_world):
    world = embedded_world
    data = calldata(world, world.fund()[0], world.relayer.address)
    # The steps move in front of the signature, which then points backwards to them.
    start = 4 + int.from_bytes(data[100:132])
    head, steps = data[start : start + 96], data[start + 128 :]
    moved = data[:100] + (start - 4 + len(steps)).to_bytes(32) + data[132:start] + steps + head
    moved += (-len(steps)).to_bytes(32, signed=True)
    world.relayer.sender.send(Call("claim", world.pools.contract.address, moved, 900_000))
    (gap,) = findings(world)
    assert isinstance(gap, Gap) and "unusual encoding" in gap.reason
