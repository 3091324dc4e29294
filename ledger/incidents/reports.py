"""Anonymous incident reports on the chain: the ring-signed transaction of Rahmadika et al., eq. 13 and 14."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto import ring
from isletguard.ledger.crypto.curve import hash_words, tag
from isletguard.ledger.crypto.ring import Signature, Statement
from isletguard.ledger.errors import LedgerInputError, RefusedError
from isletguard.ledger.incidents.encryption import ReportKey, check_sealed
from isletguard.ledger.incidents.members import Members
from isletguard.ledger.ipfs.unixfs import cid_of_sha256

EPOCH_S = 24 * 3600
_PUBLISH_GAS_LIMIT = 70_000


@dataclass(frozen=True)
class Epoch:
    """A day (UTC) on one deployment. A member has one key image in it."""

    chain_id: int
    contract: str
    number: int

    @cached_property
    def scope(self) -> bytes:
        return hash_words(tag("epoch"), self.chain_id, int(self.contract, 16), self.number)

    def statement(self, keys: tuple[int, ...], content_sha256: bytes) -> Statement:
        """Return what a report signs."""
        return Statement(
            hash_words(tag("report"), self.scope, hash_words(*keys), content_sha256), self.scope, keys
        )


@dataclass(frozen=True)
class SignedReport:
    """An encrypted report with its ring and signature. It is all that a relayer learns."""

    sealed: bytes
    epoch: int
    keys: tuple[int, ...]
    signature: Signature


@dataclass(frozen=True)
class FiledReport:
    """A report as the chain records it: the hash of its content, its epoch and its key image."""

    content_sha256: bytes
    epoch: Epoch
    image_x: int
    transaction: str
    block: int

    @property
    def cid(self) -> str:
        return cid_of_sha256(self.content_sha256)


class Incidents:
    """Checks, files and lists reports in the IncidentReports contract."""

    def __init__(self, chain: Chain, deployment: Deployment) -> None:
        self.chain = chain
        self.contract = deployment.contract(chain, "IncidentReports")
        self.members = Members(chain, deployment)

    def publish_key(self, provider: Sender, key: ReportKey) -> Receipt:
        """Publish the key to which reports are encrypted. This is done once, before the first report."""
        return self.contract.send(
            provider, "publish_key", "publishEncryptionKey", (key.public,), gas=_PUBLISH_GAS_LIMIT
        )

    def has_key(self) -> bool:
        """Return whether the provider has published its key for reports."""
        return any(self.contract.read("encryptionKey")[0])

    def encryption_key(self) -> bytes:
        """Return the provider's public key for reports, which must be published."""
        if not self.has_key():
            raise LedgerInputError("The provider has published no key for reports yet. Ask it to.")
        return self.contract.read("encryptionKey")[0]

    def epoch(self, number: int | None = None) -> Epoch:
        """Return the epoch with this number, or by default the one in which the next block will fall."""
        number = self.chain.now() // EPOCH_S if number is None else number
        return Epoch(self.chain.chain_id, self.contract.address, number)

    def check(self, report: SignedReport) -> None:
        """Refuse what the contract would refuse now, and content that is no sealed report."""
        check_sealed(report.sealed)
        self.members.member_list().check_ring(report.keys)
        sha256, epoch = hashlib.sha256(report.sealed).digest(), self.epoch()
        if report.epoch != epoch.number:
            raise RefusedError(f"The report is for epoch {report.epoch}, not {epoch.number}. Write it again.")
        if not ring.verify(epoch.statement(report.keys, sha256), report.signature):
            raise RefusedError("The report's signature is not valid for its content, ring and epoch.")
        for filed in self.reports():
            if filed.image_x == report.signature.image_x and filed.content_sha256 != sha256:
                raise RefusedError(
                    "This member has filed a report today (UTC). The next can follow tomorrow."
                )

    def gas_limit(self, report: SignedReport) -> int:
        """Return enough gas to file this report."""
        # The contract pays an ecrecover for each base candidate that it tries.
        candidates = sum(1 + ring.base_attempt(self.epoch(report.epoch).scope, key) for key in report.keys)
        return 100_000 + 17_000 * len(report.keys) + 4_000 * candidates

    def relay(self, relayer: Sender, report: SignedReport, store: Callable[[bytes], object]) -> Receipt:
        """Check a report, keep its content with `store` (`ContentStore.put`, `Kubo.pin`), and file it."""
        self.chain.catch_up()
        # Before storing, or one member could fill the store with reports that the contract refuses.
        self.check(report)
        store(report.sealed)
        return self.contract.send(
            relayer,
            "file_report",
            "file",
            (hashlib.sha256(report.sealed).digest(), report.epoch, report.keys, report.signature),
            gas=self.gas_limit(report),
            ring_size=len(report.keys),
        )

    def reports(self) -> tuple[FiledReport, ...]:
        """Return all filed reports, oldest first."""
        return tuple(
            FiledReport(sha256, self.epoch(number), image_x, log.transaction, log.block)
            for log, (sha256, number, image_x) in self.contract.events("ReportFiled")
        )

    def signature_of(self, report: FiledReport) -> tuple[Statement, Signature] | None:
        """Read a report's statement and signature from its transaction, or return None if it hides them."""
        arguments = self.contract.arguments_of(report.transaction, "file")
        if arguments is None:
            return None
        _, _, keys, signature = arguments
        return report.epoch.statement(keys, report.content_sha256), ring.signature_from_abi(signature)
