"""A device's own account of its work and its pay, by which its wallet checks the notes that it finds."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from isletguard.core.values import Document
from isletguard.ledger.rewards.commitments import PayStatement
from isletguard.ledger.rewards.notes import Pool
from isletguard.ledger.rewards.pools import PoolHistory
from isletguard.ledger.rewards.wallet import Note

PayVerdict = Literal["right", "wrong", "unchecked"]


class _Account(Document):
    format: str = "isletguard-pay/1"
    counted: dict[str, int] = Field(default_factory=dict)
    """By tier and round, the samples of each update that the device found under a recorded root."""
    uncounted: dict[str, int] = Field(default_factory=dict)
    """Likewise, the samples that the provider took off an update's count."""
    statement: PayStatement | None = None


@dataclass(frozen=True)
class PayCheck:
    """How the notes that a wallet finds in one run compare with those that it is due."""

    run_id: bytes
    found: int
    statement: PayStatement | None
    faults: tuple[str, ...]
    uncounted: int
    """How many of the samples that the device offered were left out of its counts."""

    @property
    def due(self) -> int | None:
        """The notes that the provider committed to, if it gave the device a statement."""
        return self.statement.notes if self.statement else None

    @property
    def verdict(self) -> PayVerdict:
        return "wrong" if self.faults else "right" if self.statement else "unchecked"

    def __str__(self) -> str:
        found = f"found {self.found} note{'s' * (self.found != 1)} of run {self.run_id[:4].hex()}"
        if self.statement is None:
            return f"{found}, and has no statement of what is due"
        if self.faults:
            return f"{found}, and the pay is WRONG: {'; '.join(self.faults)}"
        weight, totals = self.statement.weight, self.statement.totals
        share = f", with {weight / totals.weight:.1%} of the total weight" if totals.weight else ""
        lowered = f"; the provider did not count {self.uncounted:,} of its samples" * bool(self.uncounted)
        return f"{found}, as due by the rule {self.statement.terms.rule}{share}{lowered}"


@dataclass(frozen=True)
class PayBook:
    """Keeps a file for each run in a folder beside the wallet's file."""

    wallet_file: Path

    def count(self, run_id: bytes, tier: str, round_: int, samples: int, uncounted: int = 0) -> None:
        """Note that an update went into a round. Repeating it counts the update once."""
        account, key = self._account(run_id), f"{tier}-{round_}"
        account.counted[key] = samples
        if uncounted:
            account.uncounted[key] = uncounted
        account.write(self._path(run_id))

    def keep(self, statement: PayStatement) -> None:
        """Store a statement, which the caller has checked against the chain."""
        account = self._account(statement.run_id)
        account.model_copy(update={"statement": statement}).write(self._path(statement.run_id))

    def check(
        self, notes: Sequence[Note], history: PoolHistory, run_id: bytes | None = None
    ) -> list[PayCheck]:
        """Compare the wallet's `notes` with what is due, for each funded run that it has work or notes in."""
        found = Counter(note.pool.name.run_id for note in notes if not note.for_report)
        checks = []
        for each in [run_id] if run_id else dict.fromkeys(pool.name.run_id for pool in history.pools):
            if found[each] or self._path(each).exists():
                pools = [pool for pool in history.pools if pool.name.run_id == each]
                account = self._account(each)
                faults = tuple(_faults(account, found[each], pools))
                checks.append(
                    PayCheck(each, found[each], account.statement, faults, sum(account.uncounted.values()))
                )
        return checks

    def _account(self, run_id: bytes) -> _Account:
        return _Account.read(self._path(run_id)) if self._path(run_id).exists() else _Account()

    def _path(self, run_id: bytes) -> Path:
        wallet_file = self.wallet_file.resolve()
        return wallet_file.with_name(f"{wallet_file.name}.pay") / f"{run_id.hex()}.json"


def _faults(account: _Account, found: int, pools: Sequence[Pool]) -> Iterator[str]:
    """Yield each way in which the statement contradicts the pools, the device's own count, or itself."""
    if (statement := account.statement) is None:
        return
    terms, totals = statement.terms, statement.totals
    if found != statement.notes:
        yield f"it is due {statement.notes}"
    if (funded := sum(len(pool.notes) for pool in pools)) != totals.notes or terms.notes not in (
        None,
        funded,
    ):
        yield f"the run funded {funded} notes in all, and committed to {terms.notes or totals.notes}"
    agreed = terms.pool_size, terms.note_wei, terms.fee_wei
    if any((len(pool.notes), pool.note_wei, pool.fee_wei) != agreed for pool in pools):
        yield "a pool's size, note value or fee is not that of the terms"
    # A device that missed a receipt has done more than it can prove, never less.
    proven = {"samples": sum(account.counted.values()), "equal": len(account.counted)}.get(terms.rule, 0)
    if statement.weight < proven:
        yield f"its weight is stated as {statement.weight:,.0f}, but the rounds' roots prove {proven:,}"
    if statement.weight and totals.weight:
        share = totals.notes * min(statement.weight / totals.weight, 1)
        if statement.notes < max(math.floor(share - 1e-9) - totals.raised, 1):
            yield f"it was allotted {statement.notes}, but its weight gives it a share of {share:.1f}"
