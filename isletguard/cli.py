"""The `isletguard` command. Exit status: 0 done, 1 a check or the job failed, 2 bad usage or input."""

import logging
import sys
from collections.abc import Callable, Sequence
from importlib import metadata
from typing import Annotated, NoReturn

import click
import typer

from isletguard.analyses.classifiers.command import classifiers
from isletguard.analyses.drift.command import drift
from isletguard.analyses.evaluate.command import evaluate
from isletguard.analyses.readiness.command import readiness
from isletguard.analyses.reproduce.command import reproduce
from isletguard.analyses.threats.command import threats
from isletguard.commands import helper, incident, members, node, wallet
from isletguard.commands.audit import audit
from isletguard.commands.compare import charts, compare
from isletguard.commands.dataset import dataset
from isletguard.commands.deploy import deploy
from isletguard.commands.detect import detect
from isletguard.commands.federate import federate
from isletguard.commands.gas import gas
from isletguard.commands.import_ import import_
from isletguard.commands.publish import publish
from isletguard.commands.relay import relay
from isletguard.commands.run import run
from isletguard.commands.simulate import simulate
from isletguard.commands.sweep import sweep
from isletguard.commands.watch import watch
from isletguard.core.errors import InputError, IsletGuardError
from isletguard.core.process import configure_process
from isletguard.display.terminal import printable, with_flags

# The small install (packaging/monitor) has the same code, but not these packages.
_IS_FULL_INSTALL = all(any(metadata.distributions(name=name)) for name in ("flwr", "keras", "web3"))
_MONITORING = "Monitor a person"
# In the order of --help, except that Typer lists a job's groups after its plain commands.
_JOBS: dict[str, dict[str, Callable[..., None] | typer.Typer]] = {
    "Train and compare": {"run": run, "sweep": sweep, "compare": compare, "charts": charts},
    "Simulate attacks and test the detector": {
        "simulate": simulate,
        "dataset": dataset,
        "evaluate": evaluate,
    },
    _MONITORING: {"import": import_, "detect": detect, "watch": watch},
    "Use the ledger": {
        "deploy": deploy,
        "gas": gas,
        "audit": audit,
        "publish": publish,
        "relay": relay,
        "wallet": wallet.app,
        "members": members.app,
        "incident": incident.app,
    },
    "Train across machines": {"federate": federate, "node": node.app, "helper": helper.app},
    "Apply the papers' methods": {
        "reproduce": reproduce,
        "readiness": readiness,
        "drift": drift,
        "classifiers": classifiers,
        "threats": threats,
    },
}

app = typer.Typer(
    help="Train a detector of attacks on artificial-pancreas controllers by federated learning, with a "
    "blockchain ledger and anonymous rewards. This is research software, not a medical device.",
    epilog="Start with `isletguard run`. `isletguard COMMAND --help` explains a command."
    if _IS_FULL_INSTALL
    else "This is the small install. Other commands need the full one.",
    add_completion=False,
    # Typer's own tracebacks print local variables, which can be keys.
    pretty_exceptions_enable=False,
    # Click already suggests a command, and Typer would repeat it.
    suggest_commands=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for job, commands in _JOBS.items():
    hidden = not _IS_FULL_INSTALL and job != _MONITORING
    for name, command in commands.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, no_args_is_help=True, hidden=hidden, rich_help_panel=job)
        else:
            app.command(name, hidden=hidden, rich_help_panel=job)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"isletguard {metadata.version('isletguard')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    if not _IS_FULL_INSTALL and context.invoked_subcommand not in _JOBS[_MONITORING]:
        raise InputError(
            f"{context.invoked_subcommand} needs the full install; run `pip install .` in the repository"
        )


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command that `arguments` name, by default the process's own, and exit with its status."""
    configure_process()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    logging.basicConfig(format="%(message)s")
    # Flower prints its own log, at the level asked for. The root logger would repeat it at every level.
    logging.getLogger("flwr").propagate = False
    try:
        sys.exit(app(arguments or ["--help"], prog_name="isletguard", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError:  # Typer has printed the group's help.
        sys.exit(2)
    except click.UsageError as error:
        _fail(error.format_message(), 2)
    except IsletGuardError as error:
        _fail(with_flags(str(error)), error.exit_status)
    except OSError as error:
        _fail(": ".join(str(part) for part in (error.filename, error.strerror or error) if part), 1)
    except click.Abort:
        _fail("stopped", 1)


def _fail(message: str, status: int) -> NoReturn:
    print("isletguard:", *map(printable, message.splitlines()), file=sys.stderr)
    sys.exit(status)
