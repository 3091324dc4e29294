"""Makes the folder of private training's helper, and the files that it exchanges with the other parties."""

import math
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Self, TypeVar

from pydantic import Field

from isletguard.core.errors import InputError
from isletguard.core.files import read_bytes
from isletguard.core.values import Document
from isletguard.distributed.credentials import certify, split_address, tls_names
from isletguard.distributed.folders import HelperFolder
from isletguard.fl.messages import DeviceName
from isletguard.fl.private.keys import HelperKeys, MemberKeys
from isletguard.fl.vdaf.noise import require_libraries
from isletguard.server.private.helper import check_members, helper_keys

Kind = TypeVar("Kind", bound=Document)
DEFAULT_ADDRESS = "127.0.0.1:8700"
_MAX_FILE_BYTES = 2**16


class MemberCard(Document):
    """A site's name and public keys, which the site itself hands to the helper's operator."""

    format: str = "isletguard-member/1"
    name: DeviceName
    signing_key: bytes = Field(min_length=32, max_length=32)
    encryption_key: bytes = Field(min_length=32, max_length=32)

    @classmethod
    def of(cls, name: str, keys: MemberKeys) -> Self:
        """Return the card of a member. It states no weight, since a site has no say in its own."""
        return cls(name=name, signing_key=keys.signing_key, encryption_key=keys.encryption_key)


class HelperAccess(Document):
    """How the provider reaches the helper, knows it, and proves itself. It is for the provider alone."""

    format: str = "isletguard-helper-access/1"
    address: str
    authority: str
    """The certificate, in PEM, that signed the helper's."""
    token: bytes = Field(min_length=32, max_length=32, repr=False)


class HelperRoster(Document):
    """What the helper's operator has fixed before the run, and the provider cannot change."""

    format: str = "isletguard-helper-roster/1"
    members: dict[DeviceName, MemberKeys]
    least_quorum: int | None
    most_epsilon: float | None = None


def read_handed(kind: type[Kind], path: Path) -> Kind:
    """Read a small file that another party handed over, or raise InputError."""
    return kind.parse(read_bytes(path, _MAX_FILE_BYTES, error=InputError), path, error=InputError)


def create_helper(
    folder: HelperFolder,
    address: str,
    cards: Sequence[MemberCard],
    weights: Sequence[int] = (),
    least_quorum: int | None = None,
    most_epsilon: float | None = None,
) -> HelperKeys:
    """Write a helper's keys, certificate and roster, and return its public keys.

    `address` is the HOST:PORT at which the provider reaches it. The roster is written last.
    """
    names = tls_names([split_address(address, "address")[0]], "address")
    if weights and len(weights) != len(cards):
        raise InputError(f"`weights=` has {len(weights)} numbers for {len(cards)} members")
    if len({card.name.lower() for card in cards}) < len(cards):
        raise InputError("two members have the same name; name each site's member.json once")
    members = {
        card.name: MemberKeys(signing_key=card.signing_key, encryption_key=card.encryption_key, weight=weight)
        for card, weight in zip(cards, weights or [1] * len(cards), strict=True)
    }
    check_members(members, least_quorum)
    if most_epsilon is not None:
        if not 0 < most_epsilon < math.inf:
            raise InputError(f"`epsilon=` cannot be {most_epsilon:g}: it should be a positive number")
        require_libraries()
    folder.make_private(folder.root)
    certify(folder, names)
    keys, authority = helper_keys(folder.root), read_bytes(folder.authority).decode()
    keys.write(folder.public_keys, public=True)
    access = HelperAccess(address=address, authority=authority, token=secrets.token_bytes(32))
    access.write(folder.access)
    HelperRoster(members=members, least_quorum=least_quorum, most_epsilon=most_epsilon).write(folder.roster)
    return keys
