import json
import os
import stat
import traceback

import pytest

from isletguard.core.errors import InputError, StorageError
from isletguard.core.files import write_atomic
from isletguard.core.values import Document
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
    with pytest.raises(InputError, match=cause):
        Wallet.load(tmp_path / "wallet.json")


class Sample(Document):
    format: str = "sample/1"
    digest: bytes


def test_a_document_is_written_under_its_format_and_read_back(tmp_path):
    path = tmp_path / "sample.json"
    Sample(digest=b"\xab").write(path)
    assert path.read_text() == '{\n "format": "sample/1",\n "digest": "ab"\n}\n'
    assert Sample.read(path) == Sample(digest=b"\xab")
    assert Sample.parse(path.read_text().encode("utf-16"), path) == Sample(digest=b"\xab")
    with pytest.raises(StorageError, match="damaged"):
        Sample.parse(b'{"digest": "ab"}', path)


SECRET = "5ec4e7" * 10 + "abcd"


@pytest.mark.parametrize("read", [Wallet.load, own_account])
@pytest.mark.parametrize("name", ["isletguard-wallet/1", "isletguard-account/1", SECRET])
def test_no_error_quotes_or_chains_a_secret(tmp_path, read, name):
    path = tmp_path / "secret.json"
    path.write_text(json.dumps({"format": name, "spend": SECRET, "key": SECRET + "00"}))
    with pytest.raises((InputError, StorageError)) as caught:
        read(path)
    assert (caught.value.__cause__, caught.value.__context__) == (None, None)
    assert SECRET[:12] not in "".join(traceback.format_exception(caught.value))


def test_a_key_from_the_environment(monkeypatch):
    account = new_account()
    monkeypatch.setenv("ISLETGUARD_PRIVATE_KEY", account.key.to_0x_hex() + "\n")
    assert account_from_environment().address == account.address
    for value, cause in (
        ("", "is not set"),
        *((bad, "must hold") for bad in ("hunter2", "ab", "ff" * 32, "00" * 32)),
    ):
        monkeypatch.setenv("ISLETGUARD_PRIVATE_KEY", value)
        with pytest.raises(InputError, match=cause):
            account_from_environment()


def test_deep_nesting_is_refused_in_a_process_that_has_loaded_the_chain(tmp_path):
    (tmp_path / "deep.json").write_text("[" * 1_000_000)
    program = (
        "import pathlib, isletguard.ledger.chain, isletguard.ledger.rewards.wallet as w\n"
        "w.Wallet.load(pathlib.Path('deep.json'))"
    )
    assert "is damaged" in python("-c", program, cwd=tmp_path).err
