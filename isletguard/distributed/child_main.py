"""Runs `MODULE:FUNCTION` as a command that ends when its standard input does, and so with its parent.

The first line of input lists the arguments, which keeps a node's URL out of the table of processes.
"""

import json
import os
import pkgutil
import signal
import sys
import time
import traceback
from threading import Thread

GRACE_S = 3


def _follow_parent() -> None:
    """Wait until standard input closes, then end this process, by force after GRACE_S."""
    # This bypasses Python's buffer, whose lock would stall the interpreter's exit.
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_S)
    os._exit(1)


def _main() -> int:
    entry = sys.argv[1]
    sys.argv = [entry, *json.loads(sys.stdin.readline())]
    Thread(target=_follow_parent, daemon=True).start()
    try:
        pkgutil.resolve_name(entry)()
    except SystemExit as end:
        if isinstance(end.code, str):
            print(end.code, file=sys.stderr)
        return int(bool(end.code))
    except Exception:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    status = _main()
    sys.stdout.flush()
    # A SuperNode that has lost its SuperLink returns, and leaves a thread that would keep it alive.
    os._exit(status)
