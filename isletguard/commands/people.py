"""Reads the records of several people, one file or folder each, and says what was left out."""

from collections.abc import Sequence
from pathlib import Path

from isletguard.core.signals import Signals
from isletguard.display.progress import working
from isletguard.display.terminal import say
from isletguard.records import ReadOptions, read_attack_free


def read_people(
    paths: Sequence[Path],
    dates: str | None = None,
    unit: str | None = None,
    zone: str | None = None,
    columns: list[str] | None = None,
) -> dict[str, Signals]:
    """Return each person's signals by path, and print what was left out.

    The paths are shown to the user alone, since a file's name may be a person's.
    """
    unread = read_attack_free(paths, ReadOptions.parse(dates, unit, zone, columns))
    people = {}
    for path in paths:
        with working("read"):
            person = next(unread)
        people[str(path)] = person.signals
        for reason, count in person.account.left_out.items():
            say(f"{path}: left out {count:,}: {reason}")
    return people
