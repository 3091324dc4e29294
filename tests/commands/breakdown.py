"""Runs the command line in a process that breaks down at a chosen point.

breakdown.py HOW MODULE:CLASS.METHOD CALL before|after ARGUMENTS...
"""

import errno
import os
import pkgutil
import signal
import sys
from itertools import count

from isletguard.cli import main


def full_disk():
    def fail(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    os.fsync = fail


def lost_chain():
    import requests

    def fail(*_, **__):
        raise requests.ConnectionError

    requests.Session.send = fail


BREAKDOWNS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "ctrl-c": lambda: os.kill(os.getpid(), signal.SIGINT),
    "full-disk": full_disk,
    "lost-chain": lost_chain,
}

if __name__ == "__main__":
    how, target, call, when, *arguments = sys.argv[1:]
    owner, _, name = target.rpartition(".")
    owner, calls = pkgutil.resolve_name(owner), count(1)
    method = getattr(owner, name)

    def breaking(*given, **named):
        due = next(calls) == int(call)
        if due and when == "before":
            BREAKDOWNS[how]()
        result = method(*given, **named)
        if due and when == "after":
            BREAKDOWNS[how]()
        return result

    setattr(owner, name, breaking)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    main(arguments)
