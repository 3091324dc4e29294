"""Holds one aggregator's shares, and takes the decisions that both aggregators must reach alike."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from isletguard.core.errors import StorageError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.values import Document
from isletguard.fl.messages import DeviceName, Hash
from isletguard.fl.network import Tier
from isletguard.fl.private.keys import HelperKeys, MemberKeys, Secret, Signed, digest
from isletguard.fl.private.rounds import (
    CountedUpdate,
    ModelShares,
    RoundRecord,
    Standing,
    Topic,
    bounded_update_vdaf,
    entry_test,
    figures_vdaf,
    fingerprint_key,
    update_vdaf,
)
from isletguard.fl.private.terms import Charter, Terms
from isletguard.fl.vdaf.errors import InvalidReportError
from isletguard.fl.vdaf.field import FIELD64, Vec
from isletguard.fl.vdaf.noise import noised
from isletguard.fl.vdaf.prio3 import ReportOutput, Vdaf
from isletguard.ledger.crypto import merkle
from isletguard.server.private.groups import Group, regroup


class PinnedRoster(Document):
    """The members whose reports the helper takes, in the order of their names."""

    format: str = "isletguard-pinned-roster/1"
    members: dict[DeviceName, MemberKeys]

    @property
    def weight(self) -> int:
        return sum(keys.weight for keys in self.members.values())


class Setup(Document):
    """What an aggregator keeps of a run's beginning."""

    format: str = "isletguard-aggregator/1"
    helper: HelperKeys
    charter: Signed[Charter]
    roster: PinnedRoster
    verify_key: Secret
    """Both aggregators query the proofs with it. No member may learn it."""
    fingerprint_seed: Secret
    """This aggregator's own."""


class RoundDecision(Document):
    """Whose updates went into a round. Once it is stored, the round's sum is fixed."""

    format: str = "isletguard-decision/1"
    tier: Tier
    round: int
    standings: tuple[Standing, ...]
    weight: int
    shares_sha256: Hash

    @property
    def counted(self) -> dict[str, int]:
        """The weight of each member whose fresh update is in the round's sum."""
        return {each.name: each.weight for each in self.standings if each.counted_in(self.tier, self.round)}

    def record(self, charter_sha256: bytes, provider_sha256: bytes, helper_sha256: bytes) -> RoundRecord:
        """Return the round's record, given the hashes of both aggregators' shares."""
        return RoundRecord(
            charter_sha256=charter_sha256,
            tier=self.tier,
            round=self.round,
            standings_root=merkle.root([each.leaf() for each in self.standings]),
            weight=self.weight,
            provider_sha256=provider_sha256,
            helper_sha256=helper_sha256,
        )


class Tally(Document):
    """An aggregator's share of a sum of scores, and whose are in it. Both are empty if there is no sum."""

    format: str = "isletguard-tally/1"
    members: tuple[DeviceName, ...]
    share: bytes = Field(repr=False)
    groups: tuple[Group, ...]
    """The members that later sums must keep together."""


class _RecordFile(Document):
    format: str = "isletguard-signed-round/1"
    record: Signed[RoundRecord]


@dataclass(frozen=True)
class Draft:
    """A decision that is not stored yet, with its shares."""

    decision: RoundDecision
    shares: bytes
    updates: Iterable[ReportOutput]


@dataclass(frozen=True)
class AggregatorFolder:
    """Reads and writes an aggregator's files."""

    root: Path

    @property
    def setup(self) -> Path:
        return self.root / "setup.json"

    def round_folder(self, tier: Tier, round_: int) -> Path:
        return self.root / f"{tier}-{round_:03}"

    def tally_path(self, topic: Topic) -> Path:
        return self.root / "tallies" / f"{topic}.json"

    def groups(self, kind: str) -> tuple[Group, ...]:
        """Return the groups after the latest sum of this kind of scores, of either tier."""
        paths = [path for tier in Tier for path in sorted(self.root.glob(f"tallies/{kind}-{tier}-*.json"))]
        return Tally.read(paths[-1]).groups if paths else ()

    def has_decided(self, tier: Tier, round_: int) -> bool:
        return (self.round_folder(tier, round_) / "decision.json").exists()

    def decision(self, tier: Tier, round_: int) -> RoundDecision:
        return RoundDecision.read(self.round_folder(tier, round_) / "decision.json")

    def shares(self, tier: Tier, round_: int) -> bytes:
        """Return the encoded `ModelShares` after a round, if they are those that its decision names."""
        path = self.round_folder(tier, round_) / "shares.bin"
        if hashlib.sha256(content := read_bytes(path)).digest() != self.decision(tier, round_).shares_sha256:
            raise StorageError(f"{path} was changed or is damaged. Restore it from a copy.")
        return content

    def record(self, tier: Tier, round_: int) -> Signed[RoundRecord]:
        return _RecordFile.read(self.round_folder(tier, round_) / "record.json").record

    def keep_record(self, record: Signed[RoundRecord]) -> None:
        folder = self.round_folder(record.content.tier, record.content.round)
        _RecordFile(record=record).write(folder / "record.json")

    def commit(self, draft: Draft) -> None:
        """Store a round's shares and then its decision, from which point the round counts."""
        for update in draft.updates:
            write_atomic(self._update_path(update.tag), update.encode(FIELD64))
        folder = self.round_folder(draft.decision.tier, draft.decision.round)
        write_atomic(folder / "shares.bin", draft.shares)
        draft.decision.write(folder / "decision.json")

    def update(self, tag: bytes, dimension: int) -> ReportOutput:
        """Return this aggregator's share of a member's latest update."""
        path = self._update_path(tag)
        try:
            return ReportOutput.decode(FIELD64, read_bytes(path), dimension + 1)
        except InvalidReportError:
            raise StorageError(f"{path} is damaged. Restore it from a copy.") from None

    def delete_updates_except(self, tags: Iterable[bytes]) -> None:
        for path in set((self.root / "updates").glob("*.bin")) - set(map(self._update_path, tags)):
            path.unlink()

    def _update_path(self, tag: bytes) -> Path:
        return self.root / "updates" / f"{tag.hex()}.bin"


class Aggregator:
    """The provider's or the helper's part in the sums of one run. It takes up where its folder left off."""

    def __init__(self, folder: AggregatorFolder) -> None:
        self.folder, self.setup = folder, Setup.read(folder.setup)
        self.terms: Terms = self.setup.charter.content.terms
        self.charter_sha256 = digest(self.setup.charter.content)
        self._order = [(tier, number) for tier in Tier for number in range(1, self.terms.rounds + 1)]
        self._decided = sum(folder.has_decided(*each) for each in self._order)
        self._keys = {
            tier: ReportOutput(
                fingerprint_key(each.dimension, self.setup.fingerprint_seed), self.charter_sha256
            )
            for tier, each in self.terms.tiers.items()
        }
        self._delete_superseded()

    @property
    def last_round(self) -> tuple[Tier, int] | None:
        """The tier and number of the latest round that is decided."""
        return self._order[self._decided - 1] if self._decided else None

    @property
    def next_round(self) -> tuple[Tier, int] | None:
        return self._order[self._decided] if self._decided < len(self._order) else None

    @cached_property
    def standings(self) -> dict[str, Standing]:
        """Each member's standing after the latest round."""
        if self.last_round:
            return {each.name: each for each in self.folder.decision(*self.last_round).standings}
        members = self.setup.roster.members
        return {name: Standing(name=name, weight=keys.weight) for name, keys in members.items()}

    def vdaf(self, topic: Topic, name: str) -> Vdaf[Any]:
        """Return the VDAF by which a member's report is verified. An update must be of the next round."""
        weight = self.setup.roster.members[name].weight
        if topic.kind != "update":
            return figures_vdaf(self.terms, topic, weight)
        if self.terms.noise:
            return bounded_update_vdaf(self.terms, topic.tier, weight)
        latest, shares = self._start
        if test := entry_test(self.terms, topic.tier, latest, self.standings[name]):
            return update_vdaf(self.terms, test, None, self._keys[test], shares.last_sum, None)
        previous = self._previous(topic.tier, self.standings[name])
        return update_vdaf(self.terms, topic.tier, latest, self._keys[topic.tier], shares.last_sum, previous)

    def draft(self, topic: Topic, valid: Mapping[str, ReportOutput]) -> Draft:
        """Decide the next round from the shares of its valid reports.

        The update of a member that was counted in the round before stands in for its missing one, unless
        the run is differentially private. Without a quorum of fresh updates there is no sum, and the model
        stays as it is.
        """
        tier, (latest, shares), standings = topic.tier, self._start, dict(self.standings)
        fresh, weight = {}, latest.weight if latest else 0
        for name, update in valid.items():
            test = entry_test(self.terms, tier, latest, standings[name])
            standings[name] = standings[name].model_copy(
                update={"passed": list(Tier).index(test or tier) + 1}
            )
            if test is None:
                fresh[name] = update
        if len(fresh) < self.terms.quorum:
            fresh = {}
        else:
            summed = fresh | {
                name: previous
                for name, each in standings.items()
                if name not in fresh and each.counted_in(tier, topic.round - 1) and not self.terms.noise
                if (previous := self._previous(tier, each))
            }
            weights = {name: standings[name].weight for name in summed}
            total = self.add_up(
                topic, [FIELD64.mul(summed[n].values, FIELD64.of([w])) for n, w in weights.items()]
            )
            weight = sum(weights.values())
            factor = self.terms.tiers[tier].factor(topic.round, weight, self.setup.roster.weight)
            shares = shares.stepped(total, factor)
        for name, update in fresh.items():
            counted = CountedUpdate(tier=tier, round=topic.round, tag=update.tag)
            standings[name] = standings[name].model_copy(update={"counted": counted})
        content = shares.encode()
        decision = RoundDecision(
            tier=tier,
            round=topic.round,
            standings=tuple(standings.values()),
            weight=weight,
            shares_sha256=hashlib.sha256(content).digest(),
        )
        return Draft(decision, content, () if self.terms.noise else fresh.values())

    def tally(self, topic: Topic, valid_shares: Callable[[], Mapping[str, Vec]]) -> Tally:
        """Choose whose scores go into a topic's sum, and add up their shares. Only the first call does so."""
        if not (path := self.folder.tally_path(topic)).exists():
            valid, groups = valid_shares(), self.folder.groups(topic.kind)
            added, left_out = regroup(groups, valid.keys())
            names = tuple(sorted(name for group in added for name in group))
            tally = Tally(members=(), share=b"", groups=groups)
            if len(names) >= self.terms.quorum:
                total = self.add_up(topic, [valid[name] for name in names])
                tally = Tally(members=names, share=FIELD64.encode(total), groups=(*added, *left_out))
            tally.write(path, replace=False)
        return Tally.read(path)

    def add_up(self, topic: Topic, shares: list[Vec]) -> Vec:
        """Return this aggregator's share of a sum that is to be opened, whether of updates or of scores.

        Each call draws all the noise that the terms ask for, so store the result before it is released.
        """
        total, noise = FIELD64.sum(shares), self.terms.noise
        if noise is None:
            return total
        return noised(FIELD64, total, noise.update_scale if topic.kind == "update" else noise.vote_scale)

    def commit(self, draft: Draft) -> None:
        """Store a round's decision, and delete the shares of the updates that it supersedes."""
        self.folder.commit(draft)
        self._decided += 1
        for stale in ("standings", "_start"):
            vars(self).pop(stale, None)
        self._delete_superseded()

    @cached_property
    def _start(self) -> tuple[RoundRecord | None, ModelShares]:
        """The record and the shares that the next round starts from."""
        tier, number = self._order[self._decided]
        dimension = self.terms.tiers[tier].dimension
        if number == 1:
            return None, ModelShares.initial(dimension)
        shares = ModelShares.decode(self.folder.shares(tier, number - 1), dimension)
        return self.folder.record(tier, number - 1).content, shares

    def _previous(self, tier: Tier, standing: Standing) -> ReportOutput | None:
        if standing.counted is None or standing.counted.tier is not tier:
            return None
        return self.folder.update(standing.counted.tag, self.terms.tiers[tier].dimension)

    def _delete_superseded(self) -> None:
        tier = self.next_round and self.next_round[0]
        counted = (each.counted for each in self.standings.values())
        self.folder.delete_updates_except(each.tag for each in counted if each and each.tier is tier)
