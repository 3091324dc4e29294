"""Runs an audit: decides which checks can be made, and says what each proves."""

from collections.abc import Iterable

from isletguard.audit import contracts, models
from isletguard.audit.evidence import check_evidence
from isletguard.audit.figures import check_figures
from isletguard.audit.results import AuditResult, Check, Failure, Gap
from isletguard.core.errors import InputError, IsletGuardError, StorageError
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.registry import Registry
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary

_CHAIN = "The chain can be read; one kept in the folder executes again to the same block hashes."
_CODE = "The contracts are byte for byte those of this version, bound to the named provider."
_ROUNDS = "The summary lists exactly the rounds that the chain records for this run."
_MEANINGS = {
    "models": "Each stored model is the one that the provider committed to for its round.",
    "detector": "The exported files are those whose hash the chain records.",
    "signatures": "A second verifier accepts each claim of this run, and each incident report.",
    "funds": "Funded = paid + fees + refunded + unclaimed, and the contract holds the unclaimed.",
    "summary": "The summary's transactions, gas and reward totals are the chain's.",
    "figures": "The summary's counts, rates and shares agree with each other, which does not make them true.",
    "evidence": "Each root commits to the kept updates and counts, and each model is their aggregate.",
}
_UNPROVEN = (
    "Not proven: the quality figures, validation scores and timings, the seed and the other settings of the "
    "data, and the pools' anonymity. These are the provider's word: the summary could state others and pass.",
    "Not checked: report.html, that devices trained on real data, and that the exported files compute the "
    "last models.",
)


def audit_run(folder: RunFolder, rpc: str | None) -> AuditResult:
    """Check a finished run against its chain: the node at `rpc`, or else the chain in its folder."""
    node = None if rpc is None else Chain.connect(rpc)
    try:
        summary = Summary.load(folder)
        deployment = Deployment.load(folder.deployment)
    except IsletGuardError as error:
        return _without_chain(
            [Check("files", "The summary and the deployment can be read.", (Failure(str(error)),))]
        )
    if node is None and not summary.ledger.embedded and not folder.chain.exists():
        raise InputError(
            f"{folder.root} was recorded on chain {deployment.chain_id}; name its node with `rpc=`"
        )
    try:
        chain = node or Chain.embedded(folder.chain, read_only=True)
    except (LedgerError, StorageError) as error:
        return _without_chain([Check("chain", _CHAIN, (Failure(str(error)),))], summary)
    checks = [
        Check("chain", _CHAIN, (Failure(chain.damage),) if chain.damage else ()),
        _check("code", contracts.check_code(chain, deployment), _CODE),
    ]
    if checks[-1].failures:
        return _without_chain(checks, summary)

    run_id = bytes.fromhex(summary.run_id)
    records = {
        (each.record.tier, each.record.round): each for each in Registry(chain, deployment).records(run_id)
    }
    checks += [
        _check("rounds", models.check_rounds(summary, records), _ROUNDS),
        _check("models", models.check_models(folder, summary, records)),
        _check("detector", models.check_detector(folder, summary, records)),
        _check("signatures", contracts.check_signatures(chain, deployment, run_id)),
        _check("funds", contracts.check_funds(chain, deployment, run_id)),
        _check("summary", contracts.check_ledger_summary(chain, deployment, summary, records)),
        _check("figures", check_figures(summary)),
        _check("evidence", check_evidence(folder, summary, records))
        if _has_evidence(folder)
        else Check("evidence", "Roots and aggregates need provider/evidence, which is not here.", made=False),
    ]
    limits = [f"Run {summary.run_id} of provider {deployment.provider}.", _trust_in(chain), *_UNPROVEN]
    limits += [gap.reason for check in checks for gap in check.gaps]
    if later := contracts.later_transactions(chain, deployment, summary):
        limits.append(
            f"The summary is as of block {summary.ledger.block}; {later} transactions of the run came later."
        )
    return AuditResult(tuple(checks), tuple(limits))


def _check(name: str, findings: Iterable[Failure | Gap], meaning: str | None = None) -> Check:
    found: list[Failure | Gap] = []
    try:
        found.extend(findings)
    except (LedgerError, StorageError) as error:
        found.append(Failure(str(error)))
    failures = tuple(each for each in found if isinstance(each, Failure))
    return Check(
        name, meaning or _MEANINGS[name], failures, tuple(each for each in found if isinstance(each, Gap))
    )


def _has_evidence(folder: RunFolder) -> bool:
    try:
        return folder.evidence.is_dir()
    except PermissionError:
        return False


def _without_chain(checks: list[Check], summary: Summary | None = None) -> AuditResult:
    rounds = [_check("rounds", models.check_rounds(summary, {}), _ROUNDS)] if summary else []
    skipped = [Check(name, "It depends on a check that failed.", made=False) for name in _MEANINGS]
    return AuditResult((*checks, *rounds, *skipped))


def _trust_in(chain: Chain) -> str:
    if chain.is_embedded:
        return (
            "A chain kept in the folder proves consistency only: whoever made the folder could write another."
        )
    if chain.is_development:
        return f"{chain.name} is a development chain, and can be rewritten: this proves consistency only."
    return f"{chain.name} is believed about chain {chain.chain_id}. Use a node that you trust."
