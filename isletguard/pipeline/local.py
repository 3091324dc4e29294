"""Runs the devices, the provider, the chain and the relayer together in one process.

Each part skips what is done, so running it again on the same folder finishes a run that was stopped.
"""

from collections.abc import Sequence
from itertools import accumulate

from flwr.app import Context, UserConfig

from isletguard.clients.app import client_app
from isletguard.clients.device import Device
from isletguard.clients.population import PatientData
from isletguard.clients.storage import DeviceFolder
from isletguard.core.progress import in_threads
from isletguard.display.progress import StageTimer
from isletguard.flower.local_grid import LocalGrid
from isletguard.ledger.registry import Registry
from isletguard.ledger.relay.window import relay_in_window
from isletguard.ledger.rewards.notes import Claim
from isletguard.onchain.connection import CheckedNode, RunLedger, open_ledger
from isletguard.pipeline.provider import conclude, provider_of
from isletguard.report.page import write_report
from isletguard.run.devices import device_folders, initialize_devices, open_device
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings
from isletguard.run.summary import Summary
from isletguard.server.app import server_app
from isletguard.server.outcome import FederationResult

# The days of training that stay in memory, in about 2.5 GB. Further devices are opened anew for each message.
_MAX_CACHED_DAYS = 9_500


def run(
    plan: RunPlan,
    folder: RunFolder,
    stage: StageTimer,
    node: CheckedNode | None = None,
    records: Sequence[PatientData] = (),
) -> Summary:
    """Deploy, train, pay and claim, and return the run's summary.

    The chain is the embedded one, unless there is a `node`. `records` are the data of real people, if the
    plan has them.
    """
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
    """Run the provider's ServerApp and the devices' ClientApp on a grid in this process."""
    devices = _LocalDevices(plan.settings, device_folders(plan.settings, folder), ledger.registry)
    grid = LocalGrid(client_app(devices.device_of), devices.node_configs())
    grid.serve(server_app(lambda _: provider_of(plan, folder, ledger, stage)))
    return FederationResult.load(folder.checkpoints)


class _LocalDevices:
    """Opens each node's device when a message comes for it, and keeps as many open as memory allows."""

    def __init__(self, settings: Settings, folders: Sequence[DeviceFolder], registry: Registry) -> None:
        self._settings, self._folders, self._registry = settings, folders, registry
        total_days = accumulate(each.profile().training_days for each in folders)
        self._max_cached = sum(days <= _MAX_CACHED_DAYS for days in total_days)
        self._cached: dict[int, Device] = {}

    def node_configs(self) -> list[UserConfig]:
        return [{"index": index} for index in range(len(self._folders))]

    def device_of(self, context: Context) -> Device:
        index = int(context.node_config["index"])
        if index in self._cached:
            return self._cached[index]
        device = open_device(self._settings, self._folders[index], self._registry)
        if index < self._max_cached:
            self._cached[index] = device
        return device


def _claim(plan: RunPlan, folder: RunFolder, ledger: RunLedger, stage: StageTimer) -> None:
    """Have each wallet find its notes among all of the chain's events, and relay them in one window."""
    history, run_id = ledger.pools.history(), bytes.fromhex(plan.run_id)

    def claims_of(device_folder: DeviceFolder) -> list[Claim]:
        return device_folder.wallet().claims(history, ledger.relayer.address, run_id)

    with stage("scan", plan.settings.clients) as advance:
        claims = [
            each
            for own in in_threads(claims_of, device_folders(plan.settings, folder), advance)
            for each in own
        ]
    with stage("claim", len(claims)) as advance:
        for _ in relay_in_window(ledger.relayer, claims, plan.settings.rewards.claim_window_s):
            advance()
