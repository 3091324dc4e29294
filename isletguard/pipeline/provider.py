"""Assembles the provider's part of a run, whether its devices are in this process or on other machines."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from isletguard.clients.private.reference import draft_tiers
from isletguard.clients.storage import DeviceFolder
from isletguard.core.errors import InputError
from isletguard.display.progress import StageTimer
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.ledger.rewards.pay_book import PayVerdict
from isletguard.onchain.connection import RunLedger
from isletguard.pipeline.example import write_example
from isletguard.pipeline.summarise import summarise
from isletguard.report.page import write_report
from isletguard.run.devices import device_weights
from isletguard.run.folder import RunFolder
from isletguard.run.pay import open_rounds, pay_terms, validation_sha256
from isletguard.run.plan import RunPlan
from isletguard.run.privacy import noise_of
from isletguard.run.private import equal_examples
from isletguard.run.summary import Summary
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.evidence import EvidenceFolder
from isletguard.server.exchange import Exchange
from isletguard.server.federation import Provider
from isletguard.server.outcome import FederationResult
from isletguard.server.payroll import Payroll
from isletguard.server.private.helper_api import HelperApi
from isletguard.server.private.protocol import PrivateProtocol
from isletguard.server.protocol import RoundProtocol
from isletguard.server.publisher import Publisher
from isletguard.server.roster import Roster
from isletguard.server.rounds import ClearTextProtocol
from isletguard.server.validation import ValidationSet


def provider_of(
    plan: RunPlan, folder: RunFolder, ledger: RunLedger, stage: StageTimer, helper: HelperApi | None = None
) -> Provider:
    """Build the provider from a run's plan. A private run needs its helper."""
    settings, run_id = plan.settings, bytes.fromhex(plan.run_id)
    if plan.data == "records" and not settings.allows_publication:
        folder.withhold_models()
    store, weights = ContentStore(folder.store), device_weights(settings)
    publisher = Publisher(run_id, ledger.provider, ledger.registry, store, folder.detector)
    return Provider(
        design=settings.detector,
        rounds=settings.rounds,
        policy=settings.policy,
        protocol=_protocol(plan, folder, publisher, helper),
        payroll=_payroll(plan, folder, ledger),
        publisher=publisher,
        checkpoints=Checkpoints(folder.checkpoints),
        stage=stage,
        weigh=(lambda enrolled: {each.name: weights[each.name] for each in enrolled})
        if settings.weights
        else None,
    )


def _protocol(
    plan: RunPlan, folder: RunFolder, publisher: Publisher, helper: HelperApi | None
) -> Callable[[Exchange, Roster], RoundProtocol]:
    settings, design = plan.settings, plan.settings.detector
    if not settings.private:
        return partial(
            ClearTextProtocol,
            design=design,
            rounds=settings.rounds,
            seed=settings.seed,
            policy=settings.policy,
            publisher=publisher,
            evidence=EvidenceFolder(folder.evidence),
            validation_set=ValidationSet(
                design, DeviceFolder(folder.reference).dataset(design, settings.seed)
            ),
            equal_examples=equal_examples(plan),
        )
    if helper is None:
        raise InputError("private training needs a helper, which another party runs")
    noise = noise_of(settings)
    given = design, settings.seed, settings.rounds, equal_examples(plan)
    return partial(
        PrivateProtocol,
        design=design,
        seed=settings.seed,
        draft_tiers=partial(draft_tiers, *given, screening=settings.screening, noise=noise),
        noise=noise,
        helper=helper,
        publisher=publisher,
        checkpoints=Checkpoints(folder.checkpoints),
        shares=folder.shares,
    )


def _payroll(plan: RunPlan, folder: RunFolder, ledger: RunLedger) -> Payroll:
    settings, data_sha256 = plan.settings, validation_sha256(folder)
    return Payroll(
        run_id=bytes.fromhex(plan.run_id),
        rule=settings.reward,
        terms=pay_terms(settings, ledger.pools.version),
        validation_sha256=data_sha256,
        open_rounds=None if settings.private else partial(open_rounds, settings, folder, data_sha256),
        evidence=Checkpoints(folder.evidence),
        provider=ledger.provider,
        registry=ledger.registry,
        pools=ledger.pools,
    )


def conclude(
    plan: RunPlan,
    folder: RunFolder,
    outcome: FederationResult,
    ledger: RunLedger,
    stage: StageTimer,
    verdicts: Iterable[PayVerdict] = (),
) -> Summary:
    """Write a finished federation's example trace, summary and report, and return the summary.

    `verdicts` are those of the wallets in this process on their pay.
    """
    with stage("example"):
        write_example(plan.settings, folder)
    ledger.provider.settle()
    summary = summarise(plan, folder, outcome, ledger, stage.seconds)
    summary = summary.model_copy(update={"wallets": dict(Counter(verdicts))})
    summary.save(folder)
    write_report(folder)
    return summary
