"""`isletguard audit`: checks a run against the chain."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from isletguard.commands import options
from isletguard.commands.output import check_new_file
from isletguard.display.terminal import print_json, printable, say, with_flags

_ENDINGS = {
    "passed": ("The audit passed.", 0),
    "incomplete": ("The audit is INCOMPLETE: it found no fault, but lacked answers from the chain.", 3),
    "failed": ("The audit FAILED.", 1),
}
_PASSED_OFFLINE = (
    "The audit passed offline. The contracts' code, the balances, and that the transactions were mined and "
    "are complete, are only the exporter's word."
)


def audit(
    run: options.Run,
    rpc: options.Rpc = None,
    export: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Also save what was read from the chain to this new file, for an offline audit.",
        ),
    ] = None,
    evidence: Annotated[
        Path | None,
        Option(metavar="FILE", help="Audit offline, using a file from --export instead of the chain."),
    ] = None,
    helper: Annotated[
        Path | None,
        Option(
            metavar="FOLDER", help="The helper's folder, with which a private run's models can be recomputed."
        ),
    ] = None,
    strategy: options.RunsOwnPart = None,
    reward: options.RunsOwnPart = None,
    estimator: options.RunsOwnPart = None,
    classifier: options.RunsOwnPart = None,
    as_json: options.Json = False,
) -> None:
    """Verify a run's models and rewards against the chain.

    The audit trusts nothing in the run's folder, and changes nothing in it.
    """
    from isletguard import api

    if export:
        check_new_file(export)
    parts = {"strategy": strategy, "reward": reward, "estimator": estimator, "classifier": classifier}
    result = api.audit(run, rpc=rpc, evidence=evidence, export=export, helper=helper, verbose=True, **parts)
    ending, status = _ENDINGS[result.verdict]
    if result.ok and result.offline:
        ending = _PASSED_OFFLINE
    if result.ok and (left_out := [each.name for each in result.checks if not each.made]):
        ending += f" These checks were not made, for the reasons above: {', '.join(left_out)}."
    if as_json:
        failures = [
            asdict(failure) | {"check": check.name} for check in result.checks for failure in check.failures
        ]
        checks = [
            {"name": each.name, "result": each.result, "meaning": with_flags(each.meaning)}
            for each in result.checks
        ]
        verdict = {"ok": result.ok, "verdict": result.verdict, "offline": result.offline}
        print_json(verdict | {"failures": failures, "checks": checks, "limits": result.limits})
    else:
        for check in result.checks:
            print(f"{check.result:<9} {check.name:<11} {printable(with_flags(check.meaning))}")
            for failure in check.failures:
                print(f"{'':<9} - {printable(str(failure))}")
        print("", *map(printable, result.limits), ending, sep="\n")
    if export:
        say(f"Wrote {export}." if export.exists() else f"{export} is not written, as checks were not made.")
    if status:
        raise Exit(status)
