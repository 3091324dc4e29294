"""Play a provider that knows every key it derived, and try to name the device behind each claim.

Pools are funded and claimed on a chain in memory with the product's wallets, window and relayer. Each
attack attributes claims to devices. For each device, the part of those attributions that is right is
compared with the device's share of the notes. Exit status 1 means that the protocol leaked, or that a
weakened variant went unnoticed.
"""

import argparse
import math
import secrets
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from coincurve import PublicKey
from eth_hash.auto import keccak
from rich.console import Console
from rich.table import Table

from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import deploy, new_run_id
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto import curve, ring
from isletguard.ledger.crypto.stealth import Announcement, MetaAddress, StealthKeys, announce
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.relay.window import relay_in_window
from isletguard.ledger.rewards.notes import Claim, PoolName, RewardTerms, fits_pool
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.ledger.rewards.wallet import Note, Wallet

NOTES = {"A": 5, "B": 4, "C": 3, "D": 2, "E": 2}
LIMIT_STANDARD_ERRORS = 4
WINDOW_S = 3600
WEAKENED = ("unshuffled", "own relayers", "one base", "short decoys")
"""Wallets claim in turn; each has its own relayer; a pool's keys share one base; decoys have 128 bits."""
_RANDOM = secrets.SystemRandom()


@dataclass(frozen=True)
class KnownNote:
    """A note, with all that the provider knew when it drew the key."""

    owner: str
    announcement: Announcement
    offset: int
    """The note's secret minus its owner's spend secret."""
    sign: int
    """−1 if the ring holds the negation of the note's key."""


@dataclass(frozen=True)
class SeenClaim:
    """What the chain shows of a claim."""

    receipt: Receipt
    sender: str
    recipient: str
    fee_wei: int
    """The note, less what the recipient got."""
    signature: ring.Signature
    image: PublicKey
    seconds_since_last: int


@dataclass(frozen=True)
class View:
    """What the provider has of one pool: notes in the ring's order, and claims in the chain's."""

    scope: bytes
    notes: Sequence[KnownNote]
    claims: Sequence[SeenClaim]


@dataclass(frozen=True)
class Score:
    """How often an attack named a device, and how often it was right."""

    attack: str
    device: str
    share: float
    named: int
    right: int

    @property
    def standard_errors(self) -> float:
        return (self.right / self.named - self.share) / math.sqrt(self.share * (1 - self.share) / self.named)


Attack = Callable[[View], list[str]]
Payees = Sequence[tuple[str, MetaAddress]]
"""An owner and its address for each note."""
Held = Mapping[str, tuple[str, Note]]
"""Each note with its owner, by payout address."""


def by_rank(feature: Callable[[SeenClaim], int], *, ring_order: bool = False) -> Attack:
    """Guess that sorting the claims by a feature puts them in the order of enrolment, or of the ring."""

    def attack(view: View) -> list[str]:
        owners = [note.owner for note in view.notes]
        ranked = sorted(range(len(view.claims)), key=lambda at: (feature(view.claims[at]), _RANDOM.random()))
        return _assign(ranked, owners if ring_order else sorted(owners))

    return attack


def by_group(feature: Callable[[SeenClaim], Hashable]) -> Attack:
    """Guess that claims with an equal feature have one owner, and the largest group the largest owner."""

    def attack(view: View) -> list[str]:
        groups = defaultdict(list)
        for at in _RANDOM.sample(range(len(view.claims)), len(view.claims)):
            groups[feature(view.claims[at])].append(at)
        ranked = [at for group in sorted(groups.values(), key=len, reverse=True) for at in group]
        holdings = Counter(note.owner for note in view.notes).most_common()
        return _assign(ranked, [owner for owner, count in holdings for _ in range(count)])

    return attack


def by_step(field: str, extreme: Callable[[list[int]], int]) -> Attack:
    """Guess that the signer's step stands out by the least or the greatest value of a field."""

    def attack(view: View) -> list[str]:
        columns = ([getattr(step, field) for step in claim.signature.steps] for claim in view.claims)
        return [view.notes[values.index(extreme(values))].owner for values in columns]

    return attack


def by_image_differences(view: View) -> list[str]:
    """Guess owners from the differences between key images.

    Two notes of one owner differ by a known d. With a shared base H, their images would differ by d·H.
    """
    bases = [pool_base(view.scope), *(ring.base(view.scope, note.announcement.key) for note in view.notes)]
    expected = {}
    for one, other in combinations(view.notes, 2):
        if one.owner == other.owner:
            # By x alone: where the two keys have opposite signs, it is the images' sum that gives ±d·H.
            for base in bases:
                point = curve.times((one.offset - other.offset) % curve.ORDER, base)
                expected[one.sign == other.sign, point.point()[0]] = one.owner
    named = {}
    for (i, first), (j, second) in combinations(enumerate(claim.image for claim in view.claims), 2):
        for same_sign, addend in ((False, second), (True, curve.times(curve.ORDER - 1, second))):
            if owner := expected.get((same_sign, curve.add(first, addend).point()[0])):
                named[i] = named[j] = owner
    rest = list((Counter(note.owner for note in view.notes) - Counter(named.values())).elements())
    _RANDOM.shuffle(rest)
    return [named.get(at) or rest.pop() for at in range(len(view.claims))]


ATTACKS: dict[str, Attack] = {
    "order, as enrolled": by_rank(lambda claim: claim.receipt.block),
    "order, as in the ring": by_rank(lambda claim: claim.receipt.block, ring_order=True),
    "time between blocks": by_rank(lambda claim: claim.seconds_since_last),
    "sender": by_group(lambda claim: claim.sender),
    "fee and gas price": by_group(lambda claim: (claim.fee_wei, claim.receipt.gas_price_wei)),
    "calldata: recipient": by_group(lambda claim: claim.recipient),
    "calldata: key image": by_rank(lambda claim: claim.signature.image_x, ring_order=True),
    **{
        f"calldata: {word} {field}": by_step(field, extreme)
        for field in ring.RingStep._fields
        for word, extreme in (("least", min), ("greatest", max))
    },
    "key-image differences": by_image_differences,
}


def _assign(ranked: Sequence[int], owners: Sequence[str]) -> list[str]:
    return [owner for _, owner in sorted(zip(ranked, owners, strict=True))]


def pool_base(scope: bytes) -> PublicKey:
    """Return the one base that all of a pool's keys share in the "one base" variant."""
    return ring.base(scope, 0)


def draw_known_note(name: PoolName, owner: str, payee: MetaAddress) -> KnownNote:
    """Draw a note as the product does, but keep what the product forgets."""
    while True:
        ephemeral = curve.random_scalar()
        announcement = announce(payee, ephemeral)
        if fits_pool(name.scope, announcement.key):
            offset = keccak(curve.times(ephemeral, PublicKey(payee.view)).format())
            odd = PublicKey(payee.spend).add(offset).point()[1] % 2
            return KnownNote(owner, announcement, int.from_bytes(offset), -1 if odd else 1)


def short_scalar() -> int:
    """Draw a scalar of only 128 bits."""
    return 1 + secrets.randbits(128)


def claim_with_short_decoys(note: Note, relayer: str) -> Claim:
    """Sign a claim that is valid on the chain, but in which the signer's ratio is the only long one."""
    statement = note.pool.statement(note.payout_address, relayer)
    return Claim(note.pool.name.id, note.payout_address, ring.sign(statement, note.secret, short_scalar))


def fund(pools: RewardPools, provider: Sender, name: PoolName, payees: Payees) -> list[KnownNote]:
    """Fund a pool, and return its notes in the ring's order."""
    known = [draw_known_note(name, owner, payee) for owner, payee in payees]
    known.sort(key=lambda note: note.announcement.key)
    pools.fund_notes(provider, name, [note.announcement for note in known], RewardTerms(len(known)))
    return known


def send_claims(variant: str, held: Held, relayers: Mapping[str, Relayer]) -> Iterator[Receipt]:
    """Send one pool's claims, as the protocol or a weakened variant does."""
    sign = claim_with_short_decoys if variant == "short decoys" else Note.claim
    claims = [sign(note, relayers[owner].address) for owner, note in held.values()]
    if variant == "own relayers":
        _RANDOM.shuffle(claims)
    if variant in ("unshuffled", "own relayers"):
        return (relayers[held[claim.recipient][0]].relay(claim) for claim in claims)
    return relay_in_window(relayers[min(relayers)], claims, WINDOW_S)


def timed(chain: Chain, receipts: Iterator[Receipt]) -> Iterator[tuple[Receipt, int]]:
    """Yield each receipt with the seconds since the one before."""
    last = chain.timestamp()
    for receipt in receipts:
        now = chain.timestamp()
        yield receipt, now - last
        last = now


def play(variant: str, notes: Mapping[str, int], pool_count: int) -> Iterator[tuple[View, list[str]]]:
    """Fund and claim pools, yielding each as the provider sees it, with who really made its claims."""
    chain = Chain.embedded()
    wallets = {owner: Wallet(StealthKeys.generate()) for owner in sorted(notes)}
    payees = [(owner, wallets[owner].meta_address) for owner in Counter(notes).elements()]
    with tempfile.TemporaryDirectory() as folder:
        provider = Sender(chain, new_account(), Path(folder, "provider"))
        pools = RewardPools(chain, deploy(provider)[0])
        relayers = {
            owner: Relayer(pools, Sender(chain, new_account(), Path(folder, owner))) for owner in notes
        }
        if variant != "own relayers":
            relayers = dict.fromkeys(notes, relayers[min(notes)])
        names = [pools.name(new_run_id(), 0) for _ in range(pool_count)]
        known = {name: fund(pools, provider, name, payees) for name in names}
        history, sent = pools.history(), {}
        held: dict[str, tuple[str, Note]] = {}
        for name in names:
            own = {n.payout_address: (o, n) for o, w in wallets.items() for n in w.scan(history, name.run_id)}
            held |= own
            sent[name] = list(timed(chain, send_claims(variant, own, relayers)))

    payouts = {payout.transaction: payout for payout in pools.history().payouts}

    def see(receipt: Receipt, gap_s: int) -> SeenClaim:
        payout = payouts[receipt.hash]
        note, signature = held[payout.recipient][1], pools.signature_of(payout)
        assert signature is not None
        image = PublicKey.from_point(signature.image_x, signature.image_y)
        if variant == "one base":
            # The contract accepts no such image, so it is put in the provider's view alone.
            image = curve.times(curve.x_only(note.secret)[1], pool_base(note.pool.name.scope))
        fee_wei = note.pool.note_wei - chain.balance_wei(payout.recipient)
        return SeenClaim(receipt, payout.relayer, payout.recipient, fee_wei, signature, image, gap_s)

    for name in names:
        seen = [see(receipt, gap_s) for receipt, gap_s in sent[name]]
        yield View(name.scope, known[name], seen), [held[claim.recipient][0] for claim in seen]


def measure(variant: str, notes: Mapping[str, int], pool_count: int) -> list[Score]:
    """Score every attack against every device, under one variant."""
    named: Counter[tuple[str, str]] = Counter()
    right: Counter[tuple[str, str]] = Counter()
    for view, truth in play(variant, notes, pool_count):
        for attack, guess in ATTACKS.items():
            for guessed, owner in zip(guess(view), truth, strict=True):
                named[attack, guessed] += 1
                right[attack, guessed] += guessed == owner
    size = sum(notes.values())
    return [
        Score(a, d, notes[d] / size, named[a, d], right[a, d]) for a in ATTACKS for d in notes if named[a, d]
    ]


def show(title: str, scores: Sequence[Score]) -> None:
    """Print the scores as a table."""
    shares = {score.device: score.share for score in scores}
    table = Table(
        "attack", *(f"{d} ({share:.1%})" for d, share in shares.items()), "worst, in SE", title=title
    )
    for attack in ATTACKS:
        row = {score.device: score for score in scores if score.attack == attack}
        rates = (f"{row[d].right / row[d].named:.1%}" if d in row else "" for d in shares)
        table.add_row(attack, *rates, f"{max((s.standard_errors for s in row.values()), key=abs):+.1f}")
    Console(width=110).print(table)


def leaks(scores: Sequence[Score], limit: float = LIMIT_STANDARD_ERRORS) -> set[str]:
    """Return the attacks that do better than chance, or worse, which would serve as well."""
    return {score.attack for score in scores if abs(score.standard_errors) > limit}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claims", type=int, default=1000, help="at least this many under the protocol")
    parser.add_argument("--weakened-claims", type=int, default=160, help="and under each weakened variant")
    options = parser.parse_args()
    if min(options.claims, options.weakened_claims) < 1:
        parser.error("the numbers of claims must be positive")
    size, failures = sum(NOTES.values()), []
    for variant in ("protocol", *WEAKENED):
        pool_count = math.ceil((options.weakened_claims if variant in WEAKENED else options.claims) / size)
        scores = measure(variant, NOTES, pool_count)
        show(f"{variant}: right attributions by device (its share), {pool_count * size} claims", scores)
        if bool(leaks(scores)) != (variant in WEAKENED):
            failures.append(f"{variant}: {', '.join(sorted(leaks(scores))) or 'not caught'}")
    if failures:
        sys.exit("Failed. " + "; ".join(failures))
    print(f"The protocol is within {LIMIT_STANDARD_ERRORS} standard errors. Each weakened variant is caught.")


if __name__ == "__main__":
    main()
