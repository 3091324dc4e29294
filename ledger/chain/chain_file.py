"""The embedded chain's append-only file.

It is JSON lines: a header, then each block's timestamp, signed transactions and hash. A line is read only if
it is byte for byte what would be written.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from eth_utils import encode_hex, to_bytes

from isletguard.core.errors import StorageError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.locks import locked
from isletguard.ledger.errors import LedgerError

FORMAT = "isletguard-chain/1"


@dataclass(frozen=True)
class StoredBlock:
    """What the file keeps of a block: enough to execute it again, and its hash."""

    timestamp: int
    transactions: list[bytes]
    hash: str

    def line(self) -> bytes:
        """Return the block's line, without a newline."""
        raws = list(map(encode_hex, self.transactions))
        return _line({"timestamp": self.timestamp, "transactions": raws, "hash": self.hash})

    @classmethod
    def parse(cls, line: bytes) -> Self:
        """Parse a line, and raise ValueError unless it is byte for byte what `line` gives."""
        fields = json.loads(line)
        raws = [to_bytes(hexstr=raw) for raw in fields["transactions"]]
        block = cls(fields["timestamp"], raws, str(fields["hash"]))
        if line != block.line():
            raise ValueError("the line is not as it was written")
        return block


class ChainFile:
    """An embedded chain's file, read once when it is opened.

    It takes blocks only while no other process has added any.
    """

    def __init__(self, path: Path) -> None:
        self.path, content = path, read_bytes(path)
        # What follows the last newline is a write that a crash cut short, and was never acknowledged.
        self._file_bytes, self._whole_bytes = len(content), content.rfind(b"\n") + 1
        *self.lines, unfinished = content.split(b"\n")
        if b"}" in unfinished[:-1]:  # No crash leaves anything after the brace that ends a line.
            self.lines.append(unfinished)

    @staticmethod
    def create(path: Path, timestamp: int) -> None:
        """Write a new file that holds only the header."""
        write_atomic(path, _header(timestamp) + b"\n", public=True, replace=False)

    def genesis_timestamp(self) -> int:
        """Check the header, and return the time of the genesis block."""
        fields = json.loads(self.lines[0])
        if fields["format"] != FORMAT:
            raise LedgerError(f"{self.path} has format {fields['format']!r}, but {FORMAT!r} is needed.")
        if self.lines[0] != _header(fields["timestamp"]):
            raise ValueError("the line is not as it was written")
        return fields["timestamp"]

    def append(self, block: StoredBlock) -> None:
        """Add a block durably, in place of any line that a crash cut short."""
        path, line = self.path, block.line() + b"\n"
        try:
            with locked(path.with_name(f".{path.name}.lock")), path.open("r+b") as file:
                if path.stat().st_size != self._file_bytes:
                    raise LedgerError(f"Another process has written to {path}. Open it again.")
                file.truncate(self._whole_bytes)
                file.seek(self._whole_bytes)
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        except StorageError as error:  # from the lock
            raise LedgerError(str(error)) from error
        except OSError as error:
            raise LedgerError(
                f"Cannot write {path}: {error.strerror}. Mend that and open it again."
            ) from error
        self._file_bytes = self._whole_bytes = self._whole_bytes + len(line)


def _header(timestamp: int) -> bytes:
    return _line({"format": FORMAT, "timestamp": timestamp})


def _line(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode()
