"""A compiled contract: its code, and the encoding of its calls, events and errors."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any, Self

import eth_abi
from eth_hash.auto import keccak
from eth_utils import abi_to_signature, get_abi_input_types, get_abi_output_types

from isletguard.ledger.errors import LedgerError

CONTRACTS_VERSION = 2
"""The version that is deployed today. IsletGuard 0.1.0 and 0.2.0 deployed version 1."""


@dataclass(frozen=True)
class AbiEntry:
    """A function, event or error in a contract's ABI."""

    name: str
    digest: bytes
    inputs: tuple[str, ...]
    """An event's indexed inputs are left out: they are in its topics."""
    outputs: tuple[str, ...]

    @property
    def selector(self) -> bytes:
        return self.digest[:4]

    def encode(self, arguments: Sequence[Any]) -> bytes:
        """Return the calldata of a call with these arguments."""
        return self.selector + eth_abi.encode(self.inputs, arguments)


@dataclass(frozen=True)
class Artifact:
    """A contract's ABI and bytecode, as scripts/dev/build_contracts.py writes them."""

    name: str
    members: dict[str, AbiEntry]
    bytecode: bytes
    deployed_bytecode: bytes
    immutable_offsets: tuple[int, ...]

    @classmethod
    def parse(cls, name: str, text: str) -> Self:
        """Parse an artifact's JSON."""
        fields = json.loads(text)
        if fields["format"] != 1:
            raise LedgerError(f"The artifact of {name} has an unknown format. Build the contracts again.")
        return cls(
            name,
            {entry["name"]: _abi_entry(entry) for entry in fields["abi"] if "name" in entry},
            bytes.fromhex(fields["bytecode"]),
            bytes.fromhex(fields["deployed_bytecode"]),
            tuple(fields["immutable_offsets"]),
        )

    def code_deployed_by(self, provider: str) -> bytes:
        """Return the code to expect on the chain. The provider's address is the only immutable."""
        code = bytearray(self.deployed_bytecode)
        for offset in self.immutable_offsets:
            code[offset : offset + 32] = int(provider, 16).to_bytes(32)
        return bytes(code)


@cache
def artifact(name: str, version: int = CONTRACTS_VERSION) -> Artifact:
    """Load the artifact of one of the contracts that ship with the package."""
    file = f"{name}.json" if version == CONTRACTS_VERSION else f"{name}.v{version}.json"
    return Artifact.parse(name, (resources.files("isletguard.contracts") / "artifacts" / file).read_text())


def _abi_entry(entry: Any) -> AbiEntry:
    unindexed = entry | {"inputs": [field for field in entry["inputs"] if not field.get("indexed")]}
    outputs = get_abi_output_types(entry) if entry["type"] == "function" else ()
    digest = keccak(abi_to_signature(entry).encode())
    return AbiEntry(entry["name"], digest, tuple(get_abi_input_types(unindexed)), tuple(outputs))
