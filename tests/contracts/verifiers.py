"""Puts a Triptych proof before the contract and both Python verifiers."""

from isletguard.ledger.crypto import triptych, triptych_reference
from isletguard.ledger.errors import RevertError


def best_encoding(signed):
    """With the true witnesses of even an invalid batch, so that it is not refused for them alone."""
    try:
        return triptych.encode_batch(signed)
    except ValueError:  # No witness exists for what is not a point.
        return [word for statement, proof in signed for word in proof.words(statement.payload)], [1] * 100


def contract_accepts(verifier, statement, words, witnesses):
    base_x = triptych.tag_base(statement.scope).point()[0]
    try:
        verifier.read("triptych", statement.context, base_x, statement.keys, words, witnesses)
    except RevertError as revert:
        assert revert.name == "InvalidSignature"
        return False
    return True


def verdicts(verifier, statement, proof):
    by_contract = contract_accepts(verifier, statement, *best_encoding([(statement, proof)]))
    return by_contract, triptych.verify(statement, proof), triptych_reference.verify(statement, proof)
