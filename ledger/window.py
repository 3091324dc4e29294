"""The claim window: everyone's claims go out together, so that order and time say nothing of owners."""

import secrets
from collections.abc import Iterable, Iterator

from ledger.errors import LedgerError
from ledger.gas import Receipt
from ledger.notes import Claim
from ledger.relayer import Relayer


def schedule(claims: Iterable[Claim], window_s: float) -> list[tuple[float, Claim]]:
    """Each claim with its delay from the window's start, in the order to send. The system draws both."""
    if not 0 <= window_s < float("inf"):
        raise LedgerError(f"A claim window must last zero or more seconds, not {window_s}.")
    generator = secrets.SystemRandom()
    shuffled = list(claims)
    generator.shuffle(shuffled)
    return list(zip(sorted(generator.uniform(0, window_s) for _ in shuffled), shuffled, strict=True))


def relay_in_window(relayer: Relayer, claims: Iterable[Claim], window_s: float) -> Iterator[Receipt]:
    """Send the claims of all wallets, yielding each receipt. On the embedded chain no real time passes."""
    elapsed_s = 0.0
    for delay_s, claim in schedule(claims, window_s):
        relayer.sender.chain.wait(delay_s - elapsed_s)
        elapsed_s = delay_s
        yield relayer.relay(claim)
