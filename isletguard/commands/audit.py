"""`isletguard audit`: checks a run against the chain."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from isletguard.commands import options
from isletguard.commands.output import check_new_file
from isletguard.display.progress import working
from isletguard.display.terminal import print_json, printable, say

_ENDINGS = {
    "passed": ("The audit passed.", 0),
    "incomplete": ("The audit is INCOMPLETE: it found no fault, but lacked answers from the chain.", 3),
    "failed": ("The audit FAILED.", 1),
}


def audit(
    run: options.Run,
    rpc: options.Rpc = None,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Also write what was read from the chain to this new file.")
    ] = None,
    evidence: Annotated[
        Path | None, Option(metavar="FILE", help="Audit offline, against a file that --export wrote.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Check a run against the chain, trusting nothing in its folder."""
    from isletguard.audit.checks import audit_run
    from isletguard.run.folder import RunFolder

    if export:
        check_new_file(export)
    with working("audit"):
        result = audit_run(RunFolder.finished(run), rpc, evidence=evidence, export=export)
    ending, status = _ENDINGS[result.verdict]
    if as_json:
        failures = [
            asdict(failure) | {"check": check.name} for check in result.checks for failure in check.failures
        ]
        checks = [
            {"name": each.name, "result": each.result, "meaning": each.meaning} for each in result.checks
        ]
        verdict = {"ok": result.ok, "verdict": result.verdict}
        print_json(verdict | {"failures": failures, "checks": checks, "limits": result.limits})
    else:
        for check in result.checks:
            print(f"{check.result:<9} {check.name:<11} {printable(check.meaning)}")
            for failure in check.failures:
                print(f"{'':<9} - {printable(str(failure))}")
        print("", *map(printable, result.limits), ending, sep="\n")
    if export:
        say(f"Wrote {export}." if export.exists() else f"{export} is not written, as checks were not made.")
    if status:
        raise Exit(status)
