"""Runs the product as its users do: in a process of its own, or through its entry point."""

import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from isletguard.cli import main

ROOT = Path(__file__).resolve().parents[2]
SMALL = "clients = 3\nrounds = 2\ndata_scale = 0.25\ndetector.design = 'paper'\n"


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refusal(self):
        """The one line that bad input gets."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self.err
        return self.err


def isletguard(*arguments):
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as end:
            status = end.code
    return Result(status, out.getvalue(), err.getvalue())


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    return Result(done.returncode, done.stdout, done.stderr)


def small_run(folder, *arguments, settings=""):
    """The summary of a short run into the folder."""
    config = folder.with_suffix(".toml")
    config.write_text(SMALL + settings)
    return isletguard("run", "--config", config, "--out", folder, "--json", *arguments).json()
