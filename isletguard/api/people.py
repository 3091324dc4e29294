"""Finds and reads the real people that `records=` or `sites=` names."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from isletguard.api.host import PathLike, as_paths
from isletguard.clients.population import PatientData, from_record
from isletguard.core.errors import InputError
from isletguard.display.terminal import say
from isletguard.records import ReadOptions
from isletguard.records.people import find_people, read_people
from isletguard.run.sites import SiteReader, read_sites


@dataclass(frozen=True)
class RealDevices:
    """A path for each device that holds real records. A simulation has none."""

    paths: list[Path]
    are_sites: bool
    skip_unusable: bool
    read_options: ReadOptions

    @classmethod
    def find(
        cls,
        records: PathLike | Iterable[PathLike],
        sites: PathLike | Iterable[PathLike],
        skip_unusable: bool,
        read_options: ReadOptions,
    ) -> Self:
        """Check the arguments and count the devices, which is quicker than reading them."""
        paths, site_paths = as_paths(records), as_paths(sites)
        if paths and site_paths:
            raise InputError("give `records=` or `sites=`, not both; a site can be one person's file")
        if skip_unusable and not site_paths:
            raise InputError("`skip_unusable=True` is for the patients of `sites=`")
        found = find_people(paths, read_options) if paths else site_paths
        return cls(found, bool(site_paths), skip_unusable, read_options)

    def read(self) -> list[list[PatientData]]:
        """Return each device's patients."""
        if self.are_sites:
            return read_sites(self.paths, SiteReader(self.read_options, say, self.skip_unusable))
        people = read_people(self.paths, self.read_options) if self.paths else {}
        return [[from_record(signals, name)] for name, signals in people.items()]
