"""The published test vectors, under all three verifiers."""

import json
import runpy
from pathlib import Path

import pytest

from isletguard.ledger.crypto import triptych
from isletguard.ledger.crypto.triptych import TriptychProof, TriptychStatement
from tests.contracts.verifiers import verdicts

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "docs/reference/triptych-vectors.json").read_text()


def numbers(words):
    return tuple(int(word, 16) for word in words)


def signed(ring, fields):
    context, scope = bytes.fromhex(ring["context"]), bytes.fromhex(ring["scope"])
    statement = TriptychStatement(context, scope, numbers(ring["keys"]), int(fields["payload"], 16))
    return statement, TriptychProof(tuple(map(bytes.fromhex, fields["points"])), numbers(fields["responses"]))


@pytest.mark.parametrize("ring", json.loads(TEXT)["rings"], ids=lambda ring: len(ring["keys"]))
def test_the_vectors_are_judged_as_published(embedded_world, ring):
    verifier = embedded_world.deploy("RingVerifier")
    batch = [signed(ring, fields) for fields in ring["valid"]]
    for each in batch:
        assert verdicts(verifier, *each) == (True, True, True)
    for name, fields in ring["invalid"].items():
        assert verdicts(verifier, *signed(ring, fields)) == (False, False, False), name
    words, witnesses = triptych.encode_batch(batch)
    published = numbers(ring["witnesses"]) if "witnesses" in ring else witnesses
    verifier.read(
        "triptych", batch[0][0].context, int(ring["tag_base"], 16), batch[0][0].keys, words, published
    )


def test_the_signer_gives_the_published_proofs():
    assert runpy.run_path(str(ROOT / "scripts/dev/write_vectors.py"))["text"]() == TEXT
