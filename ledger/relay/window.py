"""The claim window: everyone's claims go out together, so that order and time say nothing of owners."""

import secrets
from collections.abc import Iterable, Iterator
from typing import TypeVar

from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.relay.relayer import ClaimBatch, Relayer
from isletguard.ledger.rewards.notes import Claim

Request = TypeVar("Request")


def schedule(requests: Iterable[Request], window_s: float) -> list[tuple[float, Request]]:
    """Shuffle the requests, and give each a random delay from the window's start, in increasing order.

    Both come from the operating system's randomness, never from a seed.
    """
    if not 0 <= window_s < float("inf"):
        raise LedgerError(f"A claim window must last zero or more seconds, not {window_s}.")
    generator = secrets.SystemRandom()
    shuffled = list(requests)
    generator.shuffle(shuffled)
    return list(zip(sorted(generator.uniform(0, window_s) for _ in shuffled), shuffled, strict=True))


def in_window(chain: Chain, requests: Iterable[Request], window_s: float) -> Iterator[Request]:
    """Yield each request when its time has come. On the embedded chain no real time passes."""
    elapsed_s = 0.0
    for delay_s, request in schedule(requests, window_s):
        chain.wait(delay_s - elapsed_s)
        elapsed_s = delay_s
        yield request


def relay_in_window(
    relayer: Relayer, claims: Iterable[Claim], window_s: float
) -> Iterator[tuple[ClaimBatch, Receipt]]:
    """Send the claims of all wallets, yielding each batch with its receipt."""
    for batch in in_window(relayer.sender.chain, relayer.split(claims), window_s):
        yield batch, relayer.send(batch)
