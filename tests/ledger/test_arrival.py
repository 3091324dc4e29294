"""What a relayer's node hears of a claim before its batch is sent."""

from pathlib import Path

import pytest

from isletguard.ledger.errors import RefusedError
from isletguard.ledger.relay.files import plan_relay
from isletguard.ledger.relay.messages import AddressedClaim
from isletguard.ledger.relay.queue import ClaimQueue
from isletguard.ledger.rewards.notes import YEAR_S
from tests.ledger.world import World


@pytest.mark.parametrize("version", [1, 2])
def test_the_node_hears_no_tag_and_no_recipient_before_the_shuffle(tmp_path, version):
    world, asked = World(tmp_path, version=version), []
    relayer = world.relayer
    requests = [AddressedClaim(note.claim(relayer.address), relayer.address) for note in world.fund()]
    world.chain.listen(lambda _method, params, _result: asked.append(str(params).lower()))
    plan_relay([(Path("claim.json"), each) for each in requests], relayer, world.incidents, incomplete=False)
    queue = ClaimQueue(tmp_path / "held", relayer)
    before = len(asked)
    for request in requests:
        queue.take(request)
    assert len(queue) == 3 and len(asked) == before

    claims = [request.claim for request in requests]
    names = [
        name for each in claims for name in (f"{each.signature.image_x:064x}", each.recipient[2:].lower())
    ]
    assert not any(name in "".join(asked) for name in names)
    relayer.relay(claims[0])
    assert all(name in "".join(asked) for name in names[:2])


def test_paid_notes_and_refunded_pools_are_told_from_the_history(embedded_world, tmp_path):
    world, relayer = embedded_world, embedded_world.relayer
    paid, refunded, _ = (note.claim(relayer.address) for note in world.fund())
    queue = ClaimQueue(tmp_path / "held", relayer)
    relayer.relay(paid)
    with pytest.raises(RefusedError, match="claimed already"):
        relayer.dry_run(paid)
    world.skip(YEAR_S + 1)
    world.pools.refund(world.provider, world.run_id, 0)
    queue.due(world.pools.history())
    queue.take(AddressedClaim(paid, relayer.address))
    with pytest.raises(RefusedError, match="refunded"):
        queue.take(AddressedClaim(refunded, relayer.address))
    assert len(queue) == 0
