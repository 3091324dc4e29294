"""Runs the devices, the provider, the chain and the relayer together in one process.

Each part skips what is done, so running it again on the same folder finishes a run that was stopped.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from flwr.app import Context, UserConfig
from flwr.clientapp.typing import Mod

from isletguard.clients.app import client_app
from isletguard.clients.device import Device
from isletguard.clients.population import PatientData
from isletguard.clients.private.member import Member
from isletguard.clients.storage import DeviceFolder
from isletguard.core.progress import in_threads
from isletguard.display.progress import StageTimer
from isletguard.flower.local_grid import LocalGrid
from isletguard.ledger.registry import Registry
from isletguard.ledger.relay.window import relay_in_window
from isletguard.ledger.rewards.pay_book import PayBook, PayVerdict
from isletguard.ledger.rewards.wallet import Note
from isletguard.onchain.connection import CheckedNode, RunLedger, open_ledger
from isletguard.pipeline.provider import conclude, provider_of
from isletguard.report.refresh import refresh, rewrite
from isletguard.run.devices import device_folders, initialize_devices, open_device
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.private import local_helper
from isletguard.run.settings import Settings
from isletguard.run.summary import Summary
from isletguard.server.app import server_app
from isletguard.server.outcome import FederationResult
from isletguard.server.private.helper_api import HelperApi

# The days of training that stay in memory, in about 2.5 GB. Further devices are opened anew for each message.
_MAX_CACHED_DAYS = 9_500
_DEMONSTRATION = (
    "Private training in one process only demonstrates the protocol: this machine holds every device's data "
    "and both aggregators' shares. Use `federate` to keep the parties apart."
)
_log = logging.getLogger(__name__)


def run(
    plan: RunPlan,
    folder: RunFolder,
    stage: StageTimer,
    node: CheckedNode | None = None,
    records: Sequence[Sequence[PatientData]] = (),
) -> Summary:
    """Deploy, train, pay and claim, and return the run's summary.

    The chain is the embedded one, unless there is a `node`. `records` are each device's real patients, if the
    plan has them.
    """
    if folder.summary.exists():
        rewrite(folder)
        return Summary.load(folder)
    folder.prepare()
    if plan.settings.private:
        _log.warning(_DEMONSTRATION)
    with stage("deploy"):
        ledger = open_ledger(folder, node)
    with stage("records" if plan.data == "records" else "simulate", plan.settings.clients + 1) as advance:
        initialize_devices(plan, folder, records, advance)
    outcome = train(plan, folder, ledger, stage)
    notes, verdicts = _scan(plan, _took_part(plan, folder, outcome), ledger, stage)
    whole_pools = _claim(plan, notes, ledger, stage) if plan.claim else ()
    # That the plan was to claim does not show that the claims went out together: some may have gone before.
    conclude(plan.model_copy(update={"claim": False}), folder, outcome, ledger, stage, verdicts)
    if ledger.pools.version == 1:
        refresh(ledger.session, whole_pools)
    return Summary.load(folder)


def train(
    plan: RunPlan,
    folder: RunFolder,
    ledger: RunLedger,
    stage: StageTimer,
    mods: Sequence[Mod] = (),
    helper: HelperApi | None = None,
) -> FederationResult:
    """Run the provider's ServerApp and the devices' ClientApp on a grid in this process.

    Flower's `mods` see all that passes between the provider and a device. A `helper` that wraps
    `local_helper` sees all that passes between the aggregators.
    """
    if plan.settings.private and helper is None:
        helper = local_helper(plan, folder, ledger.session.deployment)
    devices = _LocalDevices(plan.settings, device_folders(plan.settings, folder), ledger.registry)
    grid = LocalGrid(client_app(devices.device_of, mods), devices.node_configs())
    grid.serve(server_app(lambda _: provider_of(plan, folder, ledger, stage, helper)))
    return FederationResult.load(folder.checkpoints)


class _LocalDevices:
    """Opens each node's device when a message comes for it, and keeps as many open as memory allows."""

    def __init__(self, settings: Settings, folders: Sequence[DeviceFolder], registry: Registry) -> None:
        self._settings, self._folders, self._registry = settings, folders, registry
        # A site keeps its examples on disk.
        total_days = accumulate(0 if each.is_site else each.profile().training_days for each in folders)
        self._max_cached = sum(days <= _MAX_CACHED_DAYS for days in total_days)
        self._cached: dict[int, Device | Member] = {}

    def node_configs(self) -> list[UserConfig]:
        return [{"index": index} for index in range(len(self._folders))]

    def device_of(self, context: Context) -> Device | Member:
        index = int(context.node_config["index"])
        if index in self._cached:
            return self._cached[index]
        device = open_device(self._settings, self._folders[index], self._registry)
        if index < self._max_cached:
            self._cached[index] = device
        return device


def _took_part(plan: RunPlan, folder: RunFolder, outcome: FederationResult) -> list[DeviceFolder]:
    """Return the folders of the devices that sent an update or were paid."""
    names = {name for each in outcome.rounds for name in (*each.accepted, *each.refused)}
    names |= {name for name, notes in outcome.notes.items() if notes}
    return [each for each in device_folders(plan.settings, folder) if each.folder.name in names]


def _scan(
    plan: RunPlan, folders: Sequence[DeviceFolder], ledger: RunLedger, stage: StageTimer
) -> tuple[list[Note], list[PayVerdict]]:
    """Have each wallet find its notes among all of the chain's events, and compare them with what is due.

    It returns the notes that are unclaimed, and each wallet's verdict.
    """
    ledger.provider.settle()
    history, run_id = ledger.pools.history(), bytes.fromhex(plan.run_id)
    verdicts = []
    with stage("scan", len(folders)) as advance:
        found = list(in_threads(lambda each: each.wallet().scan(history, run_id), folders, advance))
    for device_folder, own in zip(folders, found, strict=True):
        for check in PayBook(device_folder.folder / "wallet.json").check(own, history, run_id):
            verdicts.append(check.verdict)
            if check.verdict != "right":
                _log.warning("%s %s", device_folder.folder.name, check)
    return [note for own in found for note in own if note.state == "unclaimed"], verdicts


def _claim(plan: RunPlan, notes: Sequence[Note], ledger: RunLedger, stage: StageTimer) -> list[bytes]:
    """Relay the notes' claims in one window, and return the ids of the pools that were claimed whole."""
    counts = Counter(note.pool.name.id for note in notes)
    with stage("claim", len(notes)) as advance:
        relayer = ledger.relayer
        claims = [note.claim(relayer.address) for note in notes]
        for batch, _receipt in relay_in_window(relayer, claims, plan.settings.rewards.claim_window_s):
            for _ in batch.claims:
                advance()
    return [pool_id for pool_id, count in counts.items() if count == plan.settings.rewards.pool_size]
