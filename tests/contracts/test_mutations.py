"""The contract, the signer's verifier and the reference verifier agree on every changed field."""

from itertools import count

from isletguard.ledger.crypto import ring, ring_reference
from isletguard.ledger.crypto.curve import FIELD, ORDER
from isletguard.ledger.errors import RevertError
from tests.ledger.world import new_address


def verdicts(world, pool, recipient, signature):
    statement = pool.statement(recipient, world.relayer.address)
    try:
        world.pools.contract.read(
            "claim", pool.name.id, pool.keys, recipient, signature, sender=world.relayer.address
        )
        by_contract = True
    except RevertError as revert:
        assert revert.name in ("InvalidSignature", "InvalidKeyImage")
        by_contract = False
    return by_contract, ring.verify(statement, signature), ring_reference.verify(statement, signature)


def others_than(value, image_x):
    return {
        0,
        1,
        value ^ 1,
        value ^ 2**255,
        -value % ORDER,
        -value % FIELD,
        ORDER,
        FIELD,
        2**256 - 1,
        image_x,
    } - {value}


def with_step(signature, at, step):
    return signature._replace(steps=(*signature.steps[:at], step, *signature.steps[at + 1 :]))


def mutants(signature):
    for field in ("image_x", "image_y", "challenge"):
        for value in others_than(getattr(signature, field), signature.image_x):
            yield signature._replace(**{field: value})
    for at, step in enumerate(signature.steps):
        for field in step._fields:
            for value in others_than(getattr(step, field), signature.image_x):
                yield with_step(signature, at, step._replace(**{field: value}))
    steps = signature.steps
    for changed in ((), steps[:-1], (*steps, steps[0]), (*steps[1:], steps[0])):
        yield signature._replace(steps=changed)


def test_every_signer_position_is_accepted(world):
    recipient = new_address()
    for note in world.fund(4):
        assert verdicts(world, note.pool, recipient, world.sign(note, recipient)) == (True, True, True)


def test_every_changed_field_is_refused(world):
    note, recipient = world.fund(3)[0], new_address()
    for mutant in mutants(world.sign(note, recipient)):
        assert verdicts(world, note.pool, recipient, mutant) == (False, False, False), mutant


def test_a_ratio_has_one_encoding(world):
    note, recipient = world.fund(3)[0], new_address()
    signature = ring.sign(
        note.pool.statement(recipient, world.relayer.address), note.secret, count(2).__next__
    )
    at, step = min(enumerate(signature.steps), key=lambda entry: entry[1].ratio)
    unreduced = with_step(signature, at, step._replace(ratio=step.ratio + ORDER))
    assert verdicts(world, note.pool, recipient, signature) == (True, True, True)
    assert verdicts(world, note.pool, recipient, unreduced) == (False, False, False)
