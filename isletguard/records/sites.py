"""Finds the patients in the files of one site, such as a hospital."""

from pathlib import Path

from isletguard.records.cohorts import each_person
from isletguard.records.options import ReadOptions
from isletguard.records.unpacking import entries_of


def patients_of(site: Path, options: ReadOptions) -> list[Path]:
    """Return a path for each of a site's patients, to give to `read_person`.

    They are the people of a data set, by `each_person`. In any other folder, each file or folder is a person.
    """
    people = each_person(site, options)
    if len(people) > 1 or options.person is not None or not site.is_dir():
        return people
    return [each for each in entries_of(site) if not each.name.startswith(".")] or people
