"""Reads the records of several people, one file or folder each, and says what was left out."""

from collections.abc import Sequence
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.core.signals import Signals
from isletguard.display.progress import working
from isletguard.display.terminal import say
from isletguard.records import ReadOptions, read_person


def read_people(
    paths: Sequence[Path],
    dates: str | None = None,
    unit: str | None = None,
    zone: str | None = None,
    columns: list[str] | None = None,
) -> dict[str, Signals]:
    """By path. The paths are shown to the user alone, since a file's name may be a person's."""
    options, people = ReadOptions.parse(dates, unit, zone, columns), {}
    seen: dict[bytes, Path] = {}
    for path in paths:
        with working("read"):
            person = read_person([path], options)
        if (readings := person.signals.glucose_mg_dl.tobytes()) in seen:
            raise InputError(f"{path} has the same readings as {seen[readings]}; name each person once")
        if person.attack is not None and (person.attack != "").any():
            raise InputError(f"{path} is labelled with attacks, but a record must be free of them")
        seen[readings], people[str(path)] = path, person.signals
        for reason, count in person.account.left_out.items():
            say(f"{path}: left out {count:,}: {reason}")
    return people
