"""The main job: wires devices, provider, chain and relayer together and runs them in one process.

Each part skips what is done, so running it again on the same folder finishes a run that was stopped.
"""

from collections.abc import Callable, Sequence
from functools import cache

from isletguard.clients.app import client_app
from isletguard.clients.device import Device
from isletguard.clients.population import Resident
from isletguard.clients.storage import Home
from isletguard.core.progress import in_threads
from isletguard.display.progress import Stages
from isletguard.flower.local_grid import LocalGrid
from isletguard.ledger.relay.window import relay_in_window
from isletguard.ledger.rewards.notes import Claim
from isletguard.onchain.connection import Connection, Node, connect
from isletguard.pipeline.provider import conclude, provider_of
from isletguard.report.page import write_report
from isletguard.run.devices import furnish, open_device
from isletguard.run.folder import RunFolder
from isletguard.run.homes import homes_of
from isletguard.run.plan import Plan
from isletguard.run.summary import Summary
from isletguard.server.app import server_app
from isletguard.server.outcome import Outcome

# The days of training that stay in memory, in about 2.5 GB. Further devices are opened anew for each message.
_RESIDENT_DAYS = 9_500


def run(
    plan: Plan, folder: RunFolder, stage: Stages, node: Node | None = None, records: Sequence[Resident] = ()
) -> Summary:
    """On the embedded chain, unless there is a `node`."""
    if folder.summary.exists():
        write_report(folder)
        return Summary.load(folder)
    folder.prepare()
    with stage("deploy"):
        ledger = connect(folder, node)
    with stage("records" if plan.data == "records" else "simulate", plan.settings.clients + 1) as advance:
        furnish(plan, folder, records, advance)
    outcome = federate(plan, folder, ledger, stage)
    if plan.claim:
        _claim(plan, folder, ledger, stage)
    return conclude(plan, folder, outcome, ledger, stage)


def federate(plan: Plan, folder: RunFolder, ledger: Connection, stage: Stages) -> Outcome:
    homes, days = homes_of(plan.settings, folder), 0.0
    resident = {home for home in homes if (days := days + home.profile().training_days) <= _RESIDENT_DAYS}

    def opened(home: Home) -> Device:
        return open_device(plan.settings, home, ledger.registry)

    kept: Callable[[Home], Device] = cache(opened)

    def device(home: Home) -> Device:
        return kept(home) if home in resident else opened(home)

    provider = provider_of(plan, folder, ledger, stage)
    outcomes: list[Outcome] = []
    devices = client_app(lambda context: device(homes[int(context.node_config["place"])]))
    grid = LocalGrid(devices, [{"place": place} for place in range(len(homes))])
    grid.serve(server_app(lambda _: provider, outcomes.append))
    return outcomes[0]


def _claim(plan: Plan, folder: RunFolder, ledger: Connection, stage: Stages) -> None:
    """Each wallet finds its notes among all of the chain's events. The claims then go out in one window."""
    history, run_id = ledger.pools.history(), bytes.fromhex(plan.run_id)

    def claims_of(home: Home) -> list[Claim]:
        return home.wallet().claims(history, ledger.relayer.address, run_id)

    with stage("scan", plan.settings.clients) as advance:
        claims = [
            each for own in in_threads(claims_of, homes_of(plan.settings, folder), advance) for each in own
        ]
    with stage("claim", len(claims)) as advance:
        for _ in relay_in_window(ledger.relayer, claims, plan.settings.rewards.claim_window_s):
            advance()
