"""isletguard audit"""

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
        verdict = audit_run(RunFolder.finished(run), rpc)
    if as_json:
        failures = [
            asdict(failure) | {"check": check.name} for check in verdict.checks for failure in check.failures
        ]
        checks = [
            {"name": each.name, "result": each.result, "meaning": each.meaning} for each in verdict.checks
        ]
        print_json({"ok": verdict.ok, "failures": failures, "checks": checks, "limits": verdict.limits})
    else:
        for check in verdict.checks:
            print(f"{check.result:<9} {check.name:<11} {check.meaning}")
            for failure in check.failures:
                print(f"{'':<9} - {printable(str(failure))}")
        print("", *verdict.limits, "The audit passed." if verdict.ok else "The audit FAILED.", sep="\n")
    if not verdict.ok:
        raise Exit(1)
