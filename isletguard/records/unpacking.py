"""Lists the files that a path stands for: those of a folder, a zip or gzip archive, a workbook or a pipe."""

import gzip
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from isletguard.core.errors import InputError
from isletguard.records.file_kinds import is_gzip, is_zip, start_of
from isletguard.records.spool import ListedPath, Spool, SpooledPath

MAX_FILES = 5000
MAX_UNPACKED_BYTES = 2**31  # from one path, in all
MAX_TABLE_BYTES = 300 * 2**20
MAX_WORKBOOK_BYTES = 200 * 2**20  # unpacked
MAX_NESTING = 3  # archives within one another
MAX_FOLDER_DEPTH = 8
# Exports shrink to between a fifth and a fiftieth. An archive may always unpack to _SMALL_BYTES.
_MAX_RATIO = 200
_SMALL_BYTES = 100 * 2**20
_BLOCK_BYTES = 2**20
_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xml", ".zip", ".gz", ".xlsx", ".xlsm")
_MAY_BE_LARGER = re.compile(rb"PK|\x1f\x8b|(\xef\xbb\xbf)?\s*[\[{]")  # than a table: archives and JSON
_STANDARD_INPUT = (Path("-"), Path("/dev/stdin"))
# What macOS, Windows and an open Excel leave beside people's files.
_LITTER = re.compile(r"__MACOSX|\._.*|\.DS_Store|~\$.*|Thumbs\.db|desktop\.ini")
_OTHER_ZIPS = {
    "content.xml": "an OpenDocument file",
    "xl/workbook.bin": "a binary Excel workbook",
    "Index/Document.iwa": "an Apple Numbers file",
    "word/document.xml": "a Word document",
}


def listed(path: Path) -> ListedPath:
    """Return the path with the files that it stands for, each of which can be opened any number of times.

    A pipe, or `-` for standard input, is read to its end. A path may go on inside an archive or a workbook,
    like `export.zip/cgm.csv` or `study.xlsx/Sheet2`.
    """
    if isinstance(path, ListedPath):
        return path
    lister = _Lister()
    with _reading(path):
        if isinstance(path, SpooledPath):
            lister.add_file(path)
        elif path in _STANDARD_INPUT:
            if sys.stdin is None:
                raise InputError("standard input is closed")
            path = Path("standard input")
            lister.add_pipe(path, sys.stdin.buffer)
        elif path.is_dir():
            lister.add_folder(path)
        elif archive := next((each for each in path.parents if each.is_file()), None):
            return _part_of(listed(archive), path)
        # On macOS every opening of /dev/fd/N shares one position, even in a regular file.
        elif path.is_file() and path.parent != Path("/dev/fd"):
            lister.add_file(path)
        else:
            with path.open("rb") as pipe:
                lister.add_pipe(path, pipe)
    return ListedPath.of(path, lister.files, lister.others)


def entries_of(folder: Path) -> list[Path]:
    """Return a folder's files and folders in order, without those that systems leave behind."""
    with _reading(folder):
        return sorted(each for each in folder.iterdir() if not _LITTER.fullmatch(each.name))


def _part_of(archive: ListedPath, path: Path) -> ListedPath:
    files, others = (
        [each for each in paths if each.parts[: len(path.parts)] == path.parts]
        for paths in (archive.files, archive.others)
    )
    if not files:
        raise InputError(f"there is no {path}; {archive} holds {names_within(archive, archive.files)}")
    return ListedPath.of(path, files, others)


def names_within(path: Path, files: list[Path]) -> str:
    """Return the first few names of files within a path, for a message."""
    names = ["/".join(each.parts[len(path.parts) :]) or each.name for each in files[:8]]
    return (", ".join(names) or "nothing") + (f" and {len(files) - 8:,} more" if len(files) > 8 else "")


class _Lister:
    """Gathers the files of one path, and holds them to the limits."""

    def __init__(self) -> None:
        self.files: list[Path] = []
        self.others: list[Path] = []
        self._spool = Spool()
        self._seen = 0
        self._allowed_bytes = 0  # the size that the spool may reach while an outermost archive is unpacked

    def add_folder(self, folder: Path, depth: int = 0) -> None:
        if depth > MAX_FOLDER_DEPTH:
            raise InputError(f"{folder} lies deeper than the limit of {MAX_FOLDER_DEPTH} folders")
        paths = entries_of(folder)
        self._count(folder, len(paths))
        for path in paths:
            if path.is_dir() and not path.name.startswith("."):
                self.add_folder(path, depth + 1)
            elif path.is_file() and _may_be_read(path.name):
                self.add_file(path)
            else:
                self.others.append(path)

    def add_pipe(self, name: Path, pipe: IO[bytes]) -> None:
        self._allowed_bytes = MAX_UNPACKED_BYTES
        self.add_file(self._keep(name, str(name), _blocks(pipe)))

    def add_file(self, path: Path, nesting: int = 0) -> None:
        start = start_of(path)
        if not (is_zip(start) or is_gzip(start)):
            self.files.append(path)
            return
        if nesting == MAX_NESTING:
            raise InputError(
                f"{path} is packed deeper than the limit of {MAX_NESTING} archives in one another"
            )
        before = self._spool.size

        def allow_for(packed_bytes: int) -> None:
            if not nesting:
                self._allowed_bytes = before + max(_SMALL_BYTES, _MAX_RATIO * packed_bytes)

        def in_step(blocks: Iterator[bytes]) -> Iterator[bytes]:
            """Yield gzip's blocks, which state no size, with room for as much as has been read so far."""
            for block in blocks:
                allow_for(file.tell())
                yield block

        allow_for(path.stat().st_size)
        with _reading(path), path.open("rb") as file:
            if is_gzip(start):
                name = re.sub(r"(?i)\.gz(ip)?$", "", path.name)
                with gzip.open(file) as packed:
                    members = [self._keep(path, f"{path}/{name}", in_step(_blocks(packed)))]
            else:
                with zipfile.ZipFile(file) as archive:
                    members = self._unzip(path, archive)
        for member in members:
            self.add_file(member, nesting + 1)

    def _unzip(self, path: Path, archive: zipfile.ZipFile) -> list[SpooledPath]:
        self._count(path, len(archive.infolist()))
        # Some Windows programs part folders with backslashes.
        members = [(PurePosixPath(each.filename.replace("\\", "/")), each) for each in archive.infolist()]
        names = {str(name) for name, _ in members}
        for sign in _OTHER_ZIPS.keys() & names:
            raise InputError(f"{path} is {_OTHER_ZIPS[sign]}; save it as .xlsx or CSV")
        if {"[Content_Types].xml", "xl/workbook.xml"} <= names:
            return self._sheets(path, archive.infolist())
        wanted = []
        for name, member in sorted(members, key=lambda each: each[0]):
            if member.filename.endswith(("/", "\\")) or any(map(_LITTER.fullmatch, name.parts)):
                continue
            if _may_be_read(name.name):
                wanted.append((f"{path}/{name}", member))
            else:
                self.others.append(Path(f"{path}/{name}"))
        self._check_members(path, [member for _, member in wanted])
        kept = []
        for full_name, member in wanted:
            with archive.open(member) as packed:
                kept.append(self._keep(path, full_name, _blocks(packed)))
        return kept

    def _sheets(self, path: Path, parts: list[zipfile.ZipInfo]) -> list[SpooledPath]:
        from isletguard.records.workbooks import sheets

        self._check_members(path, parts)
        if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{path} unpacks to more than the limit of {MAX_WORKBOOK_BYTES // 2**20} MiB for a workbook; "
                "save it as CSV"
            )
        kept = []
        for name, blocks in sheets(path):
            self._count(path, 1)
            kept.append(self._keep(path, f"{path}/{name}", blocks))
        return [sheet for sheet in kept if start_of(sheet).strip() or len(sheet.extent) > _BLOCK_BYTES]

    def _check_members(self, path: Path, members: list[zipfile.ZipInfo]) -> None:
        """Refuse members before any is unpacked. `zipfile` gives no more of each than its stated size."""
        if any(member.flag_bits & 1 for member in members):
            raise InputError(f"cannot unpack {path}: it is locked with a password; unpack it yourself")
        # `zipfile` would expand a block of bzip2 or LZMA in memory, whatever its size.
        if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise InputError(f"cannot unpack {path}: its method is not Deflate; unpack it yourself")
        self._check_room(path, sum(member.file_size for member in members))

    def _keep(self, source: Path, name: str, blocks: Iterable[bytes]) -> SpooledPath:
        def checked() -> Iterator[bytes]:
            size_bytes, start = 0, b""
            for block in blocks:
                size_bytes, start = size_bytes + len(block), start or block
                if size_bytes > MAX_TABLE_BYTES and not _MAY_BE_LARGER.match(start):
                    raise InputError(
                        f"{name} is larger than the limit of {MAX_TABLE_BYTES // 2**20} MiB for a table"
                    )
                self._check_room(source, len(block))
                yield block

        return self._spool.add(name, checked())

    def _check_room(self, source: Path, size_bytes: int) -> None:
        if self._spool.size + size_bytes > MAX_UNPACKED_BYTES:
            raise InputError(f"{source} holds more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB")
        if self._spool.size + size_bytes > self._allowed_bytes:
            raise InputError(
                f"{source} unpacks to more than the limit of {_SMALL_BYTES // 2**20} MiB and {_MAX_RATIO} "
                "times its size; unpack it yourself if you trust it"
            )

    def _count(self, path: Path, files: int) -> None:
        self._seen += files
        if self._seen > MAX_FILES:
            raise InputError(f"{path} has more than the limit of {MAX_FILES:,} files")


def _may_be_read(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".")


def _blocks(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(partial(file.read, _BLOCK_BYTES), b"")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"cannot unpack {path}: it is damaged or cut short; download it again") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
