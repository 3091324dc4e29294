"""`isletguard wallet`: finds, claims, exports and refunds rewards."""

from typing import Annotated

from typer import Option, Typer

from isletguard.commands import options
from isletguard.commands.output import check_new_file
from isletguard.commands.wallet_handover import Reports, send, sign
from isletguard.commands.wallet_keys import NewFile, keys, new, recover
from isletguard.core.errors import InputError
from isletguard.display.progress import StageTimer, working
from isletguard.display.table import Table, counted, ether
from isletguard.display.terminal import print_json, print_tables, say
from isletguard.onchain.access import ChainAccess, password

app = Typer(
    name="wallet",
    help="Find and claim a device's rewards.\n\n"
    "Rewards are paid as notes of equal value, which are grouped in pools. A claim does not show which of a "
    "pool's notes it is for. Without --device or --wallet, a command uses the wallets of all the "
    "run's devices.",
)


@app.command()
def scan(
    folder: options.Folder = None,
    devices: options.Devices = None,
    wallets: options.Wallets = None,
    rpc: options.Rpc = None,
    as_json: options.Json = False,
) -> None:
    """List the wallets' notes, and check that their pay is right."""
    from isletguard.onchain.session import read_session
    from isletguard.onchain.wallets import scan_wallets

    session = read_session(folder, ChainAccess(rpc))
    history = session.pools.history()
    with working("scan"):
        notes, checks = scan_wallets(session.folder, devices, wallets, history)
    if as_json:
        listed = [
            {
                "wallet": name,
                "run_id": note.pool.name.run_id.hex(),
                "pool": note.pool.name.index,
                "state": note.state,
                "for_report": note.for_report,
                "value_wei": str(note.value_wei),
                "deadline": note.pool.deadline,
                "payout_address": note.payout_address,
                "tx": note.payout.transaction if note.payout else None,
            }
            for name, note in notes
        ]
        pay = [
            {
                "wallet": name,
                "run_id": each.run_id.hex(),
                "found": each.found,
                "due": each.due,
                "verdict": each.verdict,
                "faults": each.faults,
            }
            for name, each in checks
        ]
        print_json({"notes": listed, "pay": pay})
        return
    rows = [
        (
            name,
            note.pool.name.label,
            note.state,
            ether(note.value_wei),
            note.pool.deadline_day.isoformat(),
            note.payout_address,
        )
        for name, note in notes
    ]
    header = ("Wallet", "Pool", "State", "Ether after fee", "Deadline", "Payout address")
    print_tables([Table(counted(len(notes), "note"), header, rows)])
    for name, check in checks:
        say(f"{name} {check}.")


@app.command()
def balance(
    folder: options.Folder = None,
    devices: options.Devices = None,
    wallets: options.Wallets = None,
    rpc: options.Rpc = None,
    as_json: options.Json = False,
) -> None:
    """Show each wallet's unclaimed, claimed and refunded ether."""
    from dataclasses import asdict

    from isletguard.ledger.rewards.wallet import payout_balances
    from isletguard.onchain.session import read_session
    from isletguard.onchain.wallets import choose_wallets

    session = read_session(folder, ChainAccess(rpc))
    chosen, history = choose_wallets(session.folder, devices, wallets), session.pools.history()
    held_wei = payout_balances(session.chain, history)
    with working("scan"):
        amounts = {
            name: asdict(wallet.balance(history))
            | {"held_wei": sum(held_wei.get(note.payout_address, 0) for note in wallet.scan(history))}
            for name, wallet in chosen.items()
        }
    if as_json:
        print_json(
            {
                "wallets": {
                    name: {key: str(wei) for key, wei in each.items()} for name, each in amounts.items()
                }
            }
        )
        return
    rows = [(name, *map(ether, each.values())) for name, each in amounts.items()]
    print_tables([Table("Balances, ether", ("Wallet", "Unclaimed", "Claimed", "Refunded", "Held now"), rows)])


@app.command()
def claim(
    folder: options.Folder = None,
    devices: options.Devices = None,
    wallets: options.Wallets = None,
    window_s: options.Window = 10,
    without_anonymity: Annotated[
        bool,
        Option(
            "--without-anonymity",
            help="Claim even if that identifies you, because you claim alone in a pool or send from your "
            "own account.",
        ),
    ] = False,
    reports: Reports = False,
    rpc: options.Rpc = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    confirmations: options.Confirmations = None,
    as_json: options.Json = False,
) -> None:
    """Claim the wallets' notes, and send the claims yourself.

    Without --device or --wallet, it claims for all of the run's devices. Owners
    on separate machines should use `wallet send` instead.
    """
    from isletguard.ledger.relay.window import relay_in_window
    from isletguard.ledger.rewards.claims import plan_own_claims
    from isletguard.onchain.session import locked_session
    from isletguard.onchain.wallets import choose_wallets
    from isletguard.report.refresh import refresh

    with locked_session(folder, ChainAccess(rpc, None, keystore, budget, confirmations)) as session:
        chosen, history = choose_wallets(session.folder, devices, wallets), session.pools.history()
        with working("scan"):
            plan = plan_own_claims(
                chosen,
                history,
                on_node=not session.chain.is_embedded,
                own_key=session.payer is not None,
                reports=reports,
                without_anonymity=without_anonymity,
            )
        for remark in plan.remarks:
            say(remark)
        relayer = session.own_relayer()
        claims, hashes, sent = plan.sign(relayer.address), [], []
        try:
            with StageTimer()("claim", len(claims)) as advance:
                for batch, receipt in relay_in_window(relayer, claims, window_s):
                    hashes.append(receipt.hash)
                    sent.append(batch)
                    for _ in batch.claims:
                        advance()
        finally:
            # What was paid is said even if the rest fails, or the summary cannot be brought up to date.
            claimed, paid_wei = sum(len(each.claims) for each in sent), sum(each.paid_wei for each in sent)
            if as_json:
                counts = {"claimed": claimed, "paid_wei": str(paid_wei), "anonymous": plan.anonymous}
                print_json(counts | {"transactions": hashes})
            else:
                print(f"Claimed {counted(claimed, 'note')}, worth {ether(paid_wei)} ether after fees.")
            refresh(session, plan.whole_pools)


@app.command()
def export(
    out: NewFile,
    address: Annotated[
        str,
        Option(metavar="0x...", help="The payout address, as `wallet scan` lists it.", show_default=False),
    ],
    folder: options.Folder = None,
    devices: options.Devices = None,
    wallets: options.Wallets = None,
    rpc: options.Rpc = None,
    as_json: options.Json = False,
) -> None:
    """Export the key of a paid reward as a standard keystore.

    The keystore's password is asked for, or read from ISLETGUARD_PASSWORD.
    """
    from isletguard.onchain.session import read_session
    from isletguard.onchain.wallets import choose_wallets

    check_new_file(out)
    session = read_session(folder, ChainAccess(rpc))
    history = session.pools.history()
    notes = (
        note
        for each in choose_wallets(session.folder, devices, wallets).values()
        for note in each.scan(history)
    )
    note = next((note for note in notes if note.payout_address.lower() == address.lower()), None)
    if note is None:
        raise InputError("--address is not a payout address of these wallets; `wallet scan` lists them")
    note.export_keystore(out, password(new=True))
    if as_json:
        print_json({"address": note.payout_address, "file": str(out)})
    else:
        print(f"Wrote the key of {note.payout_address} to {out}. Spending payouts together links them.")


@app.command()
def refund(
    folder: options.Folder = None,
    every_pool: Annotated[
        bool, Option("--all", help="Refund every expired pool of the deployment, not only the run's.")
    ] = False,
    rpc: options.Rpc = None,
    deployment: options.DeploymentFolder = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    confirmations: options.Confirmations = None,
    as_json: options.Json = False,
) -> None:
    """As the provider, take back notes that were not claimed in time."""
    from isletguard.ledger.rewards.refunds import refund_expired
    from isletguard.onchain.session import locked_session
    from isletguard.report.refresh import refresh

    with locked_session(folder, ChainAccess(rpc, deployment, keystore, budget, confirmations)) as session:
        provider, run_id = session.provider(), None if every_pool else session.run_id()
        try:
            refunds = refund_expired(session.pools, provider, run_id)
        finally:
            refresh(session)
    hashes = [receipt.hash for receipt in refunds.receipts]
    if as_json:
        print_json({"refunded_wei": str(refunds.refunded_wei), "transactions": hashes})
    else:
        print(f"Refunded {ether(refunds.refunded_wei)} ether from {counted(len(hashes), 'pool')}.")


for command in (sign, send, new, recover, keys):
    app.command()(command)
