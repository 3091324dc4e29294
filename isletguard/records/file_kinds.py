"""Tells what kind of file a path is from its first bytes, whatever its name says."""

import codecs
import re
from pathlib import Path

from isletguard.core.errors import InputError

_START_BYTES = 4096
_UNPACK = "archive, and only zip and gzip are read; unpack it"
# Each pattern is matched at the file's start.
_UNREADABLE = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "UTF-32 text, not UTF-8; save it as CSV UTF-8",
    rb"\xff\xfe|\xfe\xff|([^\0]\0){4}|(\0[^\0]){4}": "UTF-16 text, not UTF-8; save it as CSV UTF-8",
    rb"\xd0\xcf\x11\xe0": "an old Excel file (.xls), or one with a password; save it as .xlsx without one",
    rb"%PDF-": "a PDF; export the data as CSV instead",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture; export the data as CSV instead",
    rb"SQLite format 3\0": "an SQLite database; export its table as CSV",
    rb"PAR1\x15": "a Parquet file; save it as CSV",
    rb"7z\xbc\xaf": f"a 7z {_UNPACK}",
    rb"Rar!\x1a": f"a RAR {_UNPACK}",
    rb"BZh[1-9]1AY": f"a bzip2 {_UNPACK}",
    rb"\xfd7zXZ": f"an xz {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"a Zstandard {_UNPACK}",
    rb".{257}ustar(\0|  \0)": f"a tar {_UNPACK}",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)": "a web page; download the data as CSV instead",
    rb"[^\0]{0,255}\0": "not text, but binary data of an unknown kind",
}


def start_of(path: Path) -> bytes:
    """Return a file's first bytes."""
    try:
        with path.open("rb") as file:
            return file.read(_START_BYTES)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def is_zip(start: bytes) -> bool:
    """Return whether a file that starts so is a zip archive, as a workbook also is."""
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_gzip(start: bytes) -> bool:
    """Return whether a file that starts so is packed with gzip."""
    return start.startswith(b"\x1f\x8b")


def is_xml(start: bytes) -> bool:
    """Return whether a file that starts so is XML."""
    return bool(
        re.match(rb"\s*<(\?xml|!--|!DOCTYPE|[\w:]+(\s|/?>\s*<))", start.removeprefix(codecs.BOM_UTF8))
    )


def check_readable(path: Path) -> None:
    """Refuse a file of a kind that is not read, saying what it is."""
    start = start_of(path)
    for pattern, kind in _UNREADABLE.items():
        if re.match(pattern, start, re.DOTALL):
            raise InputError(f"{path} is {kind}")
