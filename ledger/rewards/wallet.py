"""A device's wallet. Its two secrets and the chain give every note and payout: it keeps nothing else."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field

from isletguard.core.errors import InputError
from isletguard.core.values import Document
from isletguard.ledger.chain.accounts import write_keystore
from isletguard.ledger.chain.connection import Chain, checksum
from isletguard.ledger.crypto import curve, ring
from isletguard.ledger.crypto.stealth import MetaAddress, StealthKeys
from isletguard.ledger.errors import LedgerInputError
from isletguard.ledger.incidents.reports import Epoch, FiledReport
from isletguard.ledger.rewards.notes import Claim, Pool
from isletguard.ledger.rewards.pools import Payout, PoolHistory

_Secret = Annotated[str, Field(pattern="^(0x)?[0-9a-fA-F]+$")]


class _WalletFile(Document):
    format: str = "isletguard-wallet/1"
    spend: _Secret = Field(repr=False)
    view: _Secret = Field(repr=False)

    def keys(self, path: Path) -> StealthKeys:
        try:
            return StealthKeys(int(self.spend, 16), int(self.view, 16))
        except LedgerInputError as error:
            raise LedgerInputError(f"{path} is damaged. {error}") from None


@dataclass(frozen=True)
class Note:
    """A note that a wallet owns, with the secrets to claim it and to spend its payout."""

    pool: Pool = field(repr=False)
    key: int
    state: Literal["unclaimed", "claimed", "refunded"]
    secret: int = field(repr=False)
    payout_secret: int = field(repr=False)
    payout: Payout | None = field(repr=False)
    for_report: bool
    """Whether it answers an incident report, and so must never be tied to the wallet's other notes."""

    @property
    def value_wei(self) -> int:
        """What the owner gets, after the relayer's fee. A note that is claimed alone may leave less."""
        return self.pool.note_wei - (self.payout.fee_wei if self.payout else self.pool.fee_wei)

    @property
    def payout_address(self) -> str:
        return checksum(curve.address_of(curve.times_generator(self.payout_secret)))

    def claim(self, relayer: str, fee_wei: int | None = None) -> Claim:
        """Sign a claim that pays the note's payout address, and that only the account `relayer` can send.

        By default its fee is the pool's.
        """
        return self.pool.sign(self.secret, self.payout_address, relayer, fee_wei)

    def export_keystore(self, path: Path, password: str) -> None:
        """Write the key of the payout address as a keystore file, for any Ethereum wallet."""
        write_keystore(path, self.payout_secret, password)


@dataclass(frozen=True)
class Balance:
    """The value of a wallet's notes by their state, at what they pay their owner."""

    unclaimed_wei: int
    claimed_wei: int
    refunded_wei: int


@dataclass(frozen=True)
class Wallet:
    """A device's stealth keys, by which it finds and claims its notes and signs incident reports."""

    keys: StealthKeys

    @classmethod
    def create(cls, path: Path, keys: StealthKeys | None = None) -> Self:
        """Write a new owner-only wallet file, with new secrets or recovered ones. It never overwrites."""
        keys = keys or StealthKeys.generate()
        _WalletFile(spend=f"{keys.spend:064x}", view=f"{keys.view:064x}").write(path, replace=False)
        return cls(keys)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a wallet file that the user named, or raise InputError."""
        return cls(_WalletFile.read(path, error=InputError).keys(path))

    @classmethod
    def load_or_create(cls, path: Path) -> Self:
        """Return the wallet that a device or provider keeps for itself, which is made if absent."""
        return cls(_WalletFile.read(path).keys(path)) if path.exists() else cls.create(path)

    @property
    def meta_address(self) -> MetaAddress:
        return self.keys.meta_address

    @property
    def member_secret(self) -> int:
        return curve.derive_scalar("member", self.keys.spend)

    @property
    def member_key(self) -> int:
        """The public key that the provider adds to the member registry."""
        return curve.x_only(self.member_secret)[0]

    def report_keys(self, epoch: Epoch) -> StealthKeys:
        """Derive the keys to which the reward for a report in this epoch goes.

        Nobody else can tie them to this wallet, or to another epoch's.
        """
        spend, view = (
            curve.derive_scalar(f"report-{use}", self.keys.spend, epoch.scope) for use in ("spend", "view")
        )
        return StealthKeys(spend, view)

    def scan(self, history: PoolHistory, run_id: bytes | None = None) -> list[Note]:
        """Find this wallet's notes, of one run or of all, with the rewards for its incident reports."""
        # Not only the epochs with this wallet's key image: another member may have filed its content first.
        owners = [self.keys, *map(self.report_keys, {report.epoch for report in history.reports})]
        return [
            self._note(history, pool, announcement.key, secret, keys != self.keys)
            for pool in history.pools
            if run_id in (None, pool.name.run_id)
            for announcement in pool.notes
            for keys in owners
            if (secret := keys.secret_of(announcement))
        ]

    def reports(self, history: PoolHistory) -> list[FiledReport]:
        """Find the incident reports that this wallet filed."""
        epochs = {report.epoch for report in history.reports}
        images = {ring.key_image(epoch.scope, self.member_secret).point()[0] for epoch in epochs}
        return [report for report in history.reports if report.image_x in images]

    def claims(self, history: PoolHistory, relayer: str, run_id: bytes | None = None) -> list[Claim]:
        """Sign a claim for each unclaimed note, which only the account `relayer` can send."""
        return [note.claim(relayer) for note in self.scan(history, run_id) if note.state == "unclaimed"]

    def balance(self, history: PoolHistory) -> Balance:
        """Sum this wallet's notes by their state."""
        notes = self.scan(history)
        states = ("unclaimed", "claimed", "refunded")
        return Balance(*(sum(note.value_wei for note in notes if note.state == state) for state in states))

    def _note(self, history: PoolHistory, pool: Pool, key: int, secret: int, for_report: bool) -> Note:
        scope = pool.name.scope
        payout_secret = curve.derive_scalar("payout", self.keys.spend, scope, key)
        payout = history.payout_by_image.get(pool.image_x(secret))
        if payout:
            return Note(pool, key, "claimed", secret, payout_secret, payout, for_report)
        closed = pool.name.id in history.refunded_wei
        return Note(pool, key, "refunded" if closed else "unclaimed", secret, payout_secret, None, for_report)


def payout_balances(chain: Chain, history: PoolHistory) -> dict[str, int]:
    """Return the wei that each payout address holds now.

    It asks for everyone's, since asking for one wallet's would tell the node which are that wallet's.
    """
    return {payout.recipient: chain.balance_wei(payout.recipient) for payout in history.payouts}
