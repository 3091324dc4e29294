"""Deploys the contracts, remembers where they are, and checks that the code there is ours."""

import secrets
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from isletguard.core.files import read_document, write_document
from isletguard.ledger.chain.artifact import artifact
from isletguard.ledger.chain.connection import Chain, checksum
from isletguard.ledger.chain.contract import Contract
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Call, Sender
from isletguard.ledger.errors import LedgerError

FORMAT = "isletguard-deployment/1"
CONTRACTS = ("RoundRegistry", "RewardPools", "IncidentReports")


RUN_ID_BYTES = 16


def new_run_id() -> bytes:
    return secrets.token_bytes(RUN_ID_BYTES)


def check_run_id(run_id: bytes) -> None:
    if len(run_id) != RUN_ID_BYTES:
        raise LedgerError(f"A run id has {RUN_ID_BYTES} bytes, not {len(run_id)}.")


@dataclass(frozen=True)
class Deployment:
    """All public. Any number of runs by the same provider can share one."""

    chain_id: int
    provider: str
    first_block: int
    contracts: dict[str, str]
    """Name to address."""
    transactions: tuple[str, ...]
    """Those that made the contracts, in the same order."""

    def save(self, path: Path) -> None:
        write_document(path, FORMAT, asdict(self), public=True)

    @classmethod
    def load(cls, path: Path) -> Self:
        with read_document(path, FORMAT) as fields:
            contracts: dict[str, str] = {name: checksum(fields["contracts"][name]) for name in CONTRACTS}
            transactions = tuple("0x" + bytes.fromhex(each[2:]).hex() for each in fields["transactions"])
            provider = checksum(fields["provider"])
            return cls(int(fields["chain_id"]), provider, int(fields["first_block"]), contracts, transactions)

    def receipts(self, chain: Chain) -> list[Receipt]:
        return [chain.receipt("deploy", transaction) for transaction in self.transactions]

    def is_on(self, chain: Chain) -> bool:
        return chain.chain_id == self.chain_id and not self.foreign_code(chain)

    def contract(self, chain: Chain, name: str) -> Contract:
        if chain.chain_id != self.chain_id:
            raise LedgerError(
                f"{chain.name} is chain {chain.chain_id}, but the contracts are on chain {self.chain_id}. "
                "Use a node of that chain, or deploy again."
            )
        return Contract(chain, artifact(name), self.contracts[name], self.first_block)

    def foreign_code(self, chain: Chain) -> list[str]:
        """The contracts whose code on the chain is absent, not ours, or bound to another provider."""
        contracts = [self.contract(chain, name) for name in CONTRACTS]
        return [
            contract.artifact.name
            for contract in contracts
            if chain.code(contract.address) != contract.artifact.code_deployed_by(self.provider)
        ]


def deploy_gas_limit(name: str) -> int:
    # A byte costs 200 gas to store and 16 to send.
    return 100_000 + 230 * len(artifact(name).bytecode)


def deploy(provider: Sender) -> tuple[Deployment, list[Receipt]]:
    """The sender becomes the provider. With the same journal, a second call finds the first's contracts."""
    receipts = [
        provider.send(Call("deploy", None, artifact(name).bytecode, deploy_gas_limit(name)))
        for name in CONTRACTS
    ]
    addresses = {
        name: str(receipt.contract_address) for name, receipt in zip(CONTRACTS, receipts, strict=True)
    }
    hashes = tuple(receipt.hash for receipt in receipts)
    return Deployment(
        provider.chain.chain_id, provider.address, receipts[0].block, addresses, hashes
    ), receipts
