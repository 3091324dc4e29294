"""The keys that sign transactions: made here, or taken from a keystore file or the environment."""

import json
import os
from pathlib import Path

from eth_account import Account
from eth_account.signers.local import LocalAccount

from isletguard.core.files import read_bytes, read_document, write_atomic, write_document
from isletguard.ledger.crypto import curve
from isletguard.ledger.errors import LedgerError

FORMAT = "isletguard-account/1"
KEY_VARIABLE = "ISLETGUARD_PRIVATE_KEY"


def new_account() -> LocalAccount:
    return Account.from_key(curve.random_scalar().to_bytes(32))


def own_account(path: Path) -> LocalAccount:
    """The account in an owner-only file, made first if absent. Unencrypted: for development chains."""
    if not path.exists():
        write_document(path, FORMAT, {"key": bytes(new_account().key).hex()}, replace=False)
    with read_document(path, FORMAT) as fields:
        return Account.from_key(bytes.fromhex(fields["key"]))


def account_from_environment(variable: str = KEY_VARIABLE) -> LocalAccount:
    if not os.environ.get(variable):
        raise LedgerError(f"{variable} is not set. Put a private key in it, or use a keystore file.")
    try:
        return Account.from_key(os.environ[variable].strip())
    except ValueError:
        raise LedgerError(f"{variable} must hold a private key of 64 hexadecimal digits.") from None


def account_from_keystore(path: Path, password: str) -> LocalAccount:
    try:
        return Account.from_key(Account.decrypt(json.loads(read_bytes(path)), password))
    except (ValueError, KeyError, TypeError, AttributeError, NotImplementedError):
        raise LedgerError(
            f"Cannot unlock {path}: the password is wrong, or it is no keystore file."
        ) from None


def write_keystore(path: Path, secret: int, password: str) -> None:
    """A new Web3 Secret Storage (version 3) file, which other Ethereum wallets import."""
    if not password:
        raise LedgerError("A keystore needs a password that is not empty.")
    write_atomic(path, json.dumps(Account.encrypt(secret.to_bytes(32), password)).encode(), replace=False)
