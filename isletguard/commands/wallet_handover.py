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
    bool, Option("--reports", help="Take the reward of one incident report a wallet, and nothing else.")
]
Fee = Annotated[
    str | None,
    Option(
        metavar="ETHER",
        help="Leave the relayer more of each note, for a late claim. It marks your claims.",
        show_default="the pool's",
    ),
]


def sign(
    relayer: Annotated[
        str, Option(metavar="0x...", help="The account that will send the claims.", show_default=False)
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The new folder to write.", show_default=False)],
    folder: options.Folder = None,
    devices: options.Devices = None,
    wallets: options.Wallets = None,
    reports: Reports = False,
    fee: Fee = None,
    rpc: options.Rpc = None,
    as_json: options.Json = False,
) -> None:
    """Write a signed claim for each unclaimed note, for someone else to send with `relay`."""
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
        str, Option(metavar="URL", help="Where a relayer runs `relay --listen`.", show_default=False)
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
    """Hand a claim for each unclaimed note to a relayer, each at a random time on a connection of its own."""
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
