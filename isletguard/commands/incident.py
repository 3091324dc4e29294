"""`isletguard incident`: files, lists, decrypts and rewards anonymous reports."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from dataclasses import asdict, astuple, dataclass, fields
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from isletguard.commands import options
from isletguard.commands.output import check_one_format, name_of, output_file, reserve_output
from isletguard.core.errors import InputError
from isletguard.display.table import Table, counted
from isletguard.display.terminal import print_csv, print_json, print_tables, printable, say
from isletguard.onchain.access import ChainAccess, wei_of
from isletguard.pipeline.pinning import open_ipfs

if TYPE_CHECKING:
    from isletguard.ledger.incidents.reports import FiledReport

app = Typer(name="incident", help="File, read and reward anonymous incident reports.")


@dataclass(frozen=True)
class _Decrypted:
    cid: str
    day: str
    kind: str | None = None
    description: str | None = None
    details: str | None = None
    problem: str | None = None


@app.command()
def file(
    kind: Annotated[
        str, Option(metavar="TEXT", help="The kind of incident, such as 'missed alert'.", show_default=False)
    ],
    folder: options.Folder = None,
    description: Annotated[
        str | None, Option(metavar="TEXT", help="What happened.", show_default="read from standard input")
    ] = None,
    details: Annotated[str, Option(metavar="TEXT", help="Further details.", show_default=False)] = "",
    devices: options.Devices = None,
    wallets: options.Wallets = None,
    ring: Annotated[
        list[str] | None,
        Option(
            metavar="0x...",
            help="Sign among these members' keys instead of your fixed group, which is less safe. "
            "Repeatable.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write the report to this file instead of sending it, so that someone else can `relay` it.",
        ),
    ] = None,
    without_anonymity: Annotated[
        bool,
        Option(
            "--without-anonymity",
            help="Send the report to a node yourself, although your account identifies you.",
        ),
    ] = False,
    ipfs: options.Ipfs = None,
    rpc: options.Rpc = None,
    deployment: options.DeploymentFolder = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    confirmations: options.Confirmations = None,
    as_json: options.Json = False,
) -> None:
    """As a member, send the provider an anonymous report.

    The report is encrypted to the provider, and signed on behalf of a group of
    members. Each member can file one report a day. Name the sender with --device
    or --wallet.
    """
    from isletguard.ledger.incidents.encryption import PLAINTEXT_BYTES, Incident
    from isletguard.ledger.ipfs.unixfs import cid_of
    from isletguard.ledger.relay.messages import write_request
    from isletguard.onchain.incidents import (
        check_own_filing,
        file_own_report,
        own_filing_is_anonymous,
        sign_report,
    )
    from isletguard.onchain.session import locked_session, read_session
    from isletguard.onchain.wallets import member_key, wallet_files

    if len(devices or ()) + len(wallets or ()) != 1:
        raise InputError("name the one sender with --device or --wallet")
    if out:
        reserve_output(out, as_json)
        if ipfs or keystore or budget or without_anonymity:
            raise InputError("--out sends nothing: drop --ipfs, --keystore, --budget and --without-anonymity")
    else:
        check_own_filing(on_node=rpc is not None, without_anonymity=without_anonymity)
    others = [member_key(text, "ring") for text in ring] if ring else None
    if description is None:
        if sys.stdin.isatty():
            say("Describe the incident, then press Ctrl-D.")
        description = sys.stdin.read(2 * PLAINTEXT_BYTES).strip()
    incident = Incident(kind, description, details)
    access, kubo = ChainAccess(rpc, deployment, keystore, budget, confirmations), open_ipfs(ipfs)
    with nullcontext(read_session(folder, access)) if out else locked_session(folder, access) as session:
        (wallet_file,) = wallet_files(session.folder, devices, wallets).values()
        report = sign_report(session, wallet_file, incident, others)
        cid, members = cid_of(report.sealed), len(report.keys)
        result: dict[str, object] = {"cid": cid, "ring_size": members}
        if out:
            with output_file(out) as file:
                write_request(file, report)
            result["file"] = str(out)
            message = (
                f"Wrote {name_of(out)}, to be relayed today (UTC). "
                "Whoever you hand it to learns that it is yours."
            )
        else:
            receipt = file_own_report(session, report, kubo, without_anonymity=without_anonymity)
            anonymous = own_filing_is_anonymous(session)
            result |= {"anonymous": anonymous, "tx": receipt.hash, "gas_used": receipt.gas_used}
            message = (
                f"Filed {cid} as one of {members} members. What it says can still identify you."
                if anonymous
                else f"Filed {cid} from your own account, with no anonymity."
            )
    if as_json:
        print_json(result)
    else:
        print(message)


@app.command("list")
def list_reports(
    folder: options.Folder = None, rpc: options.Rpc = None, as_json: options.Json = False
) -> None:
    """List the filed reports, without their content."""
    from isletguard.onchain.session import read_session

    reports = read_session(folder, ChainAccess(rpc)).incidents.reports()
    if as_json:
        print_json(
            {"reports": [{"cid": each.cid, "day": _day(each), "tx": each.transaction} for each in reports]}
        )
    else:
        print_tables(
            [
                Table(
                    counted(len(reports), "report"),
                    ("CID", "Day, UTC"),
                    [(each.cid, _day(each)) for each in reports],
                )
            ]
        )


@app.command()
def decrypt(
    folder: options.Folder = None,
    ipfs: options.Ipfs = None,
    rpc: options.Rpc = None,
    deployment: options.DeploymentFolder = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """As the provider, decrypt and show the reports."""
    from isletguard.onchain.incidents import receive_reports
    from isletguard.onchain.session import read_session

    check_one_format(as_json, as_csv)
    reports = [
        _Decrypted(each.report.cid, _day(each.report), *astuple(each.content.incident))
        if each.content
        else _Decrypted(each.report.cid, _day(each.report), problem=each.problem)
        for each in receive_reports(read_session(folder, ChainAccess(rpc, deployment)), ipfs)
    ]
    if as_json:
        print_json({"reports": list(map(asdict, reports))})
    elif as_csv:
        print_csv([field.name for field in fields(_Decrypted)], map(astuple, reports))
    else:
        print(counted(len(reports), "report"))
        for report in reports:
            print(
                "",
                *(f"{name:<12} {printable(text)}" for name, text in asdict(report).items() if text),
                sep="\n",
            )


@app.command()
def reward(
    folder: options.Folder = None,
    pool_size: Annotated[int, Option(metavar="N", help="Number of notes in a pool.")] = 3,
    note_ether: Annotated[str, Option(metavar="ETHER", help="The reward for one report.")] = "0.05",
    fill: Annotated[
        bool,
        Option(
            "--fill",
            help="Pay now, and fill the last pool with the provider's own notes. These add no anonymity.",
        ),
    ] = False,
    ipfs: options.Ipfs = None,
    rpc: options.Rpc = None,
    deployment: options.DeploymentFolder = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    confirmations: options.Confirmations = None,
    as_json: options.Json = False,
) -> None:
    """As the provider, pay a reward for each readable report.

    Each report earns one note. The notes are paid once there are enough to fill a
    pool.
    """
    from isletguard.ledger.rewards.notes import RewardTerms
    from isletguard.onchain.incidents import reward_reports
    from isletguard.onchain.session import locked_session

    terms = RewardTerms(pool_size, wei_of(note_ether, "note_ether"))
    with locked_session(folder, ChainAccess(rpc, deployment, keystore, budget, confirmations)) as session:
        paid = reward_reports(session, terms, ipfs, fill=fill)
    if as_json:
        counts = {"answered": paid.answered, "waiting": paid.waiting, "unreadable": paid.unreadable}
        print_json(counts | {"transactions": [receipt.hash for receipt in paid.receipts]})
    else:
        pools = counted(len(paid.receipts), "pool")
        print(f"Funded {pools}. Reports answered: {paid.answered}, unreadable: {paid.unreadable}.")
        if paid.waiting:
            print(f"Waiting for a full pool of {pool_size}: {paid.waiting}. --fill pays them now.")


def _day(report: FiledReport) -> str:
    return (date(1970, 1, 1) + timedelta(days=report.epoch.number)).isoformat()
