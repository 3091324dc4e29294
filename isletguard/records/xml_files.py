"""Streams lists of elements out of an XML file, which may declare no entities and refer to nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat

import numpy as np

from isletguard.core.errors import InputError
from isletguard.records.table_files import MAX_BYTES
from isletguard.records.tables import MAX_ROWS, InputTable

MAX_DEPTH = 20
MAX_ELEMENTS = 10_000_000
MAX_LISTS = 1000
MAX_TAG_BYTES = 2**20
_START_BYTES = 4096
_ITEM_DEPTH = 3  # the root, a list, an item


class _DoctypeError(InputError):
    def __init__(self, path: Path, root: str) -> None:
        super().__init__(f"{path} is XML with a <!DOCTYPE>, which can define entities; remove that line")
        self.root = root


@dataclass(frozen=True)
class XmlStart:
    """The start of an XML file."""

    path: Path
    tags: tuple[str, ...]  # of its first elements, from the root on
    root_id: str = ""  # the root's attribute `id`, which in a data set is the person's
    has_doctype: bool = False  # if so, `tags` has only the root that it declares


def xml_start(path: Path) -> XmlStart:
    """Return the tags that a file starts with, as far as it is well formed."""
    elements: list[tuple[str, str]] = []
    parser = _parser(path)
    parser.StartElementHandler = lambda tag, attributes: elements.append((tag, attributes.get("id", "")))
    start = next(_blocks(path), b"")[:_START_BYTES]
    try:
        parser.Parse(start)
    except _DoctypeError as error:
        return XmlStart(path, (error.root,), has_doctype=True)
    except (expat.ExpatError, LookupError, ValueError):  # the last two are for encodings that it lacks
        pass
    return XmlStart(path, tuple(tag for tag, _ in elements), elements[0][1] if elements else "")


def read_lists(path: Path, wanted: Mapping[str, Sequence[str]]) -> tuple[dict[str, InputTable], Counter[str]]:
    """Return a table for each wanted child of the root, with a row for each of that child's children.

    `wanted` gives the attributes that become each table's columns. Every table is there, if only empty.
    The rows of the root's other children are only counted, by that child's tag.
    """
    parser = _parser(path)
    columns: dict[str, dict[str, list[str]]] = {
        tag: {name: [] for name in names} for tag, names in wanted.items()
    }
    lines: dict[str, list[int]] = {tag: [] for tag in wanted}
    others: Counter[str] = Counter()
    depth, elements, within = 0, 0, ""

    def opens(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, elements, within
        depth, elements = depth + 1, elements + 1
        if depth == _ITEM_DEPTH and within in columns:
            lines[within].append(parser.CurrentLineNumber)
            for name, cells in columns[within].items():
                cells.append(attributes.get(name, ""))
        elif depth == _ITEM_DEPTH:
            others[within] += 1
        elif depth == _ITEM_DEPTH - 1:
            within = tag
        elif depth > MAX_DEPTH:
            raise InputError(f"{path} nests elements deeper than the limit of {MAX_DEPTH}")

    def closes(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser.StartElementHandler, parser.EndElementHandler = opens, closes
    fed_bytes = 0
    try:
        for block in _blocks(path):
            parser.Parse(block)
            fed_bytes += len(block)
            if fed_bytes - parser.CurrentByteIndex > 2 * MAX_TAG_BYTES:
                raise InputError(f"{path} has a tag longer than the limit of {MAX_TAG_BYTES // 2**20} MiB")
            if elements > MAX_ELEMENTS:
                raise InputError(f"{path} has more than the limit of {MAX_ELEMENTS:,} elements")
            if len(others) > MAX_LISTS:
                raise InputError(f"{path} has more than the limit of {MAX_LISTS:,} kinds of list")
            if sum(map(len, lines.values())) > MAX_ROWS:
                raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} events")
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise InputError(f"{path}, line {error.lineno}: the XML is broken or cut short ({cause})") from error
    tables = {
        tag: InputTable(
            path,
            {name: np.array(cells, object) for name, cells in columns[tag].items()},
            np.array(lines[tag], int),
        )
        for tag in wanted
    }
    return tables, others


def _parser(path: Path) -> "expat.XMLParserType":
    """Return a parser that refuses a document type, the only place to declare entities or other files."""

    def refuse(root: str, *_: object) -> None:
        raise _DoctypeError(path, root)

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse
    return parser


def _blocks(path: Path) -> Iterator[bytes]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB for XML")
        with path.open("rb") as file:
            while block := file.read(MAX_TAG_BYTES):
                yield block
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
