"""The main job: wires devices, provider, chain and relayer together and runs them in one process.

Each part skips what is done, so running it again on the same folder finishes a run that was stopped.
"""

from collections.abc import Callable, Sequence
from functools import cache

from isletguard.clients.app import client_app
from isletguard.clients.device import Device
from isletguard.clients.population import PatientData
from isletguard.clients.storage import DeviceFolder
from isletguard.core.progress import in_threads
from isletguard.display.progress import StageTimer
from isletguard.flower.local_grid import LocalGrid
from isletguard.ledger.relay.window import relay_in_window
from isletguard.ledger.rewards.notes import Claim
from isletguard.onchain.connection import CheckedNode, RunLedger, open_ledger
from isletguard.pipeline.provider import conclude, provider_of
from isletguard.report.page import write_report
from isletguard.run.devices import device_folders, initialize_devices, open_device
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.summary import Summary
from isletguard.server.app import server_app
from isletguard.server.outcome import FederationResult

# The days of training that stay in memory, in about 2.5 GB. Further devices are opened anew for each message.
_BASELINE_DAYS = 9_500


def run(
    plan: RunPlan,
    folder: RunFolder,
    stage: StageTimer,
    node: CheckedNode | None = None,
    records: Sequence[PatientData] = (),
) -> Summary:
    """On the embedded chain, unless there is a `node`."""
    if folder.summary.exists():
        write_report(folder)
        return Summary.load(folder)
    folder.prepare()
    with stage("deploy"):
        ledger = open_ledger(folder, node)
    with stage("records" if plan.data == "records" else "simulate", plan.settings.clients + 1) as advance:
        initialize_devices(plan, folder, records, advance)
    outcome = train(plan, folder, ledger, stage)
    if plan.claim:
        _claim(plan, folder, ledger, stage)
    return conclude(plan, folder, outcome, ledger, stage)


def train(plan: RunPlan, folder: RunFolder, ledger: RunLedger, stage: StageTimer) -> FederationResult:
    folders, days = device_folders(plan.settings, folder), 0.0
    patient_data = {
        home for home in folders if (days := days + home.profile().training_days) <= _BASELINE_DAYS
    }

    def opened(home: DeviceFolder) -> Device:
        return open_device(plan.settings, home, ledger.registry)

    kept: Callable[[DeviceFolder], Device] = cache(opened)

    def device(home: DeviceFolder) -> Device:
        return kept(home) if home in patient_data else opened(home)

    provider = provider_of(plan, folder, ledger, stage)
    outcomes: list[FederationResult] = []
    devices = client_app(lambda context: device(folders[int(context.node_config["place"])]))
    grid = LocalGrid(devices, [{"place": index} for index in range(len(folders))])
    grid.serve(server_app(lambda _: provider, outcomes.append))
    return outcomes[0]


def _claim(plan: RunPlan, folder: RunFolder, ledger: RunLedger, stage: StageTimer) -> None:
    """Each wallet finds its notes among all of the chain's events. The claims then go out in one window."""
    history, run_id = ledger.pools.history(), bytes.fromhex(plan.run_id)

    def claims_of(home: DeviceFolder) -> list[Claim]:
        return home.wallet().claims(history, ledger.relayer.address, run_id)

    with stage("scan", plan.settings.clients) as advance:
        claims = [
            each
            for own in in_threads(claims_of, device_folders(plan.settings, folder), advance)
            for each in own
        ]
    with stage("claim", len(claims)) as advance:
        for _ in relay_in_window(ledger.relayer, claims, plan.settings.rewards.claim_window_s):
            advance()
