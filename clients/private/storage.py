"""Stores a member's keys, the helper that it trusts, and its latest updates."""

from dataclasses import dataclass
from pathlib import Path

from isletguard.core.errors import DistrustError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.fl.network import Tier
from isletguard.fl.private.keys import HelperKeys, MemberKeys, SecretKeys
from isletguard.fl.private.rounds import CountedUpdate
from isletguard.fl.vdaf.field import FIELD64
from isletguard.fl.vdaf.prio3 import ReportOutput


@dataclass(frozen=True)
class MemberFolder:
    """Reads and writes the files that a device needs for private training."""

    folder: Path

    def secret_keys(self) -> SecretKeys:
        """Return the member's keys, which are made if absent."""
        return SecretKeys.load_or_create(self.folder / "keys.json")

    def public_keys(self) -> MemberKeys:
        """Return the keys that the helper's operator pins."""
        return self.secret_keys().public()

    def pin(self, helper: HelperKeys) -> None:
        """Trust this helper and no other. From then on the device refuses open training."""
        helper.write(self.folder / "helper.json")

    def unpin(self) -> None:
        """Trust no helper, so that the device can take part in open training."""
        (self.folder / "helper.json").unlink(missing_ok=True)

    def helper(self) -> HelperKeys | None:
        """Return the pinned helper, if there is one."""
        return HelperKeys.read(path) if (path := self.folder / "helper.json").exists() else None

    def has_agreed(self, agreement: bytes) -> bool:
        """Return whether the member has checked the charter, design and seed that have this hash."""
        return self._charter_path(agreement).exists()

    def agree(self, agreement: bytes, charter: bytes) -> None:
        write_atomic(self._charter_path(agreement), charter)

    def keep_update(self, tier: Tier, round_: int, update: ReportOutput) -> None:
        """Store an update before it is sent, since the next one may have to be compared with it."""
        write_atomic(self._update_path(tier, round_, update.tag), update.encode(FIELD64))

    def update(self, counted: CountedUpdate, dimension: int) -> ReportOutput:
        """Return the update that the aggregators last counted."""
        if not (path := self._update_path(counted.tier, counted.round, counted.tag)).exists():
            raise DistrustError(f"it no longer has its update of {counted.tier} round {counted.round}")
        return ReportOutput.decode(FIELD64, read_bytes(path), dimension + 1)

    def delete_updates(self, tier: Tier, up_to_round: int, counted: CountedUpdate | None) -> None:
        """Delete a tier's updates up to a round, except the one that was last counted."""
        kept = counted and self._update_path(counted.tier, counted.round, counted.tag)
        for path in (self.folder / "updates").glob(f"{tier}-*"):
            if path != kept and int(path.name.split("-")[1]) <= up_to_round:
                path.unlink()

    def _charter_path(self, agreement: bytes) -> Path:
        return self.folder / "charters" / f"{agreement.hex()}.json"

    def _update_path(self, tier: Tier, round_: int, tag: bytes) -> Path:
        return self.folder / "updates" / f"{tier}-{round_:03}-{tag.hex()}.bin"
