"""The provider's private evidence of its pay, from which the commitments, statements and notes all follow.

Its secret shows whose each note is, as the provider knows anyway. It shows nothing of who made a claim.
"""

import hashlib
import math
from collections.abc import Mapping
from itertools import chain
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from isletguard.core.values import Value
from isletguard.fl.messages import DeviceName, Hash
from isletguard.fl.network import Tier
from isletguard.ledger.crypto import merkle
from isletguard.ledger.registry import Record
from isletguard.ledger.rewards import commitments
from isletguard.ledger.rewards.allocation import allocate
from isletguard.ledger.rewards.commitments import LeafProof, PayStatement, PayTerms, PayTotals

AGREEMENT, ALLOCATION = "pay-terms", "pay-allocation"
_FEWEST_IN_A_TOTAL = 3


class Allocation(Value):
    """The rule's weights and the notes that they give, by device. One that earned nothing is left out."""

    weights: dict[DeviceName, PositiveFloat] = Field(min_length=1)
    notes: dict[DeviceName, PositiveInt] = Field(min_length=1)

    @classmethod
    def of(cls, weights: Mapping[str, float], terms: PayTerms) -> Self:
        """Share out the notes in proportion to the weights."""
        return cls(weights=dict(weights), notes=allocate(weights, terms.pool_size, terms.notes))


class Agreement(Value):
    """What is fixed before training: the terms, the payees, and all else that a rule may depend on."""

    run_id: bytes
    terms: PayTerms
    payees: dict[DeviceName, str]  # each member's meta-address
    patients: dict[DeviceName, PositiveInt]
    most_samples: dict[DeviceName, Annotated[dict[Tier, PositiveInt], Field(min_length=len(Tier))]]
    validation_sha256: Hash  # of the provider's own data, on which a utility is measured
    secret: Hash = Field(repr=False)

    @model_validator(mode="after")
    def _describes_each_member(self) -> Self:
        if not self.payees or not self.payees.keys() == self.patients.keys() == self.most_samples.keys():
            raise ValueError("its parts name different members")
        return self

    def terms_record(self) -> Record:
        """Return the record that commits to all of this."""
        return commitments.terms_record(self.run_id, self.terms, merkle.root(self._payee_leaves()))

    def allocation_record(self, allocation: Allocation) -> Record:
        """Return the record that commits to an allocation."""
        root = merkle.root(self._share_leaves(allocation))
        return commitments.allocation_record(self.run_id, self._totals(allocation), root)

    def statements(self, allocation: Allocation) -> dict[str, PayStatement]:
        """Return each member's statement, which shows it nothing of another's weight or notes."""
        enrolled, allocated = map(merkle.proofs, (self._payee_leaves(), self._share_leaves(allocation)))
        totals = self._totals(allocation)
        return {
            name: PayStatement(
                run_id=self.run_id,
                terms=self.terms,
                totals=totals,
                weight=allocation.weights.get(name, 0),
                notes=allocation.notes.get(name, 0),
                enrolled=LeafProof(salt=self._derive("payee", name), siblings=enrolled[index]),
                allocated=LeafProof(salt=self._derive("share", name), siblings=allocated[index]),
            )
            for index, name in enumerate(sorted(self.payees))
        }

    @property
    def note_secret(self) -> int:
        """The secret from which the notes' one-time keys are derived."""
        return int.from_bytes(self._derive("notes"))

    def _totals(self, allocation: Allocation) -> PayTotals:
        weights, notes = allocation.weights.values(), sum(allocation.notes.values())
        total = math.fsum(weights)
        return PayTotals(
            notes=notes,
            weight=total if len(weights) >= _FEWEST_IN_A_TOTAL else None,
            raised=sum(weight / total * notes < 1 for weight in weights),
            salt=self._derive("totals"),
        )

    def _payee_leaves(self) -> list[bytes]:
        """Return a leaf for each member, and a last one for the rule's other inputs."""
        payees = sorted(self.payees.items())
        counts = (
            (self.patients[name], *(self.most_samples[name][tier] for tier in Tier)) for name, _ in payees
        )
        inputs = self.validation_sha256 + " ".join(map(str, chain.from_iterable(counts))).encode()
        return [
            *(commitments.payee_leaf(name, keys, self._derive("payee", name)) for name, keys in payees),
            merkle.commitment(hashlib.sha256(inputs).digest(), 0, self._derive("inputs")),
        ]

    def _share_leaves(self, allocation: Allocation) -> list[bytes]:
        weights, notes = allocation.weights, allocation.notes
        return [
            commitments.share_leaf(
                name, keys, weights.get(name, 0), notes.get(name, 0), self._derive("share", name)
            )
            for name, keys in sorted(self.payees.items())
        ]

    def _derive(self, *purpose: str) -> bytes:
        return hashlib.sha256(self.secret + " ".join(purpose).encode()).digest()
