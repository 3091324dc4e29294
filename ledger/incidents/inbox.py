"""The provider's side of incident reports: decrypt them, and answer each once with a note in a full pool."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from isletguard.core.errors import StorageError
from isletguard.core.values import Document, Value
from isletguard.ledger.chain.deployment import new_run_id
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto.stealth import MetaAddress
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.incidents.encryption import ReportContent, ReportKey
from isletguard.ledger.incidents.reports import FiledReport, Incidents
from isletguard.ledger.rewards.notes import RewardTerms
from isletguard.ledger.rewards.pools import RewardPools, check_fundable


@dataclass(frozen=True)
class Received:
    """A filed report, with its decrypted content if it could be read."""

    report: FiledReport
    content: ReportContent | None
    problem: str | None
    """Why the report could not be read, if it could not."""


def read_reports(incidents: Incidents, key: ReportKey, fetch: Callable[[str], bytes]) -> list[Received]:
    """Fetch and decrypt every filed report. A bad one does not hide the rest.

    `fetch` is `ContentStore.get` or `Kubo.get`.
    """
    if incidents.encryption_key() != key.public:
        raise LedgerError("This is not the key that the provider published. Use the file that was made then.")
    received = []
    for report in incidents.reports():
        try:
            received.append(Received(report, key.open(fetch(report.cid), report.epoch.scope), None))
        except (LedgerError, StorageError) as error:
            received.append(Received(report, None, str(error)))
    return received


class _Batch(Value):
    """The reports that one pool pays."""

    run_id: bytes
    payees: tuple[tuple[str, str], ...]
    """Each report's CID, with the stealth meta-address that it names."""


class _PaymentsFile(Document):
    format: str = "isletguard-answers/1"
    batches: tuple[_Batch, ...]


class ReportPayments:
    """The provider's file of which pools pay which reports. It is written before they are funded."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def waiting(self, received: Iterable[Received]) -> dict[str, MetaAddress]:
        """Return the payees, by CID, of the readable reports that are not assigned to a pool yet."""
        assigned = {cid for batch in self._batches() for cid, _ in batch.payees}
        return {r.report.cid: r.content.payee for r in received if r.content and r.report.cid not in assigned}

    def pay(
        self,
        pools: RewardPools,
        provider: Sender,
        received: Iterable[Received],
        terms: RewardTerms,
        filler: MetaAddress | None = None,
    ) -> list[Receipt]:
        """Fund as many pools as the waiting reports fill by themselves.

        The rest go on waiting, unless there is a `filler` to take the last pool's other notes.
        """
        check_fundable(terms, pools.version)
        waiting = list(self.waiting(received).items())
        if filler:
            waiting += [(f"filler {index}", filler) for index in range(-len(waiting) % terms.pool_size)]
        for end in range(terms.pool_size, len(waiting) + 1, terms.pool_size):
            payees = tuple((cid, str(payee)) for cid, payee in waiting[end - terms.pool_size : end])
            batch = _Batch(run_id=new_run_id(), payees=payees)
            _PaymentsFile(batches=(*self._batches(), batch)).write(self.path)
        funded = {pool.name.run_id for pool in pools.pools()}
        return [
            pools.fund(
                provider,
                batch.run_id,
                0,
                [MetaAddress.parse(payee) for _, payee in batch.payees],
                replace(terms, pool_size=len(batch.payees)),
            )
            for batch in self._batches()
            if batch.run_id not in funded
        ]

    def _batches(self) -> tuple[_Batch, ...]:
        return _PaymentsFile.read(self.path).batches if self.path.exists() else ()
