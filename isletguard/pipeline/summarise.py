"""Gathers a finished run's results into its summary."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from isletguard.core.signals import STEPS_PER_DAY
from isletguard.fl.detectors.manifest import Detector, file_name
from isletguard.fl.metrics import Mean, Scores
from isletguard.fl.network import Tier
from isletguard.onchain.connection import RunLedger
from isletguard.onchain.ledger_summary import read_ledger_summary
from isletguard.run import summary
from isletguard.run.devices import byzantine_names, device_folders
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.server.outcome import FederationResult, Publication, RoundResult

_OUR_MODELS = ("exported", "float")


def summarise(
    plan: RunPlan,
    folder: RunFolder,
    outcome: FederationResult,
    ledger: RunLedger,
    seconds: Mapping[str, float],
) -> summary.Summary:
    """Build the summary from the federation's result and from what the chain records of the run."""

    def model(tier: Tier, round_: int, publication: Publication) -> dict[str, Any]:
        return {
            "tier": tier,
            "round": round_,
            "model_file": folder.relative(folder.store / publication.cid) if publication.cid else None,
            "model_sha256": publication.sha256.hex(),
            "model_cid": publication.cid or None,
            "tx": recorded_in[tier, round_],
        }

    settings, run_id = plan.settings, bytes.fromhex(plan.run_id)
    detector, byzantine = Detector.load(folder.detector), byzantine_names(settings)
    honest = {name for each in outcome.rounds for name in (*each.accepted, *each.refused)} - byzantine
    ledger_summary = read_ledger_summary(
        ledger.session.chain, ledger.session.deployment, run_id, ledger.deployed_by_run
    )
    # After a reorganisation, a record may be in another transaction than the one that first held it.
    records = ledger.registry.records(run_id)
    recorded_in = {(each.record.tier, each.record.round): each.transaction for each in records}
    return summary.Summary(
        run_id=run_id.hex(),
        config=settings,
        data=plan.data,
        people=_fewest_people(plan, outcome),
        helper=ledger.registry.helper_of(run_id),
        differential_privacy=settings.privacy_budget,
        seconds=dict(seconds),
        initial_models=tuple(
            summary.ModelSummary(**model(tier, 0, first)) for tier, first in outcome.initial_models.items()
        ),
        rounds=tuple(
            summary.RoundSummary(
                **model(each.tier, each.round, each.model),
                accepted=len(each.accepted),
                refused=len(each.refused),
                absent=settings.clients - len(each.accepted) - len(each.refused) - each.unasked,
                unasked=each.unasked,
                **_validation(each),
            )
            for each in outcome.rounds
        ),
        detector=summary.ExportedDetector(
            folder=folder.relative(folder.detector),
            sha256=outcome.detector.sha256.hex(),
            cid=outcome.detector.cid,
            tx=recorded_in["detector", 0],
            threshold=detector.manifest.threshold,
            bytes={tier: len(detector.files[file_name(tier)]) for tier in Tier},
        ),
        estimator=None if settings.epsilon else _estimator(outcome.scores),
        classifier=None if settings.epsilon else _classifier(outcome.scores),
        episodes=_episodes(outcome.scores),
        conduct={"honest": _participation(outcome, honest), "hostile": _participation(outcome, byzantine)},
        devices=_devices(plan, folder, outcome),
        ledger=ledger_summary.ledger,
        transactions=ledger_summary.transactions,
        gas_per_update=ledger_summary.gas_per_update(sum(len(each.accepted) for each in outcome.rounds)),
        rewards=ledger_summary.rewards(outcome.anonymity, [plan.claim] * len(outcome.anonymity)),
    )


def _validation(done: RoundResult) -> dict[str, Any]:
    """Return a round's validation scores. Private training has none where they would isolate a device."""
    loss = done.validation.loss
    confusion = done.validation.confusion if loss.count and done.tier is Tier.CLASSIFIER else None
    return {
        "validation_loss": loss.value if loss.count else None,
        "validation_f1": confusion and confusion.f1,
        "validation_confusion": confusion,
    }


def _fewest_people(plan: RunPlan, outcome: FederationResult) -> int:
    """Return a lower bound on the number of real people behind each of the run's figures."""
    if plan.data != "records":
        return 0
    devices = plan.settings.clients
    # Only the quorum is sure to have scored a model, unless no device could fail to answer.
    all_answered = all(len(each.accepted) + len(each.refused) == devices for each in outcome.rounds)
    policy = plan.settings.policy
    scoring = policy.test_devices if all_answered and plan.command == "run" else policy.quorum
    return sum(sorted(outcome.patients.values())[:scoring]) or scoring


def _participation(outcome: FederationResult, names: Collection[str]) -> summary.Participation:
    """Total the accepted updates, refusals and notes of the named devices."""
    reasons = (reason for each in outcome.rounds for name, reason in each.refused.items() if name in names)
    return summary.Participation(
        devices=len(names),
        accepted=sum(name in each.accepted for each in outcome.rounds for name in names),
        refused=Counter(map(str, reasons)),
        notes=sum(outcome.notes.get(name, 0) for name in names),
    )


def _devices(
    plan: RunPlan, folder: RunFolder, outcome: FederationResult
) -> tuple[summary.DeviceSummary, ...]:
    """Describe each simulated device's data, updates and notes. Real people get no row."""
    if plan.data != "simulation":
        return ()
    hostile, rows = byzantine_names(plan.settings), []
    for device in device_folders(plan.settings, folder):
        # A device of `federate` may have moved to another host.
        name, profile = device.folder.name, device.profile() if device.is_initialized else None
        own = _participation(outcome, {name})
        rows.append(
            summary.DeviceSummary(
                name=name,
                hostile=name in hostile,
                patient=profile.patient if profile else None,
                training_days=round(profile.training_days, 1) if profile else None,
                samples=sum(each.accepted.get(name, 0) for each in outcome.rounds),
                accepted=own.accepted,
                refused=own.refused,
                notes=own.notes,
            )
        )
    return tuple(rows)


def _horizon(squared_errors: Mapping[str, Mean]) -> summary.Horizon:
    """Turn the squared errors of one forecast horizon into RMSEs, ours apart from the baselines'."""
    rmse = {name: mean.root for name, mean in squared_errors.items()}
    baselines = {name: value for name, value in rmse.items() if name not in _OUR_MODELS}
    return summary.Horizon(rmse_mg_dl=rmse["exported"], float_rmse_mg_dl=rmse["float"], baselines=baselines)


def _estimator(scores: Scores) -> summary.EstimatorSummary:
    later = _horizon(scores.squared_errors_30_min) if scores.squared_errors_30_min else None
    return summary.EstimatorSummary(**dict(_horizon(scores.squared_errors)), at_30_min=later)


def _episodes(scores: Scores) -> summary.Episodes | None:
    """Summarise the alerts by attack episode, or return None for a design that has no episodes."""
    alerts = {
        name: summary.Alerts(
            episode_recall=caught.value, false_alerts_per_day=scores.false_alerts[name].value * STEPS_PER_DAY
        )
        for name, caught in scores.episodes_caught.items()
    }
    if not alerts:
        return None
    return summary.Episodes(
        **dict(alerts["exported"]),
        count=scores.episodes_caught["exported"].count,
        days=scores.false_alerts["exported"].count / STEPS_PER_DAY,
        baselines={name: each for name, each in alerts.items() if name not in _OUR_MODELS},
    )


def _classifier(scores: Scores) -> summary.ClassifierSummary:
    quality = {name: summary.Quality.of(confusion) for name, confusion in scores.confusions.items()}
    return summary.ClassifierSummary.of(
        scores.confusions["exported"],
        recall_by_attack={name: confusion.recall for name, confusion in scores.by_attack.items()},
        before_export=quality["float"],
        baselines={name: value for name, value in quality.items() if name not in _OUR_MODELS},
    )
