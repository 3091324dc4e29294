"""`isletguard wallet new`, `recover` and `keys`, which need no chain."""

import getpass
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.commands import options
from isletguard.commands.output import check_new_file
from isletguard.core.errors import InputError
from isletguard.display.terminal import print_json

NewFile = Annotated[Path, Option(metavar="FILE", help="The new file to write.", show_default=False)]


def new(out: NewFile, as_json: options.Json = False) -> None:
    """Create a wallet with new secret keys."""
    from isletguard.ledger.rewards.wallet import Wallet

    check_new_file(out)
    Wallet.create(out)
    keys(out, as_json)


def recover(out: NewFile, as_json: options.Json = False) -> None:
    """Rebuild a lost wallet from its two secrets.

    The spend secret and the view secret are asked for, or read as two lines of
    standard input.
    """
    from isletguard.ledger.crypto.stealth import StealthKeys
    from isletguard.ledger.rewards.wallet import Wallet

    check_new_file(out)
    Wallet.create(out, StealthKeys(_read_secret("spend"), _read_secret("view")))
    keys(out, as_json)


def keys(
    file: Annotated[Path, Argument(metavar="FILE", help="A wallet file.", show_default=False)],
    as_json: options.Json = False,
) -> None:
    """Show a wallet's public keys.

    Rewards are paid to the meta-address, and `members add` takes the member key.
    """
    from isletguard.ledger.rewards.wallet import Wallet

    wallet = Wallet.load(file)
    member_key = f"{wallet.member_key:#066x}"
    if as_json:
        print_json({"meta_address": str(wallet.meta_address), "member_key": member_key})
    else:
        print(f"Meta-address  {wallet.meta_address}\nMember key    {member_key}")


def _read_secret(name: str) -> int:
    try:
        return int(
            getpass.getpass(f"The {name} secret: ") if sys.stdin.isatty() else sys.stdin.readline(200), 16
        )
    except ValueError:
        raise InputError(f"the {name} secret must be a line of 64 hexadecimal digits") from None
