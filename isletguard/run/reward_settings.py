"""Defines the settings of a run's rewards, and their defaults for a number of devices."""

from decimal import ROUND_DOWN, Decimal
from typing import Self

from pydantic import Field, ValidationInfo, model_validator

from isletguard.core.values import Value
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.rewards.allocation import max_notes
from isletguard.ledger.rewards.notes import MAX_POOL_SIZE, MIN_POOL_SIZE, RewardTerms

_POOL_SIZES = (16, 64, 256)


def _pool_size(devices: int, *, equal_pay: bool) -> int:
    """Return the largest usual size with a device for each note, or one that suits equal pay."""
    size = max((size for size in _POOL_SIZES if size <= devices), default=_POOL_SIZES[0])
    return devices * max(size // devices, 1) if equal_pay and devices <= MAX_POOL_SIZE else size


class Rewards(Value):
    """Sets the size of a pool, the value of a note, and the window in which claims are collected."""

    pool_size: int = Field(default=_POOL_SIZES[0], ge=MIN_POOL_SIZE, le=MAX_POOL_SIZE)
    """Unless it is given, a run's settings choose it by the number of devices."""
    note_ether: float = Field(default=0.05, gt=0, le=1000)
    total_ether: float | None = Field(default=None, gt=0, le=1000)
    """The worth of all notes together, from which a run's settings then derive that of one."""
    claim_window_s: float = Field(default=10.0, ge=0, le=86_400)

    @property
    def note_wei(self) -> int:
        return int(Decimal(str(self.note_ether)) * 10**18)

    def terms(self) -> RewardTerms:
        return RewardTerms(self.pool_size, self.note_wei)

    def sized_for(self, devices: int, *, equal_pay: bool) -> "Rewards":
        """Choose the pool size unless it is given, and share out a total that is given among the notes."""
        given, derived = self.model_fields_set, dict(self)
        if "pool_size" not in given:
            derived["pool_size"] = _pool_size(devices, equal_pay=equal_pay)
        if self.total_ether is not None:
            note_ether = Decimal(str(self.total_ether)) / max_notes(devices, derived["pool_size"])
            derived["note_ether"] = float(note_ether.quantize(Decimal("1e-12"), ROUND_DOWN))
            if "note_ether" in given and self.note_ether != derived["note_ether"]:
                raise ValueError("give note_ether or total_ether, not both")
        if derived == dict(self):
            return self
        # They stay unset, so that a stopped run can tell them from what the user asked for.
        return Rewards.model_construct(given, **dict(Rewards.model_validate(derived)))

    @model_validator(mode="after")
    def _is_worth_claiming(self, info: ValidationInfo) -> Self:
        # A stored run was checked against the fees of the release that began it.
        if info.mode == "json":
            return self
        try:
            self.terms()
        except LedgerError as error:
            raise ValueError(str(error)) from error
        return self
