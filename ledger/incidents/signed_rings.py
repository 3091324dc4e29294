"""Remembers the ring of each report that a wallet has signed, whether or not it reached the chain.

All of a member's signatures in one epoch have one key image. Whoever sees two with different rings knows
that the signer is in both, and a provider can bring that about by excluding a member while a report waits.
"""

from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.core.values import Document
from isletguard.ledger.crypto.curve import hash_words
from isletguard.ledger.errors import LedgerInputError
from isletguard.ledger.incidents.reports import Epoch


class _SignedRing(Document):
    format: str = "isletguard-signed-ring/1"
    ring: str
    """The hash of the ring's keys, in hexadecimal."""


def keep_to_one_ring(wallet_file: Path, epoch: Epoch, keys: tuple[int, ...]) -> None:
    """Record the first ring that a wallet signs with in an epoch, and refuse any other.

    Call it before a signature leaves the machine.
    """
    wallet_file, ring = wallet_file.resolve(), hash_words(*keys).hex()
    path = wallet_file.with_name(f"{wallet_file.name}.rings") / f"{epoch.scope.hex()}.json"
    if not path.exists():
        _SignedRing(ring=ring).write(path, replace=False, error=InputError)
    if _SignedRing.read(path, error=InputError).ring != ring:
        raise LedgerInputError(
            "This wallet signed a report with another ring today (UTC), and a second signature would "
            "show that you are in both. The next report can follow tomorrow."
        )
