"""A folder of files, each named by its IPFS CID."""

import re
from collections.abc import Iterable
from pathlib import Path

from isletguard.core.files import read_bytes, write_atomic
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.ipfs.unixfs import car_of, cid_of

_CID = re.compile("baf[ky][a-z2-7]{55}")


class ContentStore:
    """Keeps public content in a folder, under its CID."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, content: bytes) -> str:
        """Store content, and return its CID."""
        cid = cid_of(content)
        write_atomic(self.path(cid), content, public=True)
        return cid

    def get(self, cid: str) -> bytes:
        """Return content, after checking that it still has this CID."""
        content = read_bytes(self.path(cid))
        if cid_of(content) != cid:
            raise LedgerError(f"{self.path(cid)} no longer matches its CID. Restore it from a copy.")
        return content

    def path(self, cid: str) -> Path:
        """Return the plain file that holds exactly the content."""
        if not _CID.fullmatch(cid):
            raise LedgerError(f"{cid!r} is not a base32 CIDv1 with a SHA-256 hash.")
        return self.folder / cid

    def cids(self) -> list[str]:
        """List the stored CIDs, sorted."""
        return sorted(path.name for path in self.folder.glob("baf*") if _CID.fullmatch(path.name))

    def export_car(self, path: Path, cids: Iterable[str] | None = None) -> None:
        """Write the named contents, or all, as a file for `ipfs dag import`."""
        contents = [self.get(cid) for cid in (self.cids() if cids is None else cids)]
        if not contents:
            raise LedgerError(f"There is nothing to export from {self.folder}.")
        write_atomic(path, car_of(contents), public=True)
