"""`isletguard relay`: sends other people's claims and reports, from files or over HTTP."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from isletguard.commands import options
from isletguard.core.errors import InputError
from isletguard.display.terminal import print_json, say
from isletguard.onchain.access import ChainAccess
from isletguard.pipeline.pinning import open_ipfs

_LISTENING = "Receiving claims over the network"


def relay(
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="FILE...",
            help="Claims from `wallet sign`, and reports from `incident file --out`.",
            show_default=False,
        ),
    ] = None,
    folder: Annotated[
        Path | None,
        Option(metavar="DIR", help="The folder of a run or a deployment, if it is not in ./deployments."),
    ] = None,
    address: Annotated[
        bool, Option("--address", help="Only show the relayer's address, which `wallet sign` needs.")
    ] = False,
    listen: Annotated[
        bool,
        Option(
            "--listen",
            help="Receive claims from `wallet send` instead of reading files.",
            rich_help_panel=_LISTENING,
        ),
    ] = False,
    closing: Annotated[
        str | None,
        Option(
            metavar="TIME",
            help="When to stop listening, such as 2027-03-01T18:00+01:00.",
            rich_help_panel=_LISTENING,
        ),
    ] = None,
    host: Annotated[
        str,
        Option(
            metavar="ADDRESS",
            help="The address to listen on. Any other than loopback needs --tls-cert.",
            rich_help_panel=_LISTENING,
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int,
        Option(
            metavar="N",
            min=0,
            max=65_535,
            help="The port to listen on, or 0 for a free one.",
            rich_help_panel=_LISTENING,
        ),
    ] = 8600,
    tls_cert: Annotated[
        Path | None,
        Option(metavar="PEM", help="Serve HTTPS with this certificate chain.", rich_help_panel=_LISTENING),
    ] = None,
    tls_key: Annotated[
        Path | None,
        Option(
            metavar="PEM",
            help="The certificate's key, if it is in a separate file.",
            rich_help_panel=_LISTENING,
        ),
    ] = None,
    window_s: options.Window = 10,
    incomplete: Annotated[
        bool,
        Option(
            "--incomplete",
            help="Send a pool's claims even if some are missing, which weakens their anonymity.",
        ),
    ] = False,
    at_a_loss: Annotated[
        bool, Option("--at-a-loss", help="Send claims even if their gas may cost more than their fee.")
    ] = False,
    ipfs: options.Ipfs = None,
    rpc: options.Rpc = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    confirmations: options.Confirmations = None,
    as_json: options.Json = False,
) -> None:
    """Send other people's reward claims and reports to the chain.

    A relayer sends them from its own account, so that their owners stay anonymous
    on the chain. It checks each one, and sends them together in random order.
    """
    from isletguard.display.progress import StageTimer
    from isletguard.ledger.relay.files import read_requests, send_planned
    from isletguard.ledger.relay.relayer import Relayer
    from isletguard.onchain.relaying import open_service, plan_affordable_relay
    from isletguard.onchain.session import locked_session
    from isletguard.report.refresh import refresh

    if bool(files) + address + listen != 1:
        raise InputError("name the files to relay, or pass --listen or --address alone")
    if listen != (closing is not None):
        raise InputError("--listen and --closing TIME go together")
    access = ChainAccess(rpc, None, keystore, budget, confirmations)
    if closing is not None:
        if incomplete or ipfs:
            raise InputError("--incomplete and --ipfs are for files, and have no use with --listen")
        from isletguard.ledger.relay.http_server import ListenAddress

        listen_address = ListenAddress(host, port, tls_cert, tls_key)
        closing_time = _parse_closing(closing)
        with open_service(folder, access, window_s, refresh, at_a_loss=at_a_loss) as service:
            served = service.serve(listen_address, closing_time)
        if as_json:
            print_json({"sent": served.sent, "failed": served.failed, "transactions": served.transactions})
        else:
            print(f"Sent: {served.sent}, failed: {served.failed}.")
        raise Exit(1 if served.failed else 0)
    requests, kubo = read_requests(files or ()), open_ipfs(ipfs)
    with locked_session(folder, access) as session:
        relayer = Relayer(session.pools, session.relayer(), at_a_loss=at_a_loss)
        if address:
            if as_json:
                print_json({"address": relayer.address})
            else:
                print(relayer.address)
            return
        plan = plan_affordable_relay(session, relayer, requests, incomplete=incomplete)
        for remark in plan.remarks:
            say(remark)
        hashes, failed = [], []
        file_report = partial(session.file_report, relayer.sender, kubo=kubo)
        try:
            with StageTimer()("relay", plan.files) as advance:
                for paths, outcome in send_planned(plan, relayer, file_report, window_s):
                    if not isinstance(outcome, Exception):
                        hashes.append(outcome.hash)
                    for path in paths:
                        if isinstance(outcome, Exception):
                            say(f"{path}: {outcome}")
                            failed.append(str(path))
                        advance()
        finally:
            refresh(session, plan.whole_pools)
    sent = plan.files - len(failed)
    if as_json:
        counts = {"sent": sent, "repeated": plan.repeated, "held_back": plan.held_back}
        print_json(counts | {"failed": failed, "transactions": hashes})
    else:
        print(f"Sent: {sent}, repeated: {plan.repeated}, held back: {plan.held_back}, failed: {len(failed)}.")
    if failed:
        raise Exit(1)


def _parse_closing(text: str) -> datetime:
    """Parse an ISO 8601 time. One without an offset is in this machine's time zone."""
    try:
        return datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"--closing must be a time like 2027-03-01T18:00+01:00, not {text!r}") from None
