"""Starts and ends a command's child processes. None outlives the command, however it ends."""

import json
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from isletguard.core.errors import FederationError, InputError
from isletguard.core.files import write_atomic
from isletguard.distributed import child_main
from isletguard.distributed.credentials import LOOPBACK
from isletguard.ledger.chain.accounts import KEY_VARIABLE
from isletguard.onchain.access import PASSWORD_VARIABLE

ISLETGUARD = "isletguard.cli:main"
_START_S, _POLL_S = 180, 0.1


@dataclass(frozen=True)
class ChildProcess:
    """A started process, with its name for messages and its log file."""

    name: str
    process: subprocess.Popen[bytes]
    log: Path

    @property
    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def last_log_line(self) -> str:
        """Return the log's last line, without Flower's colours, server notes and closing advice."""
        text = self.log.read_text(errors="replace")
        for noise in (r"\x1b\[\d+m", r"\n.*\n\nFor more information.*", r"(?m)^(INFO|For more).*"):
            text = re.sub(noise, "", text)
        return text.strip().rpartition("\n")[2].removeprefix("isletguard: ") or "it gave no reason"

    def exit_message(self) -> str:
        """Say that the process has ended, and why."""
        return f"{self.name} has ended: {self.last_log_line()}"

    def listens(self, port: int) -> bool:
        """Wait until the process listens on the port, and return False if it ends first."""
        deadline = time.monotonic() + _START_S
        while not self.has_ended:
            with socket.socket() as probe:
                if probe.connect_ex((LOOPBACK, port)) == 0:
                    return True
            if time.monotonic() > deadline:
                raise FederationError(f"{self.name} did not start within {_START_S} s")
            time.sleep(_POLL_S)
        return False


class Supervisor:
    """The child processes of one `supervise` block, and a temporary folder for their files."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self._started: list[ChildProcess] = []

    def start(self, name: str, entry: str, arguments: Sequence[object], log: Path) -> ChildProcess:
        """Start `entry`, a command's MODULE:FUNCTION, with its output going to `log`.

        It gets no key of the user's, and none of the user's Flower settings.
        """
        environment = {k: v for k, v in os.environ.items() if k not in (KEY_VARIABLE, PASSWORD_VARIABLE)}
        write_atomic(log, b"")
        with log.open("ab") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", child_main.__name__, entry],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                bufsize=0,
                env=environment | {"FLWR_HOME": str(self.scratch)},
                # Ctrl-C reaches the parent alone, which ends its children in order.
                start_new_session=True,
            )
        self._started.append(child := ChildProcess(name, process, log))
        assert process.stdin
        process.stdin.write(json.dumps(list(map(str, arguments))).encode() + b"\n")
        return child

    def new_secret(self) -> Path:
        """Write a random secret into the temporary folder, and return its path."""
        write_atomic(path := self.scratch / "secret", secrets.token_bytes(32))
        return path

    def end(self) -> None:
        """Ask all children to end by closing their input, and kill those that do not."""
        for child in self._started:
            assert child.process.stdin
            child.process.stdin.close()
        deadline = time.monotonic() + 2 * child_main.GRACE_S
        for child in self._started:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(max(deadline - time.monotonic(), 0))
            child.process.kill()
            child.process.wait()


@contextmanager
def supervise() -> Iterator[Supervisor]:
    """Yield a supervisor whose children end with the block. Inside it, SIGTERM acts as Ctrl-C does."""
    with ExitStack() as stack:
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, before)
        supervisor = Supervisor(Path(stack.enter_context(TemporaryDirectory(prefix="isletguard-"))))
        stack.callback(supervisor.end)
        yield supervisor


def vacant_port(port: int = 0) -> int:
    """Return this loopback port if it is free, or any free one if it is 0."""
    try:
        with socket.create_server((LOOPBACK, port)) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from error
