"""One-time keys by ERC-5564 scheme 1: eq. 15 and 16 of Rahmadika et al."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from coincurve import PublicKey
from eth_hash.auto import keccak

from isletguard.ledger.crypto import curve
from isletguard.ledger.errors import LedgerError, LedgerInputError

_PREFIX = "st:eth:0x"


@dataclass(frozen=True)
class MetaAddress:
    """What a payee publishes: its compressed spend and view keys. `str` gives the ERC-5564 form."""

    spend: bytes
    view: bytes

    def __post_init__(self) -> None:
        for key in (self.spend, self.view):
            if len(key) != 33 or key[0] not in (2, 3) or not curve.is_point(int.from_bytes(key[1:])):
                raise LedgerError("A stealth meta-address needs two compressed secp256k1 keys.")

    def __str__(self) -> str:
        return _PREFIX + (self.spend + self.view).hex()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse the ERC-5564 form."""
        try:
            keys = bytes.fromhex(text.removeprefix(_PREFIX))
        except ValueError:
            keys = b""
        if not text.startswith(_PREFIX) or len(keys) != 66:
            raise LedgerError(f"A stealth meta-address is {_PREFIX} and 132 hexadecimal digits.")
        return cls(keys[:33], keys[33:])


@dataclass(frozen=True)
class Announcement:
    """A note's one-time key (its x), and what lets the owner recognise it."""

    key: int
    ephemeral: bytes
    view_tag: int

    @cached_property
    def ephemeral_point(self) -> PublicKey | None:
        """None if the funder announced something that is no point: the contract does not check."""
        try:
            return PublicKey(self.ephemeral)
        except ValueError:
            return None


@dataclass(frozen=True)
class StealthKeys:
    """A payee's two secrets: `view` recognises its notes, and `spend` is needed to claim them."""

    spend: int = field(repr=False)
    view: int = field(repr=False)

    def __post_init__(self) -> None:
        if not (0 < self.spend < curve.ORDER and 0 < self.view < curve.ORDER):
            raise LedgerInputError(
                "The spend and view secrets must each be above zero and below the curve's order."
            )

    @classmethod
    def generate(cls) -> Self:
        """Draw new secrets."""
        return cls(curve.random_scalar(), curve.random_scalar())

    @property
    def meta_address(self) -> MetaAddress:
        return MetaAddress(
            curve.times_generator(self.spend).format(), curve.times_generator(self.view).format()
        )

    def secret_of(self, announcement: Announcement) -> int | None:
        """Return a note's one-time secret (eq. 16), or None if the note is someone else's."""
        if announcement.ephemeral_point is None:
            return None
        shared = _shared_secret(self.view, announcement.ephemeral_point)
        if shared[0] != announcement.view_tag:
            return None
        secret = (self.spend + int.from_bytes(shared)) % curve.ORDER
        return secret if curve.x_only(secret)[0] == announcement.key else None


def announce(payee: MetaAddress, ephemeral_secret: int) -> Announcement:
    """Derive a one-time key for the payee (eq. 15), with what lets the payee recognise it."""
    shared = _shared_secret(ephemeral_secret, PublicKey(payee.view))
    key = PublicKey(payee.spend).add(shared)
    return Announcement(key.point()[0], curve.times_generator(ephemeral_secret).format(), shared[0])


def _shared_secret(secret: int, point: PublicKey) -> bytes:
    return keccak(curve.times(secret, point).format())
