"""What an incident report says, and its encryption to the provider by HPKE (RFC 9180) at one fixed size."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hpke import AEAD, KDF, KEM, Suite
from pydantic import Field

from isletguard.core.values import Document
from isletguard.ledger.crypto.stealth import MetaAddress
from isletguard.ledger.errors import LedgerError, LedgerInputError, RefusedError

MAGIC = b"isletguard-report/1\n"
PLAINTEXT_BYTES = 4096
SEALED_BYTES = len(MAGIC) + 32 + PLAINTEXT_BYTES + 16
_SUITE = Suite(KEM.X25519, KDF.HKDF_SHA256, AEAD.CHACHA20_POLY1305)


@dataclass(frozen=True)
class Incident:
    """What a member reports: the fields of eq. 14 of Rahmadika et al.

    They may hold health data, and so stay out of reprs.
    """

    kind: str = field(repr=False)
    description: str = field(repr=False)
    details: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if not all(isinstance(text, str) for text in (self.kind, self.description, self.details)):
            raise LedgerInputError("An incident's kind, description and details must be text.")
        if not self.kind.strip() or not self.description.strip():
            raise LedgerInputError("An incident needs a kind and a description.")


@dataclass(frozen=True)
class ReportContent:
    """The plaintext of a report."""

    incident: Incident
    payee: MetaAddress
    """Where the reward goes."""


def seal(content: ReportContent, encryption_key: bytes, scope: bytes) -> bytes:
    """Pad a report to the fixed size, and encrypt it to the provider's key for one epoch's `scope`."""
    incident = content.incident
    fields = [incident.kind, incident.description, incident.details, str(content.payee)]
    plaintext = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
    if len(plaintext) > PLAINTEXT_BYTES:
        raise LedgerInputError(
            f"The report is {len(plaintext) - PLAINTEXT_BYTES} bytes too long. Shorten it."
        )
    try:
        key = X25519PublicKey.from_public_bytes(encryption_key)
        return MAGIC + _SUITE.encrypt(plaintext.ljust(PLAINTEXT_BYTES), key, info=MAGIC + scope)
    except ValueError as error:
        raise LedgerInputError("The provider's encryption key is not a usable X25519 key.") from error


def check_sealed(content: bytes) -> None:
    """Refuse content that lacks the size or the header of an encrypted report."""
    if len(content) != SEALED_BYTES or not content.startswith(MAGIC):
        raise RefusedError("The content is not a sealed report of version 1.")


class _ReportKeyFile(Document):
    format: str = "isletguard-report-key/1"
    key: bytes = Field(repr=False, min_length=32, max_length=32)


@dataclass(frozen=True)
class ReportKey:
    """The provider's key for reading reports."""

    secret: X25519PrivateKey = field(repr=False)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the key from its file."""
        return cls(X25519PrivateKey.from_private_bytes(_ReportKeyFile.read(path).key))

    @classmethod
    def load_or_create(cls, path: Path) -> Self:
        """Read the key from an owner-only file, which is made if absent."""
        if not path.exists():
            secret = X25519PrivateKey.generate().private_bytes_raw()
            _ReportKeyFile(key=secret).write(path, replace=False)
        return cls.load(path)

    @property
    def public(self) -> bytes:
        return self.secret.public_key().public_bytes_raw()

    def open(self, sealed: bytes, scope: bytes) -> ReportContent:
        """Decrypt a report that was sealed for this epoch's `scope`."""
        check_sealed(sealed)
        try:
            plaintext = _SUITE.decrypt(sealed.removeprefix(MAGIC), self.secret, info=MAGIC + scope)
        except (InvalidTag, ValueError):
            raise LedgerError("The report was not encrypted to this key for its epoch.") from None
        try:
            kind, description, details, payee = json.loads(plaintext)
            return ReportContent(Incident(kind, description, details), MetaAddress.parse(payee))
        except LedgerInputError:  # It is a ValueError too, and says more than the message below.
            raise
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise LedgerError("The report decrypts, but does not hold a report's four fields.") from None
