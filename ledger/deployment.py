"""Deploys the contracts, remembers where they are, and checks that the code there is ours."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from ledger.artifact import artifact
from ledger.chain import Chain, checksum
from ledger.contract import Contract
from ledger.errors import LedgerError
from ledger.files import read_document, write_document
from ledger.gas import Receipt
from ledger.sender import Call, Sender

FORMAT = "isletguard-deployment/1"
CONTRACTS = ("RoundRegistry", "RewardPools", "IncidentReports")


@dataclass(frozen=True)
class Deployment:
    """All public. Any number of runs by the same provider can share one."""

    chain_id: int
    provider: str
    first_block: int
    contracts: dict[str, str]
    """Name to address."""

    def save(self, path: Path) -> None:
        write_document(path, FORMAT, asdict(self), public=True)

    @classmethod
    def load(cls, path: Path) -> Self:
        with read_document(path, FORMAT) as fields:
            contracts: dict[str, str] = {name: checksum(fields["contracts"][name]) for name in CONTRACTS}
            return cls(
                int(fields["chain_id"]), checksum(fields["provider"]), int(fields["first_block"]), contracts
            )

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


def deploy(provider: Sender) -> tuple[Deployment, list[Receipt]]:
    """The sender becomes the provider. With the same journal, a second call finds the first's contracts."""
    receipts = []
    for name in CONTRACTS:
        bytecode = artifact(name).bytecode
        # A byte costs 200 gas to store and 16 to send.
        receipts.append(provider.send(Call("deploy", None, bytecode, gas=100_000 + 230 * len(bytecode))))
    addresses = {
        name: str(receipt.contract_address) for name, receipt in zip(CONTRACTS, receipts, strict=True)
    }
    return Deployment(provider.chain.chain_id, provider.address, receipts[0].block, addresses), receipts
