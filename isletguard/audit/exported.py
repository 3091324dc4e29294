"""Exports what an audit read from the chain, so that an outsider can repeat the audit without a node."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from eth_hash.auto import keccak
from eth_keys.exceptions import BadSignature
from eth_utils import ValidationError
from rlp.exceptions import RLPException

from isletguard.audit.models import RecordIndex
from isletguard.audit.results import Failure
from isletguard.core.errors import InputError
from isletguard.core.values import Document
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.chain.signed import SignedTransaction, raw_transaction
from isletguard.ledger.chain.transcript import NodeAnswer, Transcript, TranscriptProvider
from isletguard.ledger.registry import Registry, record_call

_MAX_BYTES = 256 * 2**20


class ChainEvidence(Document):
    """A node's answers to one run's audit. All of it is public on the chain."""

    format: str = "isletguard-chain-evidence/1"
    development: bool
    """Whether the chain was embedded or for development, and so could be rewritten."""
    answers: tuple[NodeAnswer, ...]

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file of evidence, or raise InputError."""
        if path.is_file() and path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over {_MAX_BYTES // 2**20} MiB, the limit for a chain's evidence")
        return cls.read(path, error=InputError)

    def chain(self) -> Chain:
        """Open a chain that answers from this evidence."""
        return Chain(TranscriptProvider(Transcript(self.answers)), "The evidence")


def check_authorship(chain: Chain, deployment: Deployment, records: RecordIndex) -> Iterator[Failure]:
    """Check that the provider's key signed each record. This takes no trust in the node or the file."""
    registry = Registry(chain, deployment)
    contract = registry.contract
    for key, mined in records.items():
        try:
            raw = raw_transaction(chain.mined_transaction(mined.transaction).fields)
            signed = SignedTransaction.decode(raw)
        except (KeyError, TypeError, ValueError, BadSignature, RLPException, ValidationError):
            yield Failure("its transaction is damaged, or of a kind that IsletGuard does not send", *key)
            continue
        function, arguments = record_call(mined.record, registry.countersignature_of(mined))
        if (
            "0x" + keccak(raw).hex() != mined.transaction
            or (signed.sender, signed.chain_id) != (deployment.provider, deployment.chain_id)
            or (signed.to, signed.data)
            != (contract.address, contract.artifact.members[function].encode(arguments))
        ):
            yield Failure("the provider's key did not sign this record", *key)
