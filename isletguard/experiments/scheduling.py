"""Hands a sweep's runs to its processes, so that runs on the same simulated days follow each other."""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from queue import SimpleQueue
from threading import Lock

from isletguard.core.errors import InputError
from isletguard.core.plugins import plugins_in
from isletguard.core.progress import WORKERS
from isletguard.experiments.jobs import JobOutcome, RunJob, in_this_process
from isletguard.experiments.worker import WorkerProcess
from isletguard.run.patients import assignments

# A further process imports and compiles all over again, which takes about as long as two small runs.
_FEWEST_RUNS_FOR_A_PROCESS = 3
# A larger run can take several gigabytes, so it has the machine to itself unless the user says otherwise.
_MOST_DEVICES_SIDE_BY_SIDE = 20


def count_processes(jobs: Sequence[RunJob], asked: int | None) -> int:
    """Return how many processes do the runs, this one included."""
    on_node = any(each.access.rpc is not None for each in jobs)
    has_objects = any(plugin.is_loaded for each in jobs for plugin in plugins_in(each.settings))
    if asked is None:
        is_large = any(each.settings.clients > _MOST_DEVICES_SIDE_BY_SIDE for each in jobs)
        if on_node or has_objects or is_large:
            return 1
        return max(min(WORKERS, len(jobs) // _FEWEST_RUNS_FOR_A_PROCESS), 1)
    if asked < 1:
        raise InputError(f"`jobs=` cannot be {asked}: it should be at least 1")
    if asked > 1 and on_node:
        raise InputError("runs on a node take turns at its accounts; drop `jobs=`")
    if asked > 1 and has_objects:
        raise InputError("an object stays in this process; name it as module:callable, or drop `jobs=`")
    return max(min(asked, len(jobs)), 1)


def do_all(jobs: Sequence[RunJob], processes: int) -> Generator[tuple[RunJob, JobOutcome], None, None]:
    """Do the jobs, and yield each with its outcome. Closing the generator ends the further processes.

    Their outcomes are yielded between this process's own runs, which at times discard standard error.
    """
    if not jobs:
        return
    queue = _JobQueue(jobs)
    ended: SimpleQueue[tuple[RunJob, JobOutcome]] = SimpleQueue()

    def feed(process: int, worker: WorkerProcess) -> None:
        while job := queue.take(process):
            ended.put((job, worker(job)))

    with ThreadPoolExecutor(processes) as threads, ExitStack() as stopping:
        workers = [stopping.enter_context(closing(WorkerProcess())) for _ in range(1, processes)]
        stopping.callback(queue.close)
        for number, worker in enumerate(workers, 1):
            threads.submit(feed, number, worker)
        attempt = stopping.enter_context(in_this_process())
        for _ in jobs:
            if ended.empty() and (job := queue.take(0)):
                yield job, attempt(job)
            else:
                yield ended.get()


class _JobQueue:
    """Keeps a process with one group of runs until that is done, and then gives it the largest other one.

    The groups only save time. What is really shared is decided by `core.sharing`.
    """

    def __init__(self, jobs: Sequence[RunJob]) -> None:
        self._is_closed, self._lock = False, Lock()
        self._groups: dict[str, list[RunJob]] = {}
        self._group_of: dict[int, str] = {}
        for job in jobs:
            settings = job.settings
            days = settings.seed, settings.conditions, settings.history_scale, assignments(settings)
            self._groups.setdefault(repr(days), []).append(job)

    def take(self, process: int) -> RunJob | None:
        with self._lock:
            if self._is_closed or not (left := [name for name, jobs in self._groups.items() if jobs]):
                return None
            if self._group_of.get(process) not in left:
                taken = self._group_of.values()
                self._group_of[process] = max(
                    left, key=lambda name: (name not in taken, len(self._groups[name]))
                )
            return self._groups[self._group_of[process]].pop(0)

    def close(self) -> None:
        self._is_closed = True
