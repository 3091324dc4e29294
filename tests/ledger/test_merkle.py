import hashlib

import pytest

from isletguard.ledger.crypto import merkle
from isletguard.ledger.errors import LedgerError

UPDATE = hashlib.sha256(b"update").digest()


@pytest.mark.parametrize("count", [1, 2, 3, 5, 8, 13, 33])
def test_each_proof_fits_its_own_update_count_and_salt_alone(count):
    salts = [merkle.new_salt() for _ in range(count)]
    leaves = [merkle.commitment(UPDATE, 7, salt) for salt in salts]
    root = merkle.root(leaves)
    for index, proof in enumerate(merkle.proofs(leaves)):
        assert merkle.verify(root, leaves[index], proof)
        for false in ((bytes(32), 7, salts[index]), (UPDATE, 8, salts[index]), (UPDATE, 7, bytes(32))):
            assert not merkle.verify(root, merkle.commitment(*false), proof)


def test_the_tree_is_the_documented_one():
    def join(*pair):
        return hashlib.sha256(b"\x01" + b"".join(sorted(pair))).digest()

    salts = [bytes([n]) * 32 for n in range(3)]
    a, b, c = (hashlib.sha256(b"\x00" + salt + UPDATE + (9).to_bytes(8)).digest() for salt in salts)
    assert merkle.root([merkle.commitment(UPDATE, 9, salt) for salt in salts]) == join(join(a, b), c)
    assert merkle.root([]) == bytes(32)


def test_bad_input_is_refused():
    for arguments in ((b"", 1, bytes(32)), (UPDATE, -1, bytes(32)), (UPDATE, 1, b"")):
        with pytest.raises(LedgerError):
            merkle.commitment(*arguments)
