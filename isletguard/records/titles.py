"""Tells apart the exports of different people by the name that a maker writes above the table."""

import re
from collections.abc import Sequence
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.records.file_kinds import start_of
from isletguard.records.options import NO_COLUMN

# Those of CareLink, Glooko, t:connect and Clarity.
_TITLES = (
    re.compile(r"Last Name\W+First Name.*\n([^,;\t\n]*)[,;\t]([^,;\t\n]*)"),
    re.compile(r'^"?Name:([^,;\t\n]*)'),
    re.compile(r"(?m)^Patient Name,(.*)"),
    re.compile(r"FirstName(.*)\n.*LastName(.*)"),
)


def check_one_name(paths: Sequence[Path]) -> None:
    """Refuse exports of one maker whose titles name different people.

    Makers are not compared with each other, since each account can spell a name its own way.
    """
    starts = {path: start_of(path).decode("utf-8-sig", "replace") for path in paths}
    for title in _TITLES:
        by_name = {name: path for path, start in starts.items() if (name := _name(title, start))}
        if len(by_name) > 1:
            first, second, *_ = by_name.values()
            raise InputError(
                f"{first} and {second} name different people in their titles; give one person's files "
                f"(if all are one person, give `columns=['person={NO_COLUMN}']`)"
            )


def _name(title: re.Pattern[str], start: str) -> frozenset[str]:
    found = title.search(start)
    return frozenset(re.findall(r"\w+", " ".join(found.groups()).casefold()) if found else ())
