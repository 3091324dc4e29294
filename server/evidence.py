"""Stores the provider's private evidence of each round: each update, its sample count and its salt.

With it an auditor can recompute the round's root and its model. It never goes to the chain or to IPFS.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import PositiveInt, ValidationError
from safetensors import SafetensorError

from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.values import OMITTED_IF_EMPTY, Value
from isletguard.fl import network
from isletguard.fl.messages import DeviceName, Hash, Inclusion
from isletguard.fl.network import Tier
from isletguard.ledger.crypto import merkle
from isletguard.ledger.errors import LedgerError
from isletguard.server.aggregation import WeightedUpdate
from isletguard.server.screening import Rejection


class Accepted(Value):
    """What a round's Merkle tree commits to for one accepted update."""

    name: DeviceName
    samples: PositiveInt
    update_sha256: Hash
    salt: Hash
    # What the device reported to a user's strategy. Only the model that follows from it is committed to.
    train_loss: Annotated[float | None, OMITTED_IF_EMPTY] = None


class RoundEvidence(Value):
    """The format of round.json, which lists a round's accepted, refused and absent devices."""

    format: Literal["isletguard-evidence/1"] = "isletguard-evidence/1"
    tier: Tier
    round: int
    accepted: tuple[Accepted, ...]
    refused: dict[DeviceName, Rejection]
    absent: dict[DeviceName, str]  # with the reason
    unasked: Annotated[tuple[DeviceName, ...], OMITTED_IF_EMPTY] = ()

    @property
    def asked(self) -> set[str]:
        return {*(each.name for each in self.accepted), *self.refused, *self.absent}

    def encode(self) -> bytes:
        """Return the file's exact bytes."""
        return self.model_dump_json(indent=1).encode()

    def root(self) -> bytes:
        """Return the Merkle root of the accepted updates, which the chain records."""
        return merkle.root(self._leaves())

    def inclusions(self) -> dict[str, Inclusion]:
        """Return, for each accepted device, the proof that its update is under the root."""
        return {
            entry.name: Inclusion(samples=entry.samples, salt=entry.salt, siblings=siblings)
            for entry, siblings in zip(self.accepted, merkle.proofs(self._leaves()), strict=True)
        }

    def _leaves(self) -> list[bytes]:
        return [merkle.commitment(entry.update_sha256, entry.samples, entry.salt) for entry in self.accepted]


@dataclass(frozen=True)
class EvidenceFolder:
    """A run's evidence on the disk, with a folder for each round."""

    folder: Path

    def path(self, tier: Tier, round_: int) -> Path:
        """Return the path of a round's round.json."""
        return self.folder / f"{tier}-{round_:03}" / "round.json"

    def update_path(self, tier: Tier, round_: int, name: str) -> Path:
        """Return the path of the weights that a device sent in a round."""
        return self.path(tier, round_).with_name(f"{name}.safetensors")

    def load(self, tier: Tier, round_: int) -> RoundEvidence:
        """Read a round's evidence, if the file is this round's and exactly as `keep` writes one."""
        path = self.path(tier, round_)
        content, damaged = read_bytes(path), LedgerError(f"{path} was changed or is damaged.")
        try:
            evidence = RoundEvidence.model_validate_json(content)
        except ValidationError:
            raise damaged from None
        if evidence.encode() != content or (evidence.tier, evidence.round) != (tier, round_):
            raise damaged
        return evidence

    def updates(self, evidence: RoundEvidence) -> list[WeightedUpdate]:
        """Read a round's accepted updates, and check each against its recorded hash."""
        weighted_updates = []
        for entry in evidence.accepted:
            content = read_bytes(self.update_path(evidence.tier, evidence.round, entry.name))
            if hashlib.sha256(content).digest() != entry.update_sha256:
                raise LedgerError(f"the update of {entry.name} is not the one under the recorded root")
            try:
                weighted_updates.append(
                    WeightedUpdate(entry.name, network.decode(content), entry.samples, entry.train_loss)
                )
            except (SafetensorError, KeyError, TypeError) as error:
                raise LedgerError(f"the update of {entry.name} is not a file of weights") from error
        return weighted_updates

    def keep(
        self,
        tier: Tier,
        round_: int,
        weighted_updates: Sequence[WeightedUpdate],
        refused: Mapping[str, Rejection],
        absent: Mapping[str, str],
        unasked: Sequence[str] = (),
    ) -> None:
        """Store a round's updates, each with a new salt. The round counts once round.json is written."""
        accepted = []
        for each in weighted_updates:
            write_atomic(self.update_path(tier, round_, each.name), network.encode(each.weights))
            sha256 = network.digest(each.weights)
            accepted.append(
                Accepted(
                    name=each.name,
                    samples=each.samples,
                    update_sha256=sha256,
                    salt=merkle.new_salt(),
                    train_loss=each.train_loss,
                )
            )
        evidence = RoundEvidence(
            tier=tier,
            round=round_,
            accepted=tuple(accepted),
            refused=dict(refused),
            absent=dict(absent),
            unasked=tuple(unasked),
        )
        write_atomic(self.path(tier, round_), evidence.encode())
