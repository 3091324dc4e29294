"""Runs an audit: decides which checks can be made, and says what each proves."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from isletguard.audit import contracts, models
from isletguard.audit.evidence import check_evidence
from isletguard.audit.exported import ChainEvidence, check_authorship
from isletguard.audit.figures import check_figures
from isletguard.audit.pay import PayAudit
from isletguard.audit.private import PrivateAudit
from isletguard.audit.results import AuditResult, Check, Failure, Gap, NotMadeError
from isletguard.core.errors import InputError, IsletGuardError, StorageError, UnnamedPluginError
from isletguard.core.plugins import supply_plugins
from isletguard.display.table import counted
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.chain.transcript import Transcript
from isletguard.ledger.errors import LedgerError, NodeError
from isletguard.ledger.registry import MinedRecord, Registry
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary

_CHAIN = "The chain can be read. If it is stored in the run's folder, replaying it gives the same blocks."
_CODE = "The contracts and their init code are byte for byte ours, bound to the named provider."
_ROUNDS = "The summary lists exactly the rounds that the chain records for this run."
_AUTHORSHIP = "The provider's key signed each record, for this contract and chain."
_HELPER = "The helper that the summary names signed each record too, and the chain demands that."
_DECISIONS = "Each round's record matches the provider's stored shares, and the members that were counted."
_SUMS = "Both aggregators' sums have the fingerprint of the members' updates, and give each recorded model."
_NOISY_SUMS = "Both aggregators' sums give each recorded model. With noise, nothing ties them to the updates."
_HASHES_ONLY = "The summary's hashes are those that the chain records. The files themselves are not here."
_MEANINGS = {
    "models": "Each stored model is the one that the provider committed to for its round.",
    "detector": "The exported files are those whose hash the chain records.",
    "signatures": "A second verifier accepts each claim of this run, and each incident report.",
    "funds": "Funded = paid + fees + refunded + unclaimed, and the contract holds the unclaimed.",
    "summary": "The summary's transactions, gas and reward totals are the chain's.",
    "figures": "The summary's counts, rates and shares agree with each other, which does not make them true.",
    "evidence": "Each round's record matches the stored updates and counts, and so does its model.",
    "terms": "The reward rule was committed before the first model, and the allocation before the funding.",
    "pay": "The allocation is the rule's for the kept updates, and each note is for the device it is due to.",
}
_UNPROVEN = (
    "Not proven: the quality figures, validation scores and timings, the seed and the other settings of the "
    "data, and the pools' anonymity. These are the provider's word: the summary could state others and pass.",
    "Not checked: report.html, that devices trained on real data, and that the exported files compute the "
    "last models.",
)
_OFFLINE = (
    "The evidence proves that the provider signed these records, and that the claims' ring signatures are "
    "valid. That they were mined, that none is left out, and the code, gas and balances are the word of "
    "whoever exported it"
)
_ON_THE_EXPORTERS_WORD = ("chain", "code", "rounds", "helper", "funds", "summary", "terms")


def audit_run(
    folder: RunFolder,
    rpc: str | None,
    *,
    evidence: Path | None = None,
    export: Path | None = None,
    parts: Mapping[str, object] | None = None,
    helper: Path | None = None,
) -> AuditResult:
    """Check a finished run against the node at `rpc`, a file of `evidence`, or else the chain in its folder.

    With `export`, an audit that the node let finish writes its evidence to that new file. `parts` are
    those of the run's plug-ins that the user names, by argument. `helper` is the folder of a private run's
    helper.
    """
    if evidence and (rpc is not None or export):
        raise InputError("`evidence=` takes the place of a node; drop `rpc=` and `export=`")
    stored = ChainEvidence.load(evidence) if evidence else None
    node = None if rpc is None else Chain.connect(rpc)
    try:
        summary = Summary.load(folder)
        deployment = Deployment.load(folder.deployment)
    except IsletGuardError as error:
        return _without_chain(
            [Check("files", "The summary and the deployment can be read.", (Failure(str(error)),))]
        )
    summary = summary.model_copy(update={"config": supply_plugins(summary.config, parts or {})})
    if not (node or stored or summary.ledger.embedded or folder.chain.exists()):
        raise InputError(
            f"{folder.root} was recorded on chain {deployment.chain_id}; name its node with `rpc=`, or "
            "what was exported from it with `evidence=`"
        )
    try:
        chain = stored.chain() if stored else node or Chain.embedded(folder.chain, read_only=True)
    except (LedgerError, StorageError) as error:
        return _without_chain([Check("chain", _CHAIN, (Failure(str(error)),))], summary)
    transcript = Transcript()
    if export:
        chain.listen(transcript.add)
    result = _audit(
        folder, summary, deployment, chain, stored, helper, with_authorship=bool(stored or export)
    )
    if (
        export
        and all(
            check.made for check in result.checks if check.name not in ("evidence", "sums", "terms", "pay")
        )
        and result.verdict != "incomplete"
    ):
        exported = ChainEvidence(development=chain.is_development, answers=transcript.answers)
        exported.write(export, public=True, replace=False, error=InputError)
    return _as_offline(result) if stored else result


def _as_offline(result: AuditResult) -> AuditResult:
    """Mark the result, and each passed check that a false file of evidence could pass too."""
    checks = (
        replace(check, meaning=f"By the exporter's word: {check.meaning}")
        if check.name in _ON_THE_EXPORTERS_WORD and check.result == "passed"
        else check
        for check in result.checks
    )
    return replace(result, checks=tuple(checks), offline=True)


def _audit(
    folder: RunFolder,
    summary: Summary,
    deployment: Deployment,
    chain: Chain,
    stored: ChainEvidence | None,
    helper: Path | None,
    *,
    with_authorship: bool,
) -> AuditResult:
    checks = [_check("chain", _check_chain(chain, deployment, summary), _CHAIN)]
    if checks[-1].interrupted:
        return _interrupted(checks, summary)
    checks.append(_check("code", contracts.check_code(chain, deployment), _CODE))
    if checks[-1].failures:
        return _without_chain(checks, summary)

    run_id, records = bytes.fromhex(summary.run_id), dict[tuple[str, int], MinedRecord]()

    def read_and_check_rounds() -> Iterator[Failure]:
        for each in Registry(chain, deployment).records(run_id):
            records[each.record.tier, each.record.round] = each
        yield from models.check_rounds(summary, records)

    checks.append(_check("rounds", read_and_check_rounds(), _ROUNDS))
    if checks[-1].interrupted:
        return _interrupted(checks, summary)
    if with_authorship:
        checks.append(_check("authorship", check_authorship(chain, deployment, records), _AUTHORSHIP))
    pay = PayAudit(folder, summary, chain, deployment, records)
    hashes_only = _HASHES_ONLY if models.are_withheld(folder, summary) else None
    checks += [
        _check("models", models.check_models(folder, summary, records), hashes_only),
        _check("detector", models.check_detector(folder, summary, records), hashes_only),
        _check("signatures", contracts.check_signatures(chain, deployment, run_id)),
        _check("funds", contracts.check_funds(chain, deployment, run_id)),
        _check(
            "summary",
            contracts.check_ledger_summary(chain, deployment, summary, records, offline=bool(stored)),
        ),
        _check("figures", check_figures(summary)),
        *_check_training(folder, summary, chain, deployment, records, helper),
        _check("terms", pay.check_terms()),
        _check("pay", pay.check_pay())
        if _has_evidence(folder)
        else Check("pay", "The allocation and the notes' owners need provider/evidence.", made=False),
    ]
    limits = [
        f"Run {summary.run_id} of provider {deployment.provider}.",
        _trust_in(chain, stored),
        *_UNPROVEN,
    ]
    limits += [gap.reason for check in checks for gap in check.gaps]
    try:
        if later := contracts.later_transactions(chain, deployment, summary):
            came = f"{counted(later, 'transaction')} of the run came later"
            limits.append(f"The summary is as of block {summary.ledger.block}; {came}.")
    except LedgerError as error:
        limits.append(
            f"The summary is as of block {summary.ledger.block}; what came later is unknown. {error}"
        )
    return AuditResult(tuple(checks), tuple(limits))


def _check_training(
    folder: RunFolder,
    summary: Summary,
    chain: Chain,
    deployment: Deployment,
    records: models.RecordIndex,
    helper: Path | None,
) -> Iterator[Check]:
    """Check how each model came about, as far as the evidence at hand allows."""
    if summary.config.private or summary.helper:
        stated = (summary.helper or "the summary's helper") if summary.config.private else None
        yield _check("helper", contracts.check_countersignatures(chain, deployment, records, stated), _HELPER)
    if not _has_evidence(folder):
        yield Check("evidence", "Roots and aggregates need provider/evidence, which is not here.", made=False)
        if summary.config.private:
            yield Check("sums", "The sums need provider/evidence and the helper's folder.", made=False)
    elif summary.config.private:
        private = PrivateAudit(folder, summary, records, helper)
        yield _check("evidence", private.check_decisions(), _DECISIONS)
        yield _check("sums", private.check_sums(), _NOISY_SUMS if summary.differential_privacy else _SUMS)
    else:
        yield _check("evidence", check_evidence(folder, summary, records))


def _check_chain(chain: Chain, deployment: Deployment, summary: Summary) -> Iterator[Failure]:
    if chain.damage:
        yield Failure(chain.damage)
    # A node that is still syncing lacks the run's records, which says nothing against the run.
    head = chain.block_number()
    if not chain.is_development and chain.chain_id == deployment.chain_id and head < summary.ledger.block:
        raise NodeError(f"{chain.name} is at block {head}, and the summary is as of {summary.ledger.block}.")


def _check(name: str, findings: Iterable[Failure | Gap], meaning: str | None = None) -> Check:
    found: list[Failure | Gap] = []
    meaning, made, interrupted = meaning or _MEANINGS[name], True, False
    try:
        found.extend(findings)
    except NodeError as error:
        meaning, made, interrupted = str(error), False, True
    except (NotMadeError, UnnamedPluginError) as error:
        meaning, made = str(error), False
    except (LedgerError, StorageError) as error:
        found.append(Failure(str(error)))
    failures = tuple(each for each in found if isinstance(each, Failure))
    gaps = tuple(each for each in found if isinstance(each, Gap))
    return Check(name, meaning, failures, gaps, made=made, interrupted=interrupted)


def _interrupted(checks: list[Check], summary: Summary) -> AuditResult:
    """End an audit whose node gave no records, with the one check that needs none."""
    rest = [
        _check(name, check_figures(summary))
        if name == "figures"
        else Check(name, "It depends on a check that was not made.", made=False)
        for name in dict.fromkeys(["code", "rounds", *_MEANINGS])
        if name not in {check.name for check in checks}
    ]
    return AuditResult((*checks, *rest))


def _has_evidence(folder: RunFolder) -> bool:
    try:
        return folder.evidence.is_dir()
    except PermissionError:
        return False


def _without_chain(checks: list[Check], summary: Summary | None = None) -> AuditResult:
    rounds = [_check("rounds", models.check_rounds(summary, {}), _ROUNDS)] if summary else []
    skipped = [Check(name, "It depends on a check that failed.", made=False) for name in _MEANINGS]
    return AuditResult((*checks, *rounds, *skipped))


def _trust_in(chain: Chain, stored: ChainEvidence | None) -> str:
    if stored and stored.development:
        return f"{_OFFLINE}, from a development chain that can be rewritten."
    if stored:
        return f"{_OFFLINE}; a node of chain {chain.chain_id} can confirm them."
    if chain.is_embedded:
        return (
            "A chain kept in the folder proves consistency only: whoever made the folder could write another."
        )
    if chain.is_development:
        return f"{chain.name} is a development chain, and can be rewritten: this proves consistency only."
    return f"{chain.name} is believed about chain {chain.chain_id}. Use a node that you trust."
