"""Follows a page of the manual as a reader would, in the working folder: `python3 .ci/run_page.py PAGE`.

Each fenced block of the page is one of these:

- `python` or `toml` is a file to save, whose first line is a comment with its name.
- `sh` holds commands. If it starts with "# In a second terminal", it is a server that runs to the page's end.
- `text` holds lines that the commands above it must have printed, in this order. Output that was checked is
  forgotten at the next command. Numbers, addresses and spacing may differ, and a closing "..." stands for the
  rest of a line.
"""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

SERVER = "# In a second terminal"
SERVER_START_S = 300  # npx may have to download the server first


def shape(line: str) -> str:
    """Return a line without what may differ from one machine or run to the next."""
    line = re.sub(r"0x[0-9a-fA-F]+|\b[0-9a-f]{32,}\b|\d+(?:[.,]\d+)*", "0", line)
    return " ".join(re.sub("─+", "─", line).split())


def check_output(expected: str, printed: str) -> None:
    remaining = map(shape, printed.splitlines())
    for line in expected.splitlines():
        start = shape(line.removesuffix("..."))
        is_cut = line.endswith("...")
        if start and not any(each.startswith(start) if is_cut else each == start for each in remaining):
            sys.exit(f"The commands did not print this line of the page, or not in this place: {line}")


def run(commands: str) -> str:
    """Run a block of commands, and return all that they printed."""
    done = subprocess.run(
        ["bash", "-ec", commands], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    print(done.stdout, flush=True)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command: str) -> Iterator[None]:
    """Run a server on its `--port` of loopback, which must be free so that no other node is talked to."""
    port = int(re.findall(r"--port (\d+)", command)[0])
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        sys.exit(f"The page needs port {port}: {error.strerror}")
    server = subprocess.Popen(
        ["bash", "-ec", command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True
    )
    try:
        deadline = time.monotonic() + SERVER_START_S
        while not is_listening(port):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit("The server did not start.")
            time.sleep(0.2)
        yield
    finally:
        # The group holds only the shell above and its children, among them the server that npx started.
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def follow(page: Path) -> None:
    blocks = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"))
    if not {"sh", "text"} <= {language for language, _ in blocks}:
        sys.exit(f"{page} has no commands, or shows no output.")
    printed, is_checked = "", False
    with ExitStack() as servers:
        for language, block in blocks:
            if language == "text":
                check_output(block, printed)
                is_checked = True
            elif language == "sh":
                if is_checked:
                    printed, is_checked = "", False
                print(f"$ {block}", end="", flush=True)
                if block.startswith(SERVER):
                    servers.enter_context(serving(block))
                else:
                    printed += run(block)
            elif name := re.match(r"# (\w+\.(?:py|toml))\n", block):
                with Path(name[1]).open("x", encoding="utf-8") as file:
                    file.write(block)
            else:
                sys.exit(f"This block is no command, output or named file:\n{block}")


if __name__ == "__main__":
    # Being stopped must stop the server too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    follow(Path(sys.argv[1]))
