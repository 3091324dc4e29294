"""Makes the keys that sign transactions, or takes them from a keystore file or the environment."""

import json
import os
from pathlib import Path

from eth_account import Account
from eth_account.signers.local import LocalAccount
from pydantic import Field, field_validator

from isletguard.core.errors import InputError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.values import Document
from isletguard.ledger.crypto import curve
from isletguard.ledger.errors import LedgerInputError

KEY_VARIABLE = "ISLETGUARD_PRIVATE_KEY"


class _AccountFile(Document):
    format: str = "isletguard-account/1"
    key: bytes = Field(repr=False)

    @field_validator("key")
    @classmethod
    def _check_key(cls, key: bytes) -> bytes:
        Account.from_key(key)
        return key


def new_account() -> LocalAccount:
    """Return an account with a new random key."""
    return Account.from_key(curve.random_scalar().to_bytes(32))


def own_account(path: Path) -> LocalAccount:
    """Return the account in an owner-only file, which is made if absent.

    The key is not encrypted, so this is for development chains.
    """
    if not path.exists():
        _AccountFile(key=bytes(new_account().key)).write(path, replace=False)
    return Account.from_key(_AccountFile.read(path).key)


def account_from_environment(variable: str = KEY_VARIABLE) -> LocalAccount:
    """Return the account whose private key is in an environment variable, or raise InputError."""
    if not os.environ.get(variable):
        raise LedgerInputError(f"{variable} is not set. Put a private key in it, or use a keystore file.")
    try:
        return Account.from_key(os.environ[variable].strip())
    except ValueError:
        raise LedgerInputError(f"{variable} must hold a private key of 64 hexadecimal digits.") from None


def account_from_keystore(path: Path, password: str) -> LocalAccount:
    """Unlock a Web3 Secret Storage file, or raise InputError."""
    content = read_bytes(path, error=InputError)
    try:
        return Account.from_key(Account.decrypt(json.loads(content), password))
    except (ValueError, KeyError, TypeError, AttributeError, NotImplementedError):
        raise LedgerInputError(
            f"Cannot unlock {path}: the password is wrong, or it is no keystore file."
        ) from None


def write_keystore(path: Path, secret: int, password: str) -> None:
    """Write a new Web3 Secret Storage (version 3) file, which other Ethereum wallets import."""
    if not password:
        raise LedgerInputError("A keystore needs a password that is not empty.")
    keystore = json.dumps(Account.encrypt(secret.to_bytes(32), password))
    write_atomic(path, keystore.encode(), replace=False, error=InputError)
