"""IPFS blocks and CIDs of a file, as `ipfs add --cid-version=1 --raw-leaves` makes them, and CAR files."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

CHUNK_BYTES = 262_144
LINKS_PER_NODE = 174
_RAW, _DAG_PB = 0x55, 0x70


@dataclass(frozen=True)
class IpfsBlock:
    """A node of a file's Merkle DAG: a chunk of content, or links to other blocks."""

    cid: bytes
    data: bytes
    file_bytes: int
    """The length of the file's content under this block."""
    tree_bytes: int
    """The length of this block and of all blocks under it."""


def blocks_of(content: bytes) -> list[IpfsBlock]:
    """Return the balanced tree over the content's chunks. The last block is the root."""
    chunks = [content[start : start + CHUNK_BYTES] for start in range(0, len(content) or 1, CHUNK_BYTES)]
    level = [IpfsBlock(_cid(_RAW, chunk), chunk, len(chunk), len(chunk)) for chunk in chunks]
    blocks = list(level)
    while len(level) > 1:
        level = [_parent(level[at : at + LINKS_PER_NODE]) for at in range(0, len(level), LINKS_PER_NODE)]
        blocks += level
    return blocks


def cid_of(content: bytes) -> str:
    """Return the content's CIDv1, in base32."""
    return _text(blocks_of(content)[-1].cid)


def cid_of_sha256(sha256: bytes) -> str:
    """Return the CID of content of at most one chunk, from its hash alone."""
    return _text(_prefix(_RAW) + sha256)


def car_of(contents: Iterable[bytes]) -> bytes:
    """Return a CARv1 archive with each content as a root."""
    trees = [blocks_of(content) for content in contents]
    roots = dict.fromkeys(tree[-1].cid for tree in trees)
    # DAG-CBOR of {"roots": [...], "version": 1}. A CID is tag 42 on a zero byte and its 36 bytes.
    links = b"".join(b"\xd8\x2a\x58\x25\x00" + root for root in roots)
    header = b"\xa2\x65roots" + _cbor_array_head(len(roots)) + links + b"\x67version\x01"
    blocks = {block.cid: block.data for tree in trees for block in reversed(tree)}
    sections = [header, *(cid + data for cid, data in blocks.items())]
    return b"".join(_varint(len(section)) + section for section in sections)


def _cbor_array_head(length: int) -> bytes:
    if length < 24:
        return bytes([0x80 + length])
    exponent = next(exponent for exponent in range(4) if length < 256 ** (2**exponent))
    return bytes([0x98 + exponent]) + length.to_bytes(2**exponent)


def _parent(children: list[IpfsBlock]) -> IpfsBlock:
    file_bytes = sum(child.file_bytes for child in children)
    # A dag-pb node: links of (hash, empty name, size), then UnixFS data of (type file, size, child sizes).
    links = (_field(1, child.cid) + _field(2, b"") + _number(3, child.tree_bytes) for child in children)
    sizes = b"".join(_number(4, child.file_bytes) for child in children)
    data = b"".join(_field(2, link) for link in links) + _field(
        1, _number(1, 2) + _number(3, file_bytes) + sizes
    )
    return IpfsBlock(_cid(_DAG_PB, data), data, file_bytes, len(data) + sum(c.tree_bytes for c in children))


def _prefix(codec: int) -> bytes:
    return bytes([1, codec, 0x12, 32])


def _cid(codec: int, data: bytes) -> bytes:
    return _prefix(codec) + hashlib.sha256(data).digest()


def _text(cid: bytes) -> str:
    return "b" + base64.b32encode(cid).decode().rstrip("=").lower()


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _number(field: int, value: int) -> bytes:
    return _varint(field << 3) + _varint(value)


def _field(field: int, value: bytes) -> bytes:
    return _varint(field << 3 | 2) + _varint(len(value)) + value
