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

from benchmarks.markdown_tables import print_markdown
from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import deploy, new_run_id
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto import curve, triptych
from isletguard.ledger.crypto.stealth import Announcement, MetaAddress, StealthKeys, announce
from isletguard.ledger.crypto.triptych import TriptychProof
from isletguard.ledger.relay.relayer import ClaimBatch, Relayer
from isletguard.ledger.relay.window import relay_in_window
from isletguard.ledger.rewards.notes import Claim, PoolName, RewardTerms
from isletguard.ledger.rewards.pools import Payout, RewardPools
from isletguard.ledger.rewards.wallet import Note, Wallet

NOTES = {"A": 5, "B": 4, "C": 3, "D": 2, "E": 2}
LIMIT_STANDARD_ERRORS = 4
WINDOW_S = 3600
WEAKENED = {
    "unshuffled": "A batch lists the wallets' claims in turn",
    "own relayers": "Each wallet has its own relayer",
    "linear tags": "The linking tag of secret x is x·U",
    "offset tags": "The linking tag is U divided by the note's offset",
    "short nonces": "The signer's random numbers have only 128 bits",
}
_RANDOM = secrets.SystemRandom()


@dataclass(frozen=True)
class KnownNote:
    """A note, with all that the provider knew when it drew the key."""

    owner: str
    announcement: Announcement
    offset: int
    """The note's secret minus its owner's spend secret."""


@dataclass(frozen=True)
class SeenClaim:
    """What the chain shows of a claim."""

    position: int
    """Among all claims on the chain."""
    gas_price_wei: int
    sender: str
    recipient: str
    fee_wei: int
    """The note, less what the recipient got."""
    proof: TriptychProof
    tag: PublicKey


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


def by_response(extreme: Callable[[Sequence[int]], int]) -> Attack:
    """Guess that each digit of the signer's place stands out by the least or the greatest f of its row."""

    def attack(view: View) -> list[str]:
        n = triptych.radix(len(view.notes))
        guesses = []
        for claim in view.claims:
            rows = claim.proof.responses[: n - 1], claim.proof.responses[n - 1 : -3]
            # The f of digit 0 is not sent, so a row of short numbers points to it.
            low, high = (0 if max(row) < 2**200 else 1 + row.index(extreme(row)) for row in rows)
            guesses.append(view.notes[min(low + n * high, len(view.notes) - 1)].owner)
        return guesses

    return attack


def by_tag_differences(view: View) -> list[str]:
    """Guess owners from the sums and differences of tags.

    The secrets of two notes of one owner differ by a known d. Tags of the form x·U would differ by d·U. It
    tries d and 1/d, times U, G and either tag.
    """
    base, owner_by_scalar = triptych.tag_base(view.scope), dict[int, str]()
    for one, other in combinations(view.notes, 2):
        if one.owner == other.owner:
            difference = (one.offset - other.offset) % curve.ORDER
            owner_by_scalar |= dict.fromkeys((difference, pow(difference, -1, curve.ORDER)), one.owner)
    tags = [claim.tag for claim in view.claims]
    # By x alone, and of both the sum and the difference, since the ring may hold a key's negation.
    expected = {
        curve.times(scalar, point).point()[0]: owner
        for scalar, owner in owner_by_scalar.items()
        for point in (base, curve.times_generator(1), *tags)
    }
    named = {}
    for (i, first), (j, second) in combinations(enumerate(tags), 2):
        for addend in (second, curve.times(curve.ORDER - 1, second)):
            if owner := expected.get(curve.add(first, addend).point()[0]):
                named[i] = named[j] = owner
    return _guess_the_rest(view, named)


def by_offsets(view: View) -> list[str]:
    """Guess that a tag follows from what the provider knows of its note: U times its offset, or over it."""
    base = triptych.tag_base(view.scope)
    expected = {
        curve.times(pow(note.offset, power, curve.ORDER), base).point()[0]: note.owner
        for note in view.notes
        for power in (1, -1)
    }
    xs = (claim.tag.point()[0] for claim in view.claims)
    return _guess_the_rest(view, {at: expected[x] for at, x in enumerate(xs) if x in expected})


ATTACKS: dict[str, Attack] = {
    "order, as enrolled": by_rank(lambda claim: claim.position),
    "order, as in the ring": by_rank(lambda claim: claim.position, ring_order=True),
    "sender": by_group(lambda claim: claim.sender),
    "fee and gas price": by_group(lambda claim: (claim.fee_wei, claim.gas_price_wei)),
    "calldata: recipient": by_group(lambda claim: claim.recipient),
    "calldata: tag": by_rank(lambda claim: claim.proof.image_x, ring_order=True),
    "calldata: parity of the tag": by_group(lambda claim: claim.proof.points[0][0]),
    "calldata: z": by_rank(lambda claim: claim.proof.responses[-1], ring_order=True),
    "calldata: least f": by_response(min),
    "calldata: greatest f": by_response(max),
    "related keys: tag differences": by_tag_differences,
    "related keys: offsets": by_offsets,
}


def _guess_the_rest(view: View, named: Mapping[int, str]) -> list[str]:
    rest = list((Counter(note.owner for note in view.notes) - Counter(named.values())).elements())
    _RANDOM.shuffle(rest)
    return [named.get(at) or rest.pop() for at in range(len(view.claims))]


def _assign(ranked: Sequence[int], owners: Sequence[str]) -> list[str]:
    return [owner for _, owner in sorted(zip(ranked, owners, strict=True))]


def draw_known_note(owner: str, payee: MetaAddress) -> KnownNote:
    """Draw a note as the product does, but keep what the product forgets."""
    ephemeral = curve.random_scalar()
    offset = keccak(curve.times(ephemeral, PublicKey(payee.view)).format())
    return KnownNote(owner, announce(payee, ephemeral), int.from_bytes(offset))


def short_scalar() -> int:
    """Draw a scalar of only 128 bits."""
    return 1 + secrets.randbits(128)


def claim_with_short_nonces(note: Note, relayer: str) -> Claim:
    """Sign a claim that is valid on the chain, but in which only the f at the signer's digits are long."""
    statement = note.pool.statement(note.payout_address, relayer)
    return Claim(note.pool.name.id, note.payout_address, triptych.sign(statement, note.secret, short_scalar))


def fund(pools: RewardPools, provider: Sender, name: PoolName, payees: Payees) -> list[KnownNote]:
    """Fund a pool, and return its notes in the ring's order."""
    known = [draw_known_note(owner, payee) for owner, payee in payees]
    known.sort(key=lambda note: note.announcement.key)
    pools.fund_notes(provider, name, [note.announcement for note in known], RewardTerms(len(known)))
    return known


def send_claims(variant: str, held: Held, relayers: Mapping[str, Relayer]) -> list[Receipt]:
    """Send one pool's claims, as the protocol or a weakened variant does."""
    sign = claim_with_short_nonces if variant == "short nonces" else Note.claim
    claims = [sign(note, relayers[owner].address) for owner, note in held.values()]
    if variant == "unshuffled":
        pool = held[claims[0].recipient][1].pool
        return [relayers[min(relayers)].send(ClaimBatch(pool, tuple(claims), bytes(32)))]
    by_relayer = defaultdict(list)
    for claim in claims:
        by_relayer[relayers[held[claim.recipient][0]]].append(claim)
    turns = _RANDOM.sample(list(by_relayer), len(by_relayer))
    return [receipt for each in turns for _, receipt in relay_in_window(each, by_relayer[each], WINDOW_S)]


def seen_tag(variant: str, proof: TriptychProof, note: Note, known: Sequence[KnownNote]) -> PublicKey:
    """Return a claim's tag. The contract accepts no weakened one, so only the provider's view has it."""
    base = triptych.tag_base(note.pool.name.scope)
    if variant == "linear tags":
        return curve.times(curve.x_only(note.secret)[1], base)
    if variant == "offset tags":
        offset = next(each.offset for each in known if each.announcement.key == note.key)
        return curve.times(pow(offset, -1, curve.ORDER), base)
    return PublicKey(proof.points[0])


def play(variant: str, notes: Mapping[str, int], pool_count: int) -> Iterator[tuple[View, list[str]]]:
    """Fund and claim pools, yielding each as the provider sees it, with who really made its claims."""
    chain = Chain.embedded()
    wallets = {owner: Wallet(StealthKeys.generate()) for owner in sorted(notes)}
    payees = [(owner, wallets[owner].meta_address) for owner in Counter(notes).elements()]
    with tempfile.TemporaryDirectory() as folder:
        provider = Sender(chain, new_account(), Path(folder, "provider"))
        pools = RewardPools(chain, deploy(provider)[0])
        relayers = {
            owner: Relayer(pools, Sender(chain, new_account(), Path(folder, owner)), at_a_loss=True)
            for owner in notes
        }
        if variant != "own relayers":
            relayers = dict.fromkeys(notes, relayers[min(notes)])
        names = [pools.name(new_run_id(), 0) for _ in range(pool_count)]
        known = {name: fund(pools, provider, name, payees) for name in names}
        history, prices_wei = pools.history(), dict[str, int]()
        held: dict[str, tuple[str, Note]] = {}
        for name in names:
            own = {n.payout_address: (o, n) for o, w in wallets.items() for n in w.scan(history, name.run_id)}
            held |= own
            prices_wei |= {each.hash: each.gas_price_wei for each in send_claims(variant, own, relayers)}

    def see(position: int, payout: Payout) -> SeenClaim:
        note, proof = held[payout.recipient][1], pools.signature_of(payout)
        assert isinstance(proof, TriptychProof)
        tag = seen_tag(variant, proof, note, known[note.pool.name])
        fee_wei = note.pool.note_wei - chain.balance_wei(payout.recipient)
        price_wei = prices_wei[payout.transaction]
        return SeenClaim(position, price_wei, payout.relayer, payout.recipient, fee_wei, proof, tag)

    payouts = pools.history().payouts
    for name in names:
        seen = [see(position, each) for position, each in enumerate(payouts) if each.pool_id == name.id]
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


def print_attacks(scores: Sequence[Score]) -> None:
    """Print how often each attack was right about each device, below what guessing achieves."""
    shares = {score.device: score.share for score in scores}
    rows = [["Guessing (the device's share of the pool)", *(f"{each:.1%}" for each in shares.values()), ""]]
    for attack in ATTACKS:
        row = {score.device: score for score in scores if score.attack == attack}
        rates = (f"{row[d].right / row[d].named:.1%}" if d in row else "" for d in shares)
        furthest = max((each.standard_errors for each in row.values()), key=abs)
        rows.append([attack.capitalize(), *rates, f"{furthest:+.1f}"])
    header = ["Attack", *shares, "Largest deviation, in standard errors"]
    print_markdown("anonymity-attacks", header, rows)


def print_controls(by_variant: Mapping[str, Sequence[Score]]) -> None:
    """Print the attack that does best against each weakened variant."""
    best = {name: max(by_variant[name], key=lambda score: score.standard_errors) for name in WEAKENED}
    rows = [
        (WEAKENED[name], score.attack.capitalize(), f"{score.standard_errors:+.1f}")
        for name, score in best.items()
    ]
    header = ("Weakened protocol", "Best attack", "Deviation, in standard errors")
    print_markdown("anonymity-controls", header, rows, text_columns=2)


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
    size, failures, by_variant = sum(NOTES.values()), [], {}
    for variant in ("protocol", *WEAKENED):
        pool_count = math.ceil((options.weakened_claims if variant in WEAKENED else options.claims) / size)
        scores = by_variant[variant] = measure(variant, NOTES, pool_count)
        if bool(leaks(scores)) != (variant in WEAKENED):
            failures.append(f"{variant}: {', '.join(sorted(leaks(scores))) or 'not caught'}")
    print_attacks(by_variant["protocol"])
    print_controls(by_variant)
    if failures:
        sys.exit("Failed. " + "; ".join(failures))
    print(f"The protocol is within {LIMIT_STANDARD_ERRORS} standard errors. Each weakened variant is caught.")


if __name__ == "__main__":
    main()
