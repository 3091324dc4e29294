"""`isletguard audit`: checks a run against the chain."""

from dataclasses import asdict

from typer import Exit

from isletguard.commands import options
from isletguard.display.progress import working
from isletguard.display.terminal import print_json, printable


def audit(run: options.Run, rpc: options.Rpc = None, as_json: options.Json = False) -> None:
    """Check a run against the chain, trusting nothing in its folder."""
    from isletguard.audit.checks import audit_run
    from isletguard.run.folder import RunFolder

    with working("audit"):
        result = audit_run(RunFolder.finished(run), rpc)
    if as_json:
        failures = [
            asdict(failure) | {"check": check.name} for check in result.checks for failure in check.failures
        ]
        checks = [
            {"name": each.name, "result": each.result, "meaning": each.meaning} for each in result.checks
        ]
        print_json({"ok": result.ok, "failures": failures, "checks": checks, "limits": result.limits})
    else:
        for check in result.checks:
            print(f"{check.result:<9} {check.name:<11} {check.meaning}")
            for failure in check.failures:
                print(f"{'':<9} - {printable(str(failure))}")
        print("", *result.limits, "The audit passed." if result.ok else "The audit FAILED.", sep="\n")
    if not result.ok:
        raise Exit(1)
