"""isletguard members"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from isletguard.commands import options
from isletguard.core.values import InputError
from isletguard.display.table import Table, counted
from isletguard.display.terminal import print_json, print_tables
from isletguard.onchain.access import Access

if TYPE_CHECKING:
    from isletguard.onchain.session import Site

app = Typer(name="members", help="Add and exclude those who may file incident reports.")
Keys = Annotated[list[str] | None, Option("--key", metavar="0x...", help="A member key from `wallet keys`.")]


@app.command("list")
def list_members(
    folder: options.Folder = None, rpc: options.Rpc = None, as_json: options.Json = False
) -> None:
    """List the members, and the group that each signs with."""
    from isletguard.onchain.session import read_site

    _show(read_site(folder, Access(rpc)), as_json)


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
    as_json: options.Json = False,
) -> None:
    """As the provider, add the named members, or all of a run's devices."""
    from isletguard.ledger.incidents.encryption import ReportKey
    from isletguard.onchain.session import changing_site

    with changing_site(folder, Access(rpc, deployment, keystore, budget)) as site:
        chosen, provider = _chosen(site, keys, devices, wallets), site.provider()
        if not site.incidents.has_key():
            site.incidents.publish_key(provider, ReportKey.load_or_create(site.home.report_key))
        current = site.incidents.members.roster().current
        for key in chosen:
            if key not in current:
                site.incidents.members.add(provider, key)
        _show(site, as_json)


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
    as_json: options.Json = False,
) -> None:
    """As the provider, exclude the named members for good. They keep their notes."""
    from isletguard.onchain.session import changing_site

    if not (keys or devices or wallets):
        raise InputError("name whom to exclude with --key, --device or --wallet")
    with changing_site(folder, Access(rpc, deployment, keystore, budget)) as site:
        chosen, provider = _chosen(site, keys, devices, wallets), site.provider()
        roster = site.incidents.members.roster()
        if strangers := [key for key in chosen if key not in roster.added]:
            raise InputError(f"{strangers[0]:#066x} is not a member; `members list` shows who is")
        for key in chosen:
            if key not in roster.excluded:
                site.incidents.members.exclude(provider, key)
        _show(site, as_json)


def _chosen(
    site: Site, keys: list[str] | None, devices: list[str] | None, wallets: list[Path] | None
) -> list[int]:
    from isletguard.onchain.wallets import choose_wallets, member_key

    chosen = {member_key(text, "--key") for text in keys or ()}
    if devices or wallets or not keys:
        chosen |= {wallet.member_key for wallet in choose_wallets(site.folder, devices, wallets).values()}
    # By value, so that the public order of joining does not say which device has which key.
    return sorted(chosen)


def _show(site: Site, as_json: bool) -> None:
    from isletguard.ledger.incidents.members import MIN_RING

    roster = site.incidents.members.roster()
    groups = {key: number for number, group in enumerate(roster.groups()) for key in group}
    if as_json:
        members = [
            {"key": f"{key:#066x}", "excluded": key in roster.excluded, "group": groups.get(key)}
            for key in roster.added
        ]
        print_json({"members": members})
        return
    rows = [(f"{key:#066x}", str(groups.get(key, "excluded"))) for key in roster.added]
    note = f"Nobody can report until there are {MIN_RING}." if len(roster.current) < MIN_RING else ""
    print_tables([Table(counted(len(roster.current), "member"), ("Key", "Group"), rows, note)])
