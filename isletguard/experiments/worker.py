"""Does a sweep's runs in a further process, which ends when the sweep does, even if that is killed.

Jobs and outcomes are pickled on the process's standard input and output.
"""

import logging
import os
import pickle
import subprocess
import sys
import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Lock, Thread

from isletguard.experiments.jobs import JobOutcome, RunJob, in_this_process

# The process is configured before NumPy is imported, and finds modules where this one does.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from isletguard.core.process import configure_process; configure_process(); "
    "from isletguard.experiments.worker import serve; serve()"
)
_ENDING_S = 10


class WorkerProcess:
    """Starts the process for the first job, and another after a job has killed it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._changing, self._is_closed = Lock(), False

    def __call__(self, job: RunJob) -> JobOutcome:
        """Have the process do the job. Whatever goes wrong is the outcome, which the sweep waits for."""
        started = time.perf_counter()
        try:
            process = self._running()
            assert process.stdin and process.stdout
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            outcome: JobOutcome = pickle.load(process.stdout)
            return outcome
        except (EOFError, BrokenPipeError):
            cause = f"its process ended with status {self._end()}; if memory ran out, pass `jobs=1`"
        except Exception as error:
            self._end()
            cause = f"a further process could not do it ({error}); pass `jobs=1`"
        return JobOutcome(time.perf_counter() - started, cause)

    def close(self) -> None:
        """End the process at once, and start no other. A run that it was doing can be resumed."""
        with self._changing:
            self._is_closed = True
            if self._process:
                self._process.kill()
                self._process.wait()

    def _running(self) -> subprocess.Popen[bytes]:
        with self._changing:
            if self._process is None and not self._is_closed:
                # In a session of its own it gets no Ctrl-C, which is the sweep's to handle.
                command, pipe = [sys.executable, "-c", _PROGRAM, *sys.path], subprocess.PIPE
                self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
            if self._process is None:
                raise EOFError
            return self._process

    def _end(self) -> int | None:
        """Return the exit status of the process, which is killed unless it is ending already."""
        with self._changing:
            process, self._process = self._process, None
            if process is None:
                return None
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_ENDING_S)
            process.kill()
            return process.wait()


def serve() -> None:
    """Do the jobs that come on standard input. What a plug-in prints goes to standard error."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: SimpleQueue[RunJob] = SimpleQueue()

    def receive() -> None:
        try:
            while True:
                jobs.put(pickle.load(requests))
        finally:
            os._exit(1)

    Thread(target=receive, daemon=True).start()
    # Without a handler TensorFlow would install one, which repeats Flower's log at every level.
    logging.getLogger().addHandler(logging.NullHandler())
    with in_this_process() as attempt:
        while True:
            outcome = attempt(jobs.get())
            sys.stdout.flush()
            pickle.dump(outcome, replies)
            replies.flush()
