"""`isletguard members`: lists, adds and excludes those who may file incident reports."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from isletguard.commands import options
from isletguard.core.errors import InputError
from isletguard.display.table import Table, counted
from isletguard.display.terminal import print_json, print_tables
from isletguard.onchain.access import ChainAccess

if TYPE_CHECKING:
    from isletguard.onchain.session import Session

app = Typer(name="members", help="Manage the members who may file incident reports.")
Keys = Annotated[
    list[str] | None,
    Option("--key", metavar="0x...", help="A member's key, as `wallet keys` shows it. Repeatable."),
]


@app.command("list")
def list_members(
    folder: options.Folder = None, rpc: options.Rpc = None, as_json: options.Json = False
) -> None:
    """List the members, and the group in which each is anonymous."""
    from isletguard.onchain.session import read_session

    _show(read_session(folder, ChainAccess(rpc)), as_json)


@app.command()
def add(
    folder: options.Folder = None,
    keys: Keys = None,
    devices: options.Devices = None,
    wallets: options.Wallets = None,
    rpc: options.Rpc = None,
    deployment: options.DeploymentFolder = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    confirmations: options.Confirmations = None,
    as_json: options.Json = False,
) -> None:
    """As the provider, add members.

    If you name none, all of the run's devices are added.
    """
    from isletguard.onchain.incidents import add_members
    from isletguard.onchain.session import locked_session

    with locked_session(folder, ChainAccess(rpc, deployment, keystore, budget, confirmations)) as session:
        add_members(session, _chosen(session, keys, devices, wallets))
        _show(session, as_json)


@app.command()
def exclude(
    folder: options.Folder = None,
    keys: Keys = None,
    devices: options.Devices = None,
    wallets: options.Wallets = None,
    rpc: options.Rpc = None,
    deployment: options.DeploymentFolder = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    confirmations: options.Confirmations = None,
    as_json: options.Json = False,
) -> None:
    """As the provider, remove members permanently.

    They keep the rewards that they have earned.
    """
    from isletguard.onchain.incidents import exclude_members
    from isletguard.onchain.session import locked_session

    if not (keys or devices or wallets):
        raise InputError("name whom to exclude with --key, --device or --wallet")
    with locked_session(folder, ChainAccess(rpc, deployment, keystore, budget, confirmations)) as session:
        exclude_members(session, _chosen(session, keys, devices, wallets))
        _show(session, as_json)


def _chosen(
    session: Session, keys: list[str] | None, devices: list[str] | None, wallets: list[Path] | None
) -> set[int]:
    from isletguard.onchain.wallets import choose_wallets, member_key

    chosen = {member_key(text, "key") for text in keys or ()}
    if devices or wallets or not keys:
        chosen |= {wallet.member_key for wallet in choose_wallets(session.folder, devices, wallets).values()}
    return chosen


def _show(session: Session, as_json: bool) -> None:
    from isletguard.ledger.incidents.members import MIN_RING

    member_list = session.incidents.members.member_list()
    groups = {key: number for number, group in enumerate(member_list.groups()) for key in group}
    if as_json:
        members = [
            {"key": f"{key:#066x}", "excluded": key in member_list.excluded, "group": groups.get(key)}
            for key in member_list.added
        ]
        print_json({"members": members})
        return
    rows = [(f"{key:#066x}", str(groups.get(key, "excluded"))) for key in member_list.added]
    note = f"Nobody can report until there are {MIN_RING}." if len(member_list.current) < MIN_RING else ""
    print_tables([Table(counted(len(member_list.current), "member"), ("Key", "Group"), rows, note)])
