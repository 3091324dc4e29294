import os
import stat

import pytest

from isletguard.core.errors import StorageError
from isletguard.core.files import write_atomic
from isletguard.ledger.chain.accounts import account_from_environment, new_account, own_account
from isletguard.ledger.rewards.wallet import Wallet
from tests.commands.invoke import python


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX's")
def test_secrets_are_for_their_owner_alone(tmp_path):
    Wallet.create(tmp_path / "new" / "wallet.json")
    own_account(tmp_path / "new" / "account.json")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {"new": 0o700, "wallet.json": 0o600, "account.json": 0o600}


def test_a_failed_write_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_atomic(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageError, match="No space left"):
        write_atomic(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_keys_are_kept_and_never_overwritten(tmp_path):
    wallet = Wallet.load_or_create(tmp_path / "wallet.json")
    with pytest.raises(StorageError, match="exists"):
        Wallet.create(tmp_path / "wallet.json")
    assert Wallet.load_or_create(tmp_path / "wallet.json") == wallet
    assert own_account(tmp_path / "key.json").address == own_account(tmp_path / "key.json").address


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"format": "isletguard-wallet/1"}', "damaged"),
        ('{"format": "w/2"}', "w/2"),
    ],
)
def test_a_damaged_or_newer_file_is_named(tmp_path, text, cause):
    (tmp_path / "wallet.json").write_text(text)
    with pytest.raises(StorageError, match=cause):
        Wallet.load(tmp_path / "wallet.json")


def test_a_key_from_the_environment(monkeypatch):
    account = new_account()
    monkeypatch.setenv("ISLETGUARD_PRIVATE_KEY", account.key.to_0x_hex() + "\n")
    assert account_from_environment().address == account.address
    for value, cause in (
        ("", "is not set"),
        *((bad, "must hold") for bad in ("hunter2", "ab", "ff" * 32, "00" * 32)),
    ):
        monkeypatch.setenv("ISLETGUARD_PRIVATE_KEY", value)
        with pytest.raises(StorageError, match=cause):
            account_from_environment()


def test_deep_nesting_is_refused_in_a_process_that_has_loaded_the_chain(tmp_path):
    (tmp_path / "deep.json").write_text("[" * 1_000_000)
    program = (
        "import isletguard.ledger.chain, isletguard.ledger.files as f\n"
        "f.read_document(f.Path('deep.json'), '').__enter__()"
    )
    assert "is damaged" in python("-c", program, cwd=tmp_path).err
