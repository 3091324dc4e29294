"""Checks a sweep's whole grid, and then does those of its runs that are not finished."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from decimal import Decimal
from typing import Literal

from isletguard.clients.population import PatientData
from isletguard.core.errors import InputError
from isletguard.core.locks import BusyError, locked
from isletguard.core.plugins import forgetting_imports, plugins_in
from isletguard.core.values import Value
from isletguard.display.table import counted
from isletguard.display.terminal import quiet, say
from isletguard.experiments.folder import SweepFolder, SweepPlan, records_sha256
from isletguard.experiments.grid import GridPoint, expand
from isletguard.experiments.jobs import JobOutcome, PointRequest, RunJob, without_imported_code
from isletguard.experiments.scheduling import count_processes, do_all
from isletguard.fl.network import Tier
from isletguard.onchain.access import ChainAccess, wei_of
from isletguard.pipeline.launching import RunRequest, plan_new_run
from isletguard.pipeline.pinning import open_ipfs
from isletguard.run.config import repeated_settings
from isletguard.run.folder import RunFolder

_WARNINGS_SHOWN = 2  # of each run; a hostile device alone causes one in every round
_log = logging.getLogger(__name__)


class SweptRun(Value):
    """What became of one run of a sweep. One that is `kept` was finished by an earlier call."""

    name: str
    status: Literal["done", "kept", "failed"]
    error: str | None = None
    warnings: tuple[str, ...] = ()


def sweep(
    folder: SweepFolder,
    vary: Mapping[str, Iterable[object]],
    request: RunRequest,
    people: Sequence[Sequence[PatientData]],
    ipfs: str | None,
    processes: int | None,
) -> list[SweptRun]:
    """Do the grid's runs, and return what became of each. Without `vary`, the grid is the stored one."""
    earlier, records = folder.earlier_plan(), records_sha256(people)
    if earlier and earlier.records_sha256 and not records:
        raise InputError(f"{folder.root} was begun on real records; name them again with `records=`")
    if earlier and earlier.records_sha256 != records:
        data = "other records than these" if earlier.records_sha256 else "simulated patients"
        raise InputError(f"{folder.root} was begun on {data}; give the same, or name another `out=`")
    with forgetting_imports():
        if vary:
            points, claim = folder.placed(expand(vary, request)), request.claim
        elif earlier:
            points, claim = _named_again(folder, earlier, request), earlier.claim and request.claim
        else:
            raise InputError("name a setting and its values with `vary=`, such as seed=1,2,3")
        due = [each for each in points if not _is_finished(RunFolder(folder.root / each.name))]
        access = _with_share_of_budget(request.access, len(due))
        jobs = [RunJob(folder.root / each.name, each.settings, people, claim, access, ipfs) for each in due]
        _check(jobs)
    open_ipfs(ipfs)
    jobs = [replace(each, settings=without_imported_code(each.settings)) for each in jobs]
    processes = count_processes(jobs, processes)
    results = {each.name: SweptRun(name=each.name, status="kept") for each in points}
    folder.root.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(locked(folder.lock, timeout_s=0))
        except BusyError:
            raise InputError(f"another process is working on {folder.root}") from None
        plan = SweepPlan.model_construct(points=tuple(points), claim=claim, records_sha256=records)
        plan.write(folder.plan)
        if others := len(folder.begun().keys() - results.keys()):
            say(f"Not in this grid, and left as they are: {counted(others, 'earlier run')}.")
        say(f"{counted(len(points), 'run')}, {len(due):,} to do, {processes} at a time.")
        ended = held.enter_context(closing(do_all(jobs, processes)))
        for number, (job, outcome) in enumerate(ended, 1):
            results[job.root.name] = _reported(job.root.name, outcome, f"{number:,} of {len(jobs):,}")
    return list(results.values())


def _reported(name: str, outcome: JobOutcome, position: str) -> SweptRun:
    """Tell the user how a run ended, and return that."""
    if outcome.error is None:
        say(f"{position}: {name} took {outcome.seconds:.0f} s")
    else:
        say(f"{position}: {name} FAILED: {outcome.error}")
    for warning in outcome.warnings[:_WARNINGS_SHOWN]:
        _log.warning("  %s: %s", name, warning)
    if more := outcome.warnings[_WARNINGS_SHOWN:]:
        _log.warning("  %s: and %s", name, counted(len(more), "further warning"))
    status: Literal["done", "failed"] = "done" if outcome.error is None else "failed"
    return SweptRun(name=name, status=status, error=outcome.error, warnings=outcome.warnings)


def _check(jobs: Sequence[RunJob]) -> None:
    """Make `run`'s checks of users' parts and of a node, once for each case that they can tell apart."""
    cases = {}
    for job in jobs:
        settings = job.settings
        shapes = tuple(map(settings.detector.architecture, Tier))
        cost = settings.clients, settings.rounds, settings.rewards
        if not RunFolder(job.root).plan.exists():
            parts = settings.strategy, settings.reward, shapes, settings.private
            cases[parts, cost if job.access.rpc else None] = job
    for job in cases.values():
        with quiet():
            plan_new_run(PointRequest.of(job, job.settings))


def _is_finished(run: RunFolder) -> bool:
    # The report is written last. With the summary alone, resuming the run writes it.
    return run.plan.exists() and run.summary.exists() and run.report.exists()


def _named_again(folder: SweepFolder, earlier: SweepPlan, request: RunRequest) -> list[GridPoint]:
    """Return the stored grid, with the code of the plug-ins that the caller names again, and of no other."""
    given = {
        key: value for key, value in {**request.options, **request.assigned}.items() if value is not None
    }
    points = []
    for point in earlier.points:
        settings = repeated_settings(point.settings, None, given)
        missing = [each for each in plugins_in(settings) if not each.is_loaded]
        if missing and not _is_finished(RunFolder(folder.root / point.name)):
            if any(missing[0] not in plugins_in(each.settings) for each in earlier.points):
                raise InputError(
                    f"the sweep varies its {missing[0].role}, and code that a folder names is never loaded "
                    f"unasked; if you trust {missing[0]}, repeat the whole command with its `vary=`"
                )
            raise InputError(missing[0].request(*missing[1:]))
        points.append(point.model_copy(update={"settings": settings}))
    if request.config:
        raise InputError("without `vary=` the sweep goes on with its stored settings; drop `config=`")
    return folder.placed(points)


def _with_share_of_budget(access: ChainAccess, runs: int) -> ChainAccess:
    """Divide the budget among the runs, since it is the most that the whole command may spend."""
    if access.budget is None or not runs:
        return access
    return replace(access, budget=f"{Decimal(wei_of(access.budget, 'budget') // runs).scaleb(-18):f}")
