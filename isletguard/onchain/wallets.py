"""Finds the wallets, and parses the member keys and addresses, that a user names."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from eth_utils import is_checksum_address

from isletguard.core.errors import InputError
from isletguard.display.terminal import say
from isletguard.ledger.chain.connection import checksum
from isletguard.ledger.crypto import curve
from isletguard.ledger.rewards.pay_book import PayBook, PayCheck
from isletguard.ledger.rewards.pools import PoolHistory
from isletguard.ledger.rewards.wallet import Note, Wallet
from isletguard.run.folder import LedgerFolder, RunFolder


def wallet_files(
    folder: LedgerFolder, devices: Sequence[str] | None, files: Sequence[Path] | None
) -> dict[str, Path]:
    """Return the files of the named devices and wallets by name, or else those of all the run's devices.

    In that case, the user is told of each device whose wallet is missing.
    """
    homes = sorted(path for path in RunFolder(folder.root).devices.glob("*") if path.is_dir())
    of_devices = {home.name: home / "wallet.json" for home in homes}
    if unknown := [name for name in devices or () if name not in of_devices]:
        known = f"its first is {next(iter(of_devices))}" if of_devices else "it holds no wallets"
        raise InputError(f"{folder.root} has no device {unknown[0]}; {known}")
    named = {name: of_devices[name] for name in devices or ()} | {str(path): path for path in files or ()}
    if named:
        return named
    paths = {name: path for name, path in of_devices.items() if path.exists()}
    if not paths:
        raise InputError(f"{folder.root} holds no device's wallet; name one with `wallet=`")
    for name in sorted(of_devices.keys() - paths.keys()):
        say(f"{of_devices[name]} is missing, so {name} is left out. Restore it, or use `wallet recover`.")
    return paths


def choose_wallets(
    folder: LedgerFolder, devices: Sequence[str] | None, files: Sequence[Path] | None
) -> dict[str, Wallet]:
    """Load the wallets that `wallet_files` finds, each once."""
    return _load_once(wallet_files(folder, devices, files))


def scan_wallets(
    folder: LedgerFolder, devices: Sequence[str] | None, files: Sequence[Path] | None, history: PoolHistory
) -> tuple[list[tuple[str, Note]], list[tuple[str, PayCheck]]]:
    """Return the chosen wallets' notes and their checks of pay, each with its wallet's name."""
    paths = wallet_files(folder, devices, files)
    found = {name: wallet.scan(history) for name, wallet in _load_once(paths).items()}
    checks = [
        (name, check) for name, own in found.items() for check in PayBook(paths[name]).check(own, history)
    ]
    return [(name, note) for name, own in found.items() for note in own], checks


def _load_once(paths: Mapping[str, Path]) -> dict[str, Wallet]:
    # A wallet that is named twice must not count as two owners in a pool.
    names = {Wallet.load(path): name for name, path in paths.items()}
    return {name: wallet for wallet, name in names.items()}


def member_key(text: str, name: str) -> int:
    """Parse the member key in the argument `name`."""
    try:
        if curve.is_point(key := int(text, 16)) and len(text.removeprefix("0x")) == 64:
            return key
    except ValueError:
        pass
    raise InputError(f"`{name}=` must be a member key, as `wallet keys` and `members list` show them")


def account_address(text: str, name: str) -> str:
    """Parse the Ethereum address in the argument `name`. Mixed case must be a right checksum (EIP-55)."""
    if re.fullmatch("0x([0-9a-f]{40}|[0-9A-F]{40})", text) or is_checksum_address(text):
        return checksum(text)
    raise InputError(f"`{name}=` must be an Ethereum address, as `relay --address` shows one")
