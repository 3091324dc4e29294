"""Deploys the contracts, records where they are, checks their code, and names the runs that share them."""

import secrets
from pathlib import Path
from typing import Self

from pydantic import Field, field_validator

from isletguard.core.errors import InputError
from isletguard.core.values import Document
from isletguard.ledger.chain.artifact import CONTRACTS_VERSION, artifact
from isletguard.ledger.chain.connection import Address, Chain
from isletguard.ledger.chain.contract import Contract
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Call, Sender
from isletguard.ledger.errors import LedgerError, NodeRefusedError, RevertError

CONTRACTS = ("RoundRegistry", "RewardPools", "IncidentReports")
RUN_ID_BYTES = 16


class Deployment(Document):
    """Where a provider's contracts are. It is public, and all of that provider's runs can share it."""

    format: str = "isletguard-deployment/1"
    chain_id: int
    provider: Address
    first_block: int
    contracts: dict[str, Address]
    """Each contract's address, by its name."""
    transactions: tuple[str, ...]
    """The hashes of the transactions that made the contracts, in the same order."""
    version: int = Field(default=1, ge=1, le=CONTRACTS_VERSION)
    """That of the contracts. Files of version 1 do not state it."""

    @field_validator("contracts")
    @classmethod
    def _in_order(cls, contracts: dict[str, str]) -> dict[str, str]:
        if not contracts.keys() >= set(CONTRACTS):
            raise ValueError("a contract is missing")
        return {name: contracts[name] for name in CONTRACTS}

    @field_validator("transactions")
    @classmethod
    def _in_lower_case(cls, hashes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple("0x" + bytes.fromhex(each[2:]).hex() for each in hashes)

    def save(self, path: Path) -> None:
        """Write the deployment to a file that anyone may read."""
        self.write(path, public=True)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a deployment file, or raise InputError."""
        return cls.read(path, error=InputError)

    def receipts(self, chain: Chain) -> list[Receipt]:
        """Fetch the receipts of the transactions that made the contracts."""
        chain.locate(self.transactions, self.first_block)
        return [chain.receipt("deploy", transaction) for transaction in self.transactions]

    def is_on(self, chain: Chain) -> bool:
        """Return whether the chain has all the contracts, with exactly our code and made by our init code."""
        return chain.chain_id == self.chain_id and not (
            self.foreign_code(chain) or self.foreign_creations(chain)
        )

    def contract(self, chain: Chain, name: str) -> Contract:
        """Return the named contract on a chain, which must have this deployment's chain id."""
        if chain.chain_id != self.chain_id:
            raise LedgerError(
                f"{chain.name} is chain {chain.chain_id}, but the contracts are on chain {self.chain_id}. "
                "Use a node of that chain, or deploy again."
            )
        return Contract(chain, artifact(name, self.version), self.contracts[name], self.first_block)

    def foreign_code(self, chain: Chain) -> list[str]:
        """List the contracts whose code on the chain is absent, not ours, or bound to another provider."""
        contracts = [self.contract(chain, name) for name in CONTRACTS]
        return [
            contract.artifact.name
            for contract in contracts
            if chain.code(contract.address) != contract.artifact.code_deployed_by(self.provider)
        ]

    def foreign_creations(self, chain: Chain) -> list[str]:
        """List the contracts that the named transactions did not create with exactly our init code.

        Other init code can leave our code behind, with storage and events of its own choice. A node that
        has lost the blocks raises NodeError.
        """
        chain.locate(self.transactions, self.first_block)
        created = dict(zip(CONTRACTS, map(chain.creation, self.transactions), strict=False))
        return [
            name
            for name, address in self.contracts.items()
            if created.get(name) != (address, artifact(name, self.version).bytecode)
        ]

    def check_creations(self, chain: Chain) -> None:
        """Refuse a deployment that has `foreign_creations`."""
        if foreign := self.foreign_creations(chain):
            raise LedgerError(
                f"The deployment's transactions did not create {', '.join(foreign)} with IsletGuard's init "
                "code, so records or credits may have been planted. Do not use these contracts."
            )


def deploy_gas_limit(name: str) -> int:
    """Return enough gas to deploy the named contract."""
    # A byte costs 200 gas to store and 16 to send.
    return 100_000 + 230 * len(artifact(name).bytecode)


def deploy(provider: Sender) -> tuple[Deployment, list[Receipt]]:
    """Deploy all the contracts, with the sender as their provider.

    With the same journal, a second call finds the first's contracts.
    """
    receipts = [
        provider.send(Call("deploy", None, artifact(name).bytecode, deploy_gas_limit(name)))
        for name in CONTRACTS
    ]
    addresses = {
        name: str(receipt.contract_address) for name, receipt in zip(CONTRACTS, receipts, strict=True)
    }
    deployment = Deployment(
        chain_id=provider.chain.chain_id,
        provider=provider.address,
        first_block=receipts[0].block,
        contracts=addresses,
        transactions=tuple(receipt.hash for receipt in receipts),
        version=CONTRACTS_VERSION,
    )
    _check_executes(provider.chain, deployment)
    return deployment, receipts


def _check_executes(chain: Chain, deployment: Deployment) -> None:
    """Make one call to the new contracts, since a chain stores code that it cannot execute."""
    try:
        deployment.contract(chain, "RewardPools").read("unclaimedWei", bytes(32))
    except (NodeRefusedError, RevertError) as error:
        raise LedgerError(
            f"The contracts were deployed, but a call to them fails. They need a chain with the Berlin rules "
            f"or later. {error}"
        ) from error


def new_run_id() -> bytes:
    """Draw the id that keeps a run's records and pools apart from those of other runs on a deployment."""
    return secrets.token_bytes(RUN_ID_BYTES)


def check_run_id(run_id: bytes) -> None:
    """Refuse a run id of the wrong length."""
    if len(run_id) != RUN_ID_BYTES:
        raise LedgerError(f"A run id has {RUN_ID_BYTES} bytes, not {len(run_id)}.")
