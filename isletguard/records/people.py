"""Reads the records of several people, and says what was left out."""

from collections.abc import Sequence
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.core.signals import Signals
from isletguard.display.progress import working
from isletguard.display.terminal import say
from isletguard.records import ReadOptions, each_person, read_attack_free
from isletguard.records.cohorts import of_one_person
from isletguard.records.unpacking import listed


def find_people(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    """Return a path for each person: one for a file or folder of one person, and more for a data set."""
    people: list[Path] = []
    for path in paths:
        with working("read"):
            path = listed(path)
            found = each_person(path, options)
        if len(found) > 1:
            say(f"{path}: {len(found):,} people, each of whom is a record")
        people += found
    return people


def of_each_person(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    """Return a path for each person that holds nobody else's rows, for readers that take no options."""
    return [part for path in find_people(paths, options) for part in of_one_person([listed(path)], options)]


def read_people(paths: Sequence[Path], options: ReadOptions | None = None) -> dict[str, Signals]:
    """Return the signals of one person for each path, and print what was left out.

    The paths are shown to the user alone, since a file's name may be a person's.
    """
    unread = read_attack_free(paths, options or ReadOptions())
    people = {}
    for path in paths:
        try:
            with working("read"):
                person = next(unread)
        except InputError as error:
            if str(path) in str(error):
                raise
            raise InputError(f"{path}: {error}") from error
        people[str(path)] = person.signals
        for line in person.account.remarks():
            say(f"{path}: {line}")
    return people
