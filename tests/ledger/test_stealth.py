import json
from dataclasses import replace

import pytest

from isletguard.ledger.crypto import curve
from isletguard.ledger.crypto.stealth import MetaAddress, StealthKeys, announce
from isletguard.ledger.errors import LedgerError


def test_stealth_keys_equal_the_vectors(shared):
    vectors = json.loads((shared / "vectors" / "erc5564_scopelift_sdk.json").read_text())["vectors"]
    assert vectors
    for vector in vectors:
        keys = StealthKeys(int(vector["spend"], 16), int(vector["view"], 16))
        assert str(keys.meta_address) == vector["uri"]
        note = announce(MetaAddress.parse(vector["uri"]), int(vector["ephemeral"], 16))
        assert ("0x" + note.ephemeral.hex(), note.view_tag) == (
            vector["ephemeralPublicKey"],
            int(vector["viewTag"], 16),
        )
        point = curve.times_generator(keys.secret_of(note))
        assert keys.secret_of(note) == int(vector["stealthKey"], 16)
        assert (point.point()[0], "0x" + curve.address_of(point).hex()) == (
            note.key,
            vector["stealthAddress"].lower(),
        )


def test_only_the_owner_recognises_a_note():
    owner, stranger = StealthKeys.generate(), StealthKeys.generate()
    note = announce(owner.meta_address, curve.random_scalar())
    assert curve.x_only(owner.secret_of(note))[0] == note.key
    assert stranger.secret_of(note) is None
    assert replace(owner, spend=stranger.spend).secret_of(note) is None
    assert owner.secret_of(replace(note, ephemeral=bytes(33))) is None


@pytest.mark.parametrize("text", ["", "st:eth:0x", "st:eth:0xzz", "st:eth:0x" + "02" + "00" * 65, "02" * 66])
def test_a_bad_meta_address_is_refused(text):
    with pytest.raises(LedgerError, match="meta-address"):
        MetaAddress.parse(text)


@pytest.mark.parametrize("secret", [0, curve.ORDER])
def test_a_secret_out_of_range_is_refused(secret):
    with pytest.raises(LedgerError, match="secrets must"):
        StealthKeys(1, secret)
