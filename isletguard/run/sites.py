"""Reads the patients of each site, such as a hospital, into the data of one device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from isletguard.clients.population import PatientData, from_record
from isletguard.core.errors import InputError
from isletguard.display.progress import working
from isletguard.display.table import counted
from isletguard.fl.messages import MAX_PATIENTS
from isletguard.records import ReadOptions, read_attack_free
from isletguard.records.sites import patients_of

# Days of readings that a site's patients give together. This bounds the time of its slowest answer.
_SITE_DAYS, _FEWEST_DAYS = 6000, 30


@dataclass(frozen=True)
class SitePatients:
    """A site's patients, by their paths. A path may hold a person's name, and is for the site alone."""

    patients: dict[str, PatientData]
    left_out: dict[str, str]  # with the reason


@dataclass
class SiteReader:
    """Reads one site after another, and takes nobody's readings twice. `remark` is told what is left out."""

    options: ReadOptions
    remark: Callable[[str], None]
    skip_unusable: bool = False
    _seen: dict[bytes, Path] = field(default_factory=dict)

    def read(self, people: Sequence[Path]) -> SitePatients:
        """Read a site from a path for each patient. Unusable ones are all named before any is refused."""
        if len(people) > MAX_PATIENTS:
            raise InputError(
                f"{people[0]} is one of {len(people):,} patients; a site's limit is {MAX_PATIENTS:,}"
            )
        site, days = SitePatients({}, {}), max(_SITE_DAYS // len(people), _FEWEST_DAYS)
        with working("read", len(people)) as advance:
            for path in people:
                try:
                    site.patients[str(path)] = self._patient(path, days)
                except InputError as error:
                    site.left_out[str(path)] = str(error) if str(path) in str(error) else f"{path}: {error}"
                advance()
        reasons = list(site.left_out.values())
        if len(people) == 1 and reasons:
            raise InputError(reasons[0])
        for reason in reasons:
            self.remark(f"Unusable: {reason}")
        if not site.patients:
            raise InputError(f"none of the site's {len(people):,} patients can be used, first {reasons[0]}")
        if reasons and not self.skip_unusable:
            raise InputError(
                f"{len(reasons):,} of the site's {len(people):,} patients cannot be used, first "
                f"{reasons[0]}; mend that, or go without them with `skip_unusable=True`"
            )
        return site

    def _patient(self, path: Path, max_days: int) -> PatientData:
        (person,) = read_attack_free([path], self.options, self._seen)
        for line in person.account.remarks():
            self.remark(f"{path}: {line}")
        return from_record(person.signals, str(path), max_days)


def read_sites(paths: Sequence[Path], reader: SiteReader) -> list[list[PatientData]]:
    """Return the patients of the site at each path."""
    sites = []
    for path in paths:
        sites.append(list(reader.read(patients_of(path, reader.options)).patients.values()))
        reader.remark(f"{path}: a site of {counted(len(sites[-1]), 'patient')}")
    return sites
