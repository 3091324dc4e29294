"""The main job: wires devices, provider, chain and relayer together and runs them in one process."""

from collections.abc import Sequence
from functools import cache

from clients.app import client_app
from clients.device import Device
from clients.home import Home
from clients.population import Resident
from isletguard.connection import Connection, Node, connect
from isletguard.devices import furnish_devices, open_device
from isletguard.example import write_example
from isletguard.folder import RunFolder
from isletguard.grid import LocalGrid
from isletguard.progress import Stages
from isletguard.report.page import write_report
from isletguard.settings import Settings
from isletguard.summarise import summarise
from isletguard.summary import Summary
from ledger.registry import new_run_id
from ledger.store import ContentStore
from ledger.window import relay_in_window
from server.app import server_app
from server.evidence import EvidenceFolder
from server.federation import Provider
from server.outcome import Outcome
from server.publisher import Publisher


def run(
    settings: Settings,
    folder: RunFolder,
    stage: Stages,
    node: Node | None = None,
    *,
    claim: bool = True,
    records: Sequence[Resident] = (),
) -> Summary:
    """On the embedded chain, unless there is a `node`; on simulated patients, unless there are `records`."""
    run_id = new_run_id()
    with stage("deploy"):
        ledger = connect(folder, node)
    with stage("records" if records else "simulate", settings.clients) as advance:
        homes = furnish_devices(settings, folder.devices, advance, records)
    outcome = _federate(settings, folder, run_id, ledger, homes, stage)
    if claim:
        _claim(settings, run_id, ledger, homes, stage)
    with stage("example"):
        write_example(settings, folder)
    summary = summarise(
        settings, folder, run_id, outcome, ledger, stage.seconds, claimed=claim, recorded=bool(records)
    )
    summary.save(folder)
    write_report(folder)
    return summary


def provider_of(
    settings: Settings, folder: RunFolder, run_id: bytes, ledger: Connection, stage: Stages
) -> Provider:
    return Provider(
        design=settings.detector,
        rounds=settings.rounds,
        seed=settings.seed,
        terms=settings.rewards.terms(),
        publisher=Publisher(
            run_id, ledger.provider, ledger.registry, ContentStore(folder.store), folder.detector
        ),
        evidence=EvidenceFolder(folder.evidence),
        pools=ledger.pools,
        stage=stage,
    )


def _federate(
    settings: Settings,
    folder: RunFolder,
    run_id: bytes,
    ledger: Connection,
    homes: Sequence[Home],
    stage: Stages,
) -> Outcome:
    @cache
    def device(name: str) -> Device:
        return open_device(settings, Home(folder.devices / name), ledger.registry)

    provider = provider_of(settings, folder, run_id, ledger, stage)
    outcomes: list[Outcome] = []
    devices = client_app(lambda context: device(context.node_config["device"]))
    grid = LocalGrid(devices, [{"device": home.folder.name} for home in homes])
    grid.serve(server_app(lambda _: provider, outcomes.append))
    return outcomes[0]


def _claim(
    settings: Settings, run_id: bytes, ledger: Connection, homes: Sequence[Home], stage: Stages
) -> None:
    """Each wallet finds its notes among all of the chain's events. The claims then go out in one window."""
    history = ledger.pools.history()
    claims = [
        claim for home in homes for claim in home.wallet().claims(history, ledger.relayer.address, run_id)
    ]
    with stage("claim", len(claims)) as advance:
        for _ in relay_in_window(ledger.relayer, claims, settings.rewards.claim_window_s):
            advance()
