"""Keeps a finished run's summary and report true after later claims and refunds."""

from collections.abc import Collection

from isletguard.onchain.ledger_summary import read_books
from isletguard.onchain.session import Site
from isletguard.run.summary import Summary


def refresh(site: Site, claimed_whole: Collection[bytes] = ()) -> None:
    if site.run is None:
        return
    old = Summary.load(site.run)
    books = read_books(site.chain, site.deployment, bytes.fromhex(old.run_id), old.ledger.deployed_by_run)
    if (new := books.entered_in(old, claimed_whole)) != old:
        from isletguard.report.page import write_report

        new.save(site.run)
        write_report(site.run)
