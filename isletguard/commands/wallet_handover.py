"""`isletguard wallet sign` and `send`, which leave the sending of claims to a relayer."""

from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options
from isletguard.commands.output import check_new_file
from isletguard.display.table import counted
from isletguard.display.terminal import print_json, say
from isletguard.onchain.access import ChainAccess, wei_of

Reports = Annotated[
    bool,
    Option("--reports", help="Claim only the reward for an incident report, at most one for each wallet."),
]
Fee = Annotated[
    str | None,
    Option(
        metavar="ETHER",
        help="Offer the relayer a higher fee for each note, as a late claim may need. The fee is public, "
        "and sets your claims apart.",
        show_default="the pool's fee",
    ),
]


def sign(
    relayer: Annotated[
        str,
        Option(
            metavar="0x...", help="The relayer's address, as `relay --address` shows it.", show_default=False
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the claims.", show_default=False)],
    folder: options.Folder = None,
    devices: options.Devices = None,
    wallets: options.Wallets = None,
    reports: Reports = False,
    fee: Fee = None,
    rpc: options.Rpc = None,
    as_json: options.Json = False,
) -> None:
    """Write signed claims to files, for a relayer to send.

    There is a file for each unclaimed note. The relayer sends them with `relay`.
    """
    from isletguard.ledger.relay.messages import write_claims
    from isletguard.ledger.rewards.claims import plan_handover
    from isletguard.onchain.session import read_session
    from isletguard.onchain.wallets import account_address, choose_wallets

    check_new_file(out)
    fee_wei = None if fee is None else wei_of(fee, "fee")
    relayer = account_address(relayer, "relayer")
    session = read_session(folder, ChainAccess(rpc))
    chosen = choose_wallets(session.folder, devices, wallets)
    plan = plan_handover(chosen, session.pools.history(), reports=reports, fee_wei=fee_wei)
    for remark in plan.remarks:
        say(remark)
    paths = write_claims(out, plan.sign(relayer), relayer)
    if as_json:
        print_json({"relayer": relayer, "files": list(map(str, paths))})
    elif paths:
        written = counted(len(paths), "claim")
        print(f"Wrote {written} to {out}. Whoever you hand them to learns that they are yours.")
    else:
        print("There is nothing to claim.")


def send(
    to: Annotated[
        str,
        Option(
            metavar="URL", help="The address at which the relayer runs `relay --listen`.", show_default=False
        ),
    ],
    folder: options.Folder = None,
    devices: options.Devices = None,
    wallets: options.Wallets = None,
    window_s: options.Window = 60,
    reports: Reports = False,
    fee: Fee = None,
    rpc: options.Rpc = None,
    as_json: options.Json = False,
) -> None:
    """Send claims to a relayer over the network.

    Each claim goes at a random time, on a separate connection.
    """
    from isletguard.display.progress import StageTimer
    from isletguard.ledger.relay.client import RelayClient
    from isletguard.ledger.rewards.claims import plan_handover
    from isletguard.onchain.session import read_session
    from isletguard.onchain.wallets import choose_wallets

    fee_wei = None if fee is None else wei_of(fee, "fee")
    client, session = RelayClient(to), read_session(folder, ChainAccess(rpc))
    chosen = choose_wallets(session.folder, devices, wallets)
    plan = plan_handover(chosen, session.pools.history(), reports=reports, fee_wei=fee_wei)
    for remark in plan.remarks:
        say(remark)
    if not plan.notes:
        if as_json:
            print_json({"handed_in": 0})
        else:
            print("There is nothing to claim.")
        return
    info = client.info(session.pools)
    claims = plan.sign(info.relayer)
    with StageTimer()("send", len(claims)) as advance:
        for _ in client.deliver(claims, info, window_s):
            advance()
    closing = info.closing.isoformat(timespec="seconds")
    if as_json:
        print_json({"handed_in": len(claims), "relayer": info.relayer, "closing": closing})
    else:
        held = counted(len(claims), "claim")
        print(f"{info.relayer} holds {held} until their pool is whole, or until {closing}.")
