"""Finds the npm package `oref0`, and exchanges requests with the Node process that runs it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from threading import Event, Lock, Timer
from typing import Self

import numpy as np

from isletguard.core.errors import InputError, IsletGuardError
from isletguard.core.signals import STEPS_PER_HOUR, Floats

VERSION = "0.7.1"
# oref0 counts the meals of six hours, and the insulin of the five hours before each.
HISTORY_STEPS = 12 * STEPS_PER_HOUR
TIMEOUT_S = 60.0
_SCRIPT = Path(__file__).with_name("oref0.cjs")
_ROWS_AT_ONCE = 256
_MAX_REMEMBERED = 500_000


def find_oref0() -> tuple[str, Path]:
    """Return the Node program and the package's folder, or raise what to install.

    The working folder is not searched, since it may be a run that somebody else made.
    """
    install = f'npm install --ignore-scripts --prefix "{sys.prefix}" oref0@{VERSION}'
    if (node := shutil.which("node")) is None:
        raise InputError(f"oref0 needs Node.js: install it from nodejs.org, then run: {install}")
    places = [
        *map(Path, os.environ.get("NODE_PATH", "").split(os.pathsep)),
        Path(sys.prefix, "node_modules"),
        _SCRIPT.parents[2] / "node_modules",  # of a checkout
        Path(node).resolve().parents[1] / "lib" / "node_modules",  # of `npm install --global`
    ]
    for place in filter(Path.is_absolute, places):
        with suppress(OSError, ValueError, KeyError):
            if json.loads((place / "oref0" / "package.json").read_bytes())["version"] == VERSION:
                return node, place / "oref0"
    raise InputError(f"version {VERSION} of the npm package oref0 is not installed; run: {install}")


class Oref0Process:
    """Asks oref0.cjs for decisions. Node starts at the first request, and ends with this object or Python.

    A decision depends on its request alone, so branches and threads share one process, and a request that
    was made before is answered from memory. `unmodified` has oref0 sum insulin in its own, slower way.
    """

    def __init__(self, unmodified: bool = False) -> None:
        node, package = find_oref0()
        self._command = [node, str(_SCRIPT), str(package), str(HISTORY_STEPS), *["unmodified"] * unmodified]
        self._node: subprocess.Popen[bytes] | None = None
        self._answers: dict[bytes, list[float]] = {}
        self._lock = Lock()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def decide(self, requests: Floats) -> Floats:
        """Return for each request (row) the temporary rate that then runs, in U/h, and its minutes."""
        requests = np.ascontiguousarray(requests, float)
        keys = [hashlib.sha256(row.data).digest() for row in requests]
        with self._lock:
            if len(self._answers) > _MAX_REMEMBERED:
                self._answers.clear()
            new = list({key: row for row, key in enumerate(keys) if key not in self._answers}.values())
            for start in range(0, len(new), _ROWS_AT_ONCE):
                rows = new[start : start + _ROWS_AT_ONCE]
                self._answers.update(zip([keys[row] for row in rows], self._ask(requests[rows]), strict=True))
            return np.array([self._answers[key] for key in keys], float)

    def _ask(self, requests: Floats) -> list[list[float]]:
        if self._node is None:
            pipe, environment = subprocess.PIPE, os.environ | {"TZ": "UTC"}
            self._node = subprocess.Popen(
                self._command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment
            )
            self._stop = weakref.finalize(self, _stop, self._node)
        node, line, late = self._node, b"", Event()
        assert node.stdin and node.stdout

        def give_up() -> None:
            late.set()
            node.kill()

        watchdog = Timer(TIMEOUT_S, give_up)
        watchdog.start()
        try:
            with suppress(BrokenPipeError):
                node.stdin.write(np.float64(len(requests)).tobytes() + requests.tobytes())
                node.stdin.flush()
                line = node.stdout.readline()
        finally:
            watchdog.cancel()
            # After an interrupt too, or the next request would get this one's answer.
            if not (answered := line.startswith(b"{") and line.endswith(b"}\n")):
                self._node, cause = None, self._stop()
        if not answered:
            how = f"gave no answer in {TIMEOUT_S:g} s, and was stopped" if late.is_set() else cause
            raise IsletGuardError(f"the Node process that runs oref0 {how}")
        if "error" in (answer := json.loads(line)):
            raise IsletGuardError(f"oref0 did not decide on a dose: {answer['error']}")
        return answer["temps"]


_in_use: "weakref.WeakValueDictionary[tuple[str, Path], Oref0Process]" = weakref.WeakValueDictionary()


def shared_process() -> Oref0Process:
    """Return the process that other controllers are using, or else a new one."""
    return _in_use.setdefault(find_oref0(), Oref0Process())


def _stop(node: "subprocess.Popen[bytes]") -> str:
    """End the process, and say how it ended."""
    node.kill()
    errors = [line for line in node.communicate()[1].decode(errors="replace").splitlines() if "Error" in line]
    return ": ".join([f"ended with status {node.returncode}", *errors[:1]])
