"""The folder of a sweep: its grid in sweep.json, and the runs that earlier calls began."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import field_validator

from isletguard.clients.population import PatientData
from isletguard.core.errors import InputError
from isletguard.core.files import DRAFTS
from isletguard.core.signals import CHANNELS
from isletguard.core.values import Document
from isletguard.experiments.grid import GridPoint
from isletguard.run.config import stored_values
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings


class SweepPlan(Document):
    """The latest grid of a sweep. It is for its owner alone, since the hash identifies the records."""

    format: str = "isletguard-sweep/1"
    points: tuple[GridPoint, ...]
    claim: bool
    records_sha256: str | None

    @field_validator("points")
    @classmethod
    def _stay_inside(cls, points: tuple[GridPoint, ...]) -> tuple[GridPoint, ...]:
        if any(each.name in ("", "..") or Path(each.name).name != each.name for each in points):
            raise ValueError("a run's name is no folder's")
        return points


def records_sha256(people: Sequence[Sequence[PatientData]]) -> str | None:
    """Return a hash of each device's patients, by which a later call is held to the same records."""
    digest = hashlib.sha256(str([len(each) for each in people]).encode())
    for each in (patient for device in people for patient in device):
        for name in CHANNELS:
            digest.update(hashlib.sha256(getattr(each.signals, name).tobytes()).digest())
    return digest.hexdigest() if people else None


@dataclass(frozen=True)
class SweepFolder:
    """Holds a folder for each run, and the page that compares them."""

    root: Path

    @property
    def plan(self) -> Path:
        return self.root / "sweep.json"

    @property
    def page(self) -> Path:
        return self.root / "comparison.html"

    @property
    def lock(self) -> Path:
        return self.root / ".lock"

    def earlier_plan(self) -> SweepPlan | None:
        """Return the plan of the sweep that was begun here. A folder that holds anything else is refused."""
        if self.plan.exists():
            return SweepPlan.read(self.plan, error=InputError)
        if self.root.exists() and not (
            self.root.is_dir() and all(one == self.lock or one.match(DRAFTS) for one in self.root.iterdir())
        ):
            raise InputError(f"{self.root} is already in use; a sweep needs a new or empty folder as `out=`")
        return None

    def begun(self) -> dict[str, Settings]:
        """Return the settings of each run that was begun here, by name. One that is damaged is left out."""
        found = {}
        for path in sorted(self.root.glob("*/plan.json")):
            try:
                found[path.parent.name] = RunPlan.load(RunFolder(path.parent)).settings
            except InputError:
                continue
        return found

    def placed(self, points: Sequence[GridPoint]) -> list[GridPoint]:
        """Give each point the folder of an earlier run with the same settings, whatever its grid was.

        A point is refused if its own folder holds a run with other settings.
        """
        begun = self.begun()
        names = {settings.model_dump_json(): name for name, settings in begun.items()}
        placed = []
        for point in points:
            name = names.get(point.settings.model_dump_json())
            if name is None and point.name in begun:
                before, now = stored_values(begun[point.name]), stored_values(point.settings)
                key = next(key for key in before | now if before.get(key) != now.get(key))
                raise InputError(
                    f"{self.root / point.name} was begun with another {key}; repeat the sweep's options, "
                    f"vary {key} too, or name another `out=`"
                )
            placed.append(point.model_copy(update={"name": name or point.name}))
        return placed
