"""Does one run of a sweep, as `run` would, and turns its failure into a message."""

import gc
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from logging.handlers import BufferingHandler
from pathlib import Path

from isletguard.clients.population import PatientData
from isletguard.core.errors import IsletGuardError
from isletguard.core.plugins import Plugin, forgetting_imports, load_plugins, replace_plugins
from isletguard.core.sharing import sharing
from isletguard.display.progress import StageTimer
from isletguard.display.terminal import quiet
from isletguard.onchain.access import ChainAccess
from isletguard.pipeline.launching import RunRequest, lock_run, plan_new_run
from isletguard.pipeline.pinning import open_ipfs, pin
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunJob:
    """A run to begin or to finish. Each plug-in in its settings was named by the user in this call."""

    root: Path
    settings: Settings
    people: Sequence[Sequence[PatientData]] = field(repr=False)
    claim: bool
    access: ChainAccess
    ipfs: str | None


@dataclass(frozen=True, kw_only=True)
class PointRequest(RunRequest):
    """A request whose settings were read with the grid, so that a file that changes since alters no run."""

    checked: Settings

    @classmethod
    def of(cls, job: RunJob, settings: Settings) -> "PointRequest":
        return cls(job.root, None, {}, len(job.people), job.claim, job.access, checked=settings)

    def settings(self) -> Settings:
        return self.checked


@dataclass(frozen=True)
class JobOutcome:
    """How long a run took, why it failed if it did, and what it warned of."""

    seconds: float
    error: str | None = None
    warnings: tuple[str, ...] = ()


def without_imported_code(settings: Settings) -> Settings:
    """Keep only the name of each plug-in that was given by name, so that each run imports its own."""

    def named(plugin: Plugin) -> Plugin:
        return replace(plugin, code=None, folder=None) if plugin.folder else plugin

    return replace_plugins(settings, named)


@contextmanager
def in_this_process() -> Iterator[Callable[[RunJob], JobOutcome]]:
    """Yield a function that does a job here. Its runs share compiled models and simulated days."""
    from isletguard.pipeline import local  # noqa: F401

    # The collector would otherwise walk through all that TensorFlow has imported, several times in each run.
    gc.freeze()
    try:
        with sharing():
            yield _attempt
    finally:
        gc.unfreeze()


def _attempt(job: RunJob) -> JobOutcome:
    started, cause, logged = time.perf_counter(), None, BufferingHandler(sys.maxsize)
    try:
        with quiet(), forgetting_imports(), _warnings_kept(logged):
            _run(job)
    except IsletGuardError as error:
        cause = str(error)
    except Exception as error:
        _log.info("%s failed", job.root, exc_info=True)
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"
    # A run's devices refer to each other, and would otherwise stay in memory beside the next run's.
    gc.collect()
    warnings = dict.fromkeys(each.getMessage() for each in logged.buffer if each.levelno >= logging.WARNING)
    return JobOutcome(time.perf_counter() - started, cause, tuple(warnings))


@contextmanager
def _warnings_kept(handler: logging.Handler) -> Iterator[None]:
    """Give the package's log to the handler alone, so that the sweep can say which run each line is of."""
    ours = logging.getLogger("isletguard")
    propagated, ours.propagate = ours.propagate, False
    ours.addHandler(handler)
    try:
        yield
    finally:
        ours.removeHandler(handler)
        ours.propagate = propagated


def _run(job: RunJob) -> None:
    from isletguard.onchain.connection import reconnect_node
    from isletguard.pipeline import local

    folder, settings = RunFolder(job.root), load_plugins(job.settings)
    if folder.plan.exists():
        plan = RunPlan.load(folder)
        plan = plan.model_copy(update={"settings": settings, "claim": plan.claim and job.claim})
        node = reconnect_node(job.access, plan, folder)
    else:
        plan, node = plan_new_run(PointRequest.of(job, settings))
        plan.begin(job.root)
    with lock_run(folder, job.access):
        local.run(plan, folder, StageTimer(), node, job.people)
    if kubo := open_ipfs(job.ipfs):
        pin(folder, kubo)
