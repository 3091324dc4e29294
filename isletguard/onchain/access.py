"""Holds the user's choice of a node, and of the key that pays. No secret comes from an argument."""

from __future__ import annotations

import getpass
import os
import sys
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING

from isletguard.core.errors import InputError

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

    from isletguard.ledger.chain.connection import Chain

PASSWORD_VARIABLE = "ISLETGUARD_PASSWORD"
_MAX_ETHER = 10**9


@dataclass(frozen=True)
class Payer:
    """A key of the user's own, and the most that this command may spend of its ether."""

    account: LocalAccount = field(repr=False)
    budget_wei: int


@dataclass(frozen=True)
class ChainAccess:
    """A node's URL, a shared deployment, a keystore and a budget. Without a URL, the chain is embedded."""

    rpc: str | None = field(default=None, repr=False)
    deployment: Path | None = None
    keystore: Path | None = None
    budget: str | None = None
    """In ether: the most that the key may spend."""
    confirmations: int | None = None
    """How many blocks make a transaction done, its own included. By default it depends on the chain."""

    def __post_init__(self) -> None:
        given = {"deployment": self.deployment, "keystore": self.keystore, "budget": self.budget}
        for name, value in given.items():
            if value is not None and self.rpc is None:
                raise InputError(f"`{name}=` has no use on the embedded chain; name a node with `rpc=`")
        if self.confirmations is not None and self.confirmations < 1:
            raise InputError("`confirmations=` counts a transaction's own block, so it is at least 1")

    def connect(self) -> Chain:
        """Connect to the node."""
        from isletguard.ledger.chain.connection import Chain

        return Chain.connect(self.rpc or "", confirmations=self.confirmations)

    def payer(self, chain: Chain) -> Payer | None:
        """Unlock the user's key, from the keystore or the environment, and pair it with its budget.

        Returns None where the product's own accounts can pay, with the ether of a development chain.
        """
        from isletguard.ledger.chain.accounts import (
            KEY_VARIABLE,
            account_from_environment,
            account_from_keystore,
        )

        if chain.is_embedded:
            return None
        sources = f"`keystore=` or {KEY_VARIABLE}"
        if self.keystore is None and not os.environ.get(KEY_VARIABLE):
            if not chain.is_development:
                raise InputError(
                    f"{chain.name} is not a development chain; give a key in {sources}, and `budget=`"
                )
            if self.budget is not None:
                raise InputError(f"`budget=` limits a key of yours, and there is none in {sources}")
            return None
        # Whatever the node says of itself: it could pass a real chain off as one for development.
        if self.budget is None:
            raise InputError(f"a key in {sources} needs `budget=ETHER`, the most that this command may spend")
        budget_wei = wei_of(self.budget, "budget")
        if self.keystore:
            return Payer(account_from_keystore(self.keystore, password()), budget_wei)
        return Payer(account_from_environment(), budget_wei)


def wei_of(ether: str, name: str) -> int:
    """Convert the amount of ether in the argument `name` to wei."""
    try:
        if 0 < Decimal(ether) <= _MAX_ETHER:
            return int(Decimal(ether) * 10**18)
    except InvalidOperation:
        pass
    raise InputError(f"`{name}=` must be an amount of ether above zero, such as 0.5")


def password(*, new: bool = False) -> str:
    """Return the keystore's password, from the environment or the terminal. A `new` one is asked twice."""
    if PASSWORD_VARIABLE in os.environ:
        return os.environ[PASSWORD_VARIABLE]
    if not sys.stdin.isatty():
        raise InputError(f"there is no terminal to ask for the keystore's password; set {PASSWORD_VARIABLE}")
    given = getpass.getpass("Keystore password: ")
    if new and getpass.getpass("Once more: ") != given:
        raise InputError("the two passwords differ")
    return given
