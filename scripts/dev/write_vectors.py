"""Write the Triptych test vectors. Their secrets and draws are known, so each run gives the same file."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from isletguard.ledger.crypto import curve, triptych
from isletguard.ledger.crypto.triptych import TriptychProof, TriptychStatement

PATH = Path(__file__).resolve().parents[2] / "docs" / "triptych-vectors.json"
SIGNERS = {2: (0, 1), 3: (2,), 5: (0, 4), 16: (6,), 64: (41,), 256: (255,)}
"""For each size of ring, the positions that sign."""


def scalar(*numbers: int) -> int:
    """Return a known scalar that looks random."""
    return curve.derive_scalar("vector", *numbers)


def word(value: int) -> str:
    return f"{value:064x}"


def signed(statement: TriptychStatement, proof: TriptychProof) -> dict[str, Any]:
    """Return a proof's fields, as a claim's file has them."""
    return {
        "payload": word(statement.payload),
        "points": [point.hex() for point in proof.points],
        "responses": list(map(word, proof.responses)),
    }


def spoiled(statement: TriptychStatement, proof: TriptychProof) -> dict[str, dict[str, Any]]:
    """Return invalid proofs, by what is wrong with each."""
    (link, *commitments), (*f, z_a, z_c, z) = proof.points, proof.responses
    proofs = {
        "negated tag": replace(proof, points=(bytes([link[0] ^ 1]) + link[1:], *commitments)),
        "tag off the curve": replace(proof, points=(b"\x02" + (5).to_bytes(32), *commitments)),
        "changed f": replace(proof, responses=(f[0] + 1, *f[1:], z_a, z_c, z)),
        "changed zA": replace(proof, responses=(*f, z_a + 1, z_c, z)),
        "changed zC": replace(proof, responses=(*f, z_a, z_c + 1, z)),
        "changed z": replace(proof, responses=(*f, z_a, z_c, z + 1)),
        "zero z": replace(proof, responses=(*f, z_a, z_c, 0)),
    }
    other = signed(replace(statement, payload=statement.payload + 1), proof)
    return {name: signed(statement, each) for name, each in proofs.items()} | {"changed payload": other}


def ring_vectors(size: int) -> dict[str, Any]:
    """Return one ring with its valid proofs, their batch, and for one small ring invalid proofs."""
    secrets = [scalar(size, position) for position in range(size)]
    keys, scope = tuple(curve.x_only(secret)[0] for secret in secrets), curve.hash_words(size)
    context, batch, valid = curve.hash_words(scope, *keys), [], []
    for signer in SIGNERS[size]:
        statement = TriptychStatement(context, scope, keys, 1000 + signer)
        draws = (scalar(size, signer, number) for number in count())
        batch.append((statement, triptych.sign(statement, secrets[signer], draws.__next__)))
        valid.append({"signer": signer, "secret": word(secrets[signer]), **signed(*batch[-1])})
    vectors = {
        "scope": scope.hex(),
        "context": context.hex(),
        "tag_base": word(triptych.tag_base(scope).point()[0]),
        "keys": list(map(word, keys)),
        "valid": valid,
        "invalid": spoiled(*batch[0]) if size == 5 else {},
        "weight": word(triptych.batch_weight(batch)),
    }
    return vectors | ({"witnesses": list(map(word, triptych.encode_batch(batch)[1]))} if size <= 5 else {})


def text() -> str:
    """Return the file's content."""
    generators = [word(triptych.generator(index).point()[0]) for index in range(1 + 2 * triptych.MAX_RADIX)]
    rings = list(map(ring_vectors, SIGNERS))
    fields = {"format": "isletguard-triptych-vectors/1", "generators": generators, "rings": rings}
    return json.dumps(fields, indent=1) + "\n"


if __name__ == "__main__":
    PATH.write_text(text(), newline="\n")
