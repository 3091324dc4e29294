"""Finds the patients in the files of one site, such as a hospital."""

from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.records.cohorts import each_person
from isletguard.records.options import ReadOptions
from isletguard.records.spool import ListedPath
from isletguard.records.unpacking import entries_of, listed


def patients_of(site: Path, options: ReadOptions) -> list[Path]:
    """Return a path for each of a site's patients, to give to `read_person`.

    They are the people of a data set, by `each_person`. In any other folder, each file or folder is a person.
    One that cannot be read is returned too, so that reading it names the fault and spares the others.
    """
    if options.person is not None or not site.is_dir():
        return each_person(site, options)
    entries = [each for each in entries_of(site) if not each.name.startswith(".")]
    damaged: list[Path] = []
    try:
        people = each_person(site, options)
    except InputError:
        if not (damaged := [each for each in entries if not _can_be_searched(each, options)]):
            raise
        files = [file for each in entries if each not in damaged for file in listed(each).files]
        people = each_person(ListedPath.of(site, files), options)
    return people + damaged if len(people) > 1 or not entries else entries


def _can_be_searched(path: Path, options: ReadOptions) -> bool:
    try:
        each_person(path, options)
    except InputError:
        return False
    return True
