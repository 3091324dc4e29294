"""Keeps a finished run's summary and report true after later claims, refunds and upgrades."""

from collections.abc import Collection

from isletguard.display.terminal import say
from isletguard.ledger.errors import NodeError
from isletguard.onchain.ledger_summary import read_ledger_summary
from isletguard.onchain.session import Session
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary


def rewrite(folder: RunFolder) -> None:
    """Write a finished run's report again, and take out of its public files what 0.2.0 had left in them."""
    from isletguard.report.page import write_report

    summary = Summary.load(folder)
    if summary.withholds_models and folder.provider.is_dir():
        folder.withhold_models()
    if summary.data == "records":
        summary.with_paths_of(folder).save(folder)
    write_report(folder)


def refresh(session: Session, claimed_whole: Collection[bytes] = ()) -> None:
    """Rewrite the run's summary and report if the chain has changed. A deployment's folder has neither.

    `claimed_whole` holds the ids of the pools that were just claimed in one window.
    """
    if session.run is None:
        return
    old = Summary.load(session.run)
    try:
        ledger_summary = read_ledger_summary(
            session.chain, session.deployment, bytes.fromhex(old.run_id), old.ledger.deployed_by_run
        )
    except NodeError as error:
        # What the command sent is done, and must not be reported as a failure.
        say(f"The summary and the report are not brought up to date. {error}")
        return
    if (new := ledger_summary.update_summary(old, claimed_whole)) != old:
        from isletguard.report.page import write_report

        new.save(session.run)
        write_report(session.run)
