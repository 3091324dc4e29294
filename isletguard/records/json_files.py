"""Reads a JSON file of records a block at a time, so that its size costs no memory.

The text is cut into blocks here, and msgspec decodes only the wanted fields of each. `ijson` needs no
cutting, but builds every field of every record: with its C backend (3.6), a whole import of ten years of
Nightscout or Tidepool data took at least 2.3 times the CPU time (`benchmarks.measure_import`'s files).
"""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from pathlib import Path
from types import NoneType
from typing import Any, BinaryIO, Self

import msgspec
import numpy as np
import pandas as pd

from isletguard.core.errors import InputError
from isletguard.core.signals import Flags, Floats, Integers
from isletguard.records.tables import HUGE, InputTable, Texts
from isletguard.records.times import read_times

MAX_BYTES = 2**31
MAX_RECORDS = 5_000_000
_BLOCK_BYTES = 8 * 2**20
_MAX_UNCUT_BYTES = 2**27
_CUTS_TRIED = 200
# APIs wrap their lists in an object.
_WRAPPERS = ("result", "data", "entries", "treatments", "profile", "profiles")
_NOT_FINITE = re.compile(rb'(?<=":) ?(NaN|-?Infinity)')

_Decode = Callable[[bytes], Any]


@dataclass(frozen=True)
class JsonRecords:
    """A block of a file's records, whose fields are read as columns."""

    path: Path
    records: Sequence[Any]
    positions: Integers  # in the file, from 1

    def __len__(self) -> int:
        return len(self.records)

    def rows(self, chosen: Flags) -> Self:
        """Return the records where `chosen` is true."""
        if chosen.all():
            return self
        records = list(map(self.records.__getitem__, np.flatnonzero(chosen).tolist()))
        return type(self)(self.path, records, self.positions[chosen])

    def values(self, field: str) -> list[Any]:
        """Return the field as it was decoded, with None where a record lacks it."""
        return list(map(attrgetter(field), self.records))

    def numbers(self, field: str) -> Floats:
        """Return the field as numbers, by the rules of `as_numbers`."""
        return as_numbers(self.values(field))

    def hashes(self, field: str) -> Floats:
        """Return a number that stands for the field's text, and NaN where it has none."""
        texts = _texts(self.values(field))
        hashes = np.fromiter(map(hash, texts), np.int64, len(texts))
        return np.where(hashes == hash(""), np.nan, hashes)

    def words(self, field: str) -> Texts:
        """Return the field in lower case, and empty where it is not text."""
        codes, words = self._coded(field)
        return np.array(words, object)[codes]

    def by_word(self, field: str, wanted: Sequence[str]) -> list[Self]:
        """Return, for each wanted word, the records whose field holds it, and then all the other records."""
        codes, words = self._coded(field)
        groups = np.array([wanted.index(word) if word in wanted else len(wanted) for word in words], int)[
            codes
        ]
        return [self.rows(groups == group) for group in range(len(wanted) + 1)]

    def _coded(self, field: str) -> tuple[Integers, list[str]]:
        values = self.values(field)
        if values and values.count(values[0]) == len(values):
            return np.zeros(len(values), int), [values[0].strip().lower() if type(values[0]) is str else ""]
        codes, distinct = pd.factorize(_texts(values))
        return codes, [word.strip().lower() for word in distinct]

    def seconds(self, *fields: str) -> Floats:
        """Return UTC seconds from the first of the fields that holds a time, as text or as Unix time."""
        seconds = np.full(len(self), np.nan)
        for field in fields:
            open_ = np.isnan(seconds)
            if not open_.any():
                break
            rest = self.rows(open_)
            found = np.full(len(rest), np.nan)
            texts = _texts(rest.values(field))
            if (written := texts != "").any():
                table = InputTable(self.path, {field: texts}, rest.positions, "record").rows(written)
                found[written] = read_times(table, field, utc=True).seconds
            unix_time = rest.rows(~written).numbers(field)
            unix_time = np.where(unix_time < 1e10, unix_time, unix_time / 1000)
            found[~written] = np.where((unix_time > 1e8) & (unix_time < 1e10), unix_time, np.nan)
            seconds[open_] = found
        return seconds


def _texts(values: list[Any]) -> Texts:
    if (types := set(map(type, values))) == {str}:
        return np.array(values, object)
    if str not in types:
        return np.full(len(values), "", object)
    return np.array([value if type(value) is str else "" for value in values], object)


def as_numbers(values: list[Any]) -> Floats:
    """Return the values as floats: NaN for an empty one, and `HUGE` for one that is no number.

    No limit lets `HUGE` through, so such a value is counted as impossible.
    """
    if (types := set(map(type, values))) <= {NoneType}:
        return np.full(len(values), np.nan)
    if types <= {int, float, NoneType}:
        try:
            return np.array(values, float).clip(-HUGE, HUGE)
        except OverflowError:
            pass
    return np.array([_number(value) for value in values], float).clip(-HUGE, HUGE)


def nested(value: Any, *keys: str) -> Any:
    """Return the value under these keys in nested objects, or None. The outer one may be JSON text."""
    if isinstance(value, str):
        try:
            value = msgspec.json.decode(value)
        except (msgspec.DecodeError, RecursionError):
            return None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def is_json(path: Path) -> bool:
    """Return whether the file begins as an object, or as a list that is empty or of objects."""
    try:
        with path.open("rb") as file:
            start = b"".join(file.read(4096).removeprefix(codecs.BOM_UTF8).split())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return start.startswith((b"{", b"[{", b"[]", b"[null"))


def read_records(path: Path, fields: tuple[str, ...]) -> Iterator[JsonRecords]:
    """Yield a file's records in blocks, with only these fields.

    The file holds a list of records, a record on each line, one record, or an API's answer.
    """
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**30} GiB for JSON")
    count = 0
    try:
        with path.open("rb") as file:
            for records in _blocks(file, _record_type(fields)):
                first, count = count + 1, count + len(records)
                if count > MAX_RECORDS:
                    raise InputError(f"{path} has more than the limit of {MAX_RECORDS:,} records")
                if records:
                    yield JsonRecords(path, records, np.arange(first, count + 1))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = str(error).partition(" (byte")[0].partition(" - at")[0].removeprefix("JSON is malformed: ")
        raise InputError(f"{path} is not valid JSON records: {cause}") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be records") from error


@cache
def _record_type(fields: tuple[str, ...]) -> Any:
    return msgspec.defstruct("Record", [(field, Any, None) for field in fields], gc=False)


def _blocks(file: BinaryIO, record: Any) -> Iterator[list[Any]]:
    pending = file.read(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    many = _taking_nan(msgspec.json.Decoder(list[record]).decode)
    if pending.startswith(b"["):
        # Where no cut is found, the text doubles each time, so that a long record is not searched too often.
        while more := file.read(len(pending) if len(pending) > 2 * _BLOCK_BYTES else _BLOCK_BYTES):
            records, pending = _whole_records(pending, many)
            yield records
            pending = _grown(pending, more)
        yield many(pending)
        return
    each_line = _taking_nan(msgspec.json.Decoder(record).decode_lines)
    first_line, _, rest = pending.partition(b"\n")
    if first_line.rstrip().endswith(b"}") and rest.lstrip().startswith(b"{"):
        while more := file.read(_BLOCK_BYTES):
            lines, _, pending = _grown(pending, more).rpartition(b"\n")
            yield each_line(lines)
        yield each_line(pending)
        return
    pending = _grown(pending, file.read(_MAX_UNCUT_BYTES + 1))
    parts = _taking_nan(msgspec.json.Decoder(dict[str, msgspec.Raw]).decode)(pending)
    lists = [parts[key] for key in _WRAPPERS if key in parts and memoryview(parts[key])[:1] == b"["]
    yield from map(many, lists) if lists else [each_line(pending)]


def _whole_records(start: bytes, decode: _Decode) -> tuple[list[Any], bytes]:
    """Decode the whole records at the start of a list, and return them with the rest as a list's start.

    The text is cut between a closing and an opening brace. If it then decodes, that was between records.
    """
    opening = len(start)
    for _ in range(_CUTS_TRIED):
        if (opening := start.rfind(b"{", 0, opening)) < 0:
            break
        closing = start.rfind(b"}", max(0, opening - 100), opening)
        if closing > 0 and start[closing + 1 : opening].strip() == b",":
            # Brackets that do not pair up within a record rule most wrong cuts out at little cost.
            following = start[opening : opening + 2000]
            if following.partition(b"[")[0].count(b"]"):
                continue
            try:
                return decode(b"".join([memoryview(start)[: closing + 1], b"]"])), b"[" + start[opening:]
            except msgspec.ValidationError:
                raise
            except msgspec.DecodeError:
                break
    return [], start


def _taking_nan(decode: _Decode) -> _Decode:
    """Wrap a decoder so that it reads NaN and Infinity as null.

    Python writes an empty cell of a data frame as NaN, which JSON does not have.
    """

    def lenient(text: bytes) -> Any:
        try:
            return decode(text)
        except msgspec.DecodeError as error:
            if "invalid" not in str(error):
                raise
            return decode(_NOT_FINITE.sub(b"null", text))

    return lenient


def _grown(pending: bytes, more: bytes) -> bytes:
    if len(pending) + len(more) > _MAX_UNCUT_BYTES:
        raise msgspec.DecodeError(f"no record ends within the limit of {_MAX_UNCUT_BYTES // 2**20} MiB")
    return pending + more


def _number(value: Any) -> float:
    if value is None or value == "":
        return np.nan
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        return HUGE
