"""Starts a command from a checkout, or says how to install what it needs."""

import shlex
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def launch(command: str) -> None:
    if not (3, 11) <= sys.version_info < (3, 14):
        sys.exit("IsletGuard needs Python 3.11 to 3.13.")
    sys.path.insert(0, str(CHECKOUT))
    try:
        from isletguard.cli import main

        main([command, *sys.argv[1:]])
    except ModuleNotFoundError as error:
        install = shlex.join([sys.executable, "-m", "pip", "install", str(CHECKOUT)])
        print(f"IsletGuard needs {error.name}. Install its dependencies with:\n  {install}", file=sys.stderr)
        sys.exit(2)
