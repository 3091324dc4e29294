"""Names the files in a run's or a deployment's folder. No file records its path, so it can be moved."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from isletguard.core.errors import InputError
from isletguard.core.files import DRAFTS, write_atomic


@dataclass(frozen=True)
class LedgerFolder:
    """The folder of a deployment and its provider's keys. `deploy` makes one, and each run's is one too."""

    root: Path

    def make_private(self, *folders: Path) -> None:
        """Create the folders for their owner alone, each with a .gitignore that keeps it out of git."""
        for private in folders:
            write_atomic(private / ".gitignore", b"# Keys and patients' data stay out of git.\n*\n")

    @property
    def lock(self) -> Path:
        """The lock that a command holds for as long as it may change the folder."""
        return self.root / ".lock"

    @property
    def account_lock(self) -> Path:
        """The lock that every run which shares the deployment holds for each transaction."""
        return self.root / ".account.lock"

    @property
    def public(self) -> Path:
        return self.root / "public"

    @property
    def chain(self) -> Path:
        return self.public / "chain.jsonl"

    @property
    def deployment(self) -> Path:
        return self.public / "deployment.json"

    @property
    def sealed_reports(self) -> Path:
        return self.public / "reports"

    @property
    def provider(self) -> Path:
        return self.root / "provider"

    @property
    def provider_account(self) -> Path:
        return self.provider / "account.json"

    @property
    def report_key(self) -> Path:
        return self.provider / "report-key.json"

    @property
    def relayer(self) -> Path:
        return self.root / "relayer"


@dataclass(frozen=True)
class RunFolder(LedgerFolder):
    """The folder of one run."""

    @classmethod
    def vacant(cls, root: Path | None) -> Self:
        """Return an empty folder for a new run: `root`, or else one under runs/ named by the time."""
        folder = cls(root or Path("runs", datetime.now().strftime("%Y%m%d-%H%M%S-%f")[:-3]))
        occupied = InputError(f"{folder.root} is already in use; a run needs a new or empty folder as `out=`")
        if folder.plan.exists() and not folder.summary.exists():
            raise InputError(
                f"{folder.root} holds an unfinished run; add `resume=True`, or name another `out=`"
            )
        try:
            folder.root.mkdir(parents=True, exist_ok=True)
            if any(not path.match(DRAFTS) for path in folder.root.iterdir()):
                raise occupied
        except FileExistsError as error:
            raise occupied from error
        except OSError as error:
            raise InputError(f"cannot write to {folder.root}: {error.strerror}") from error
        return folder

    def prepare(self) -> None:
        """Make the private folders, and delete half-written files. The caller must hold the lock."""
        self.make_private(self.provider, self.relayer, self.devices)
        for draft in self.root.rglob(DRAFTS):
            draft.unlink()

    @classmethod
    def finished(cls, root: Path) -> Self:
        """Return the folder of a finished run, and refuse any other."""
        folder = cls(root)
        if folder.summary.is_file():
            return folder
        if not root.is_dir():
            cause = "there is no folder of that name"
        elif folder.plan.exists():
            cause = "it is still running, or it stopped and must be resumed"
        else:
            cause = f"it has no {folder.summary.name}"
        raise InputError(f"{root} is not a finished run: {cause}")

    @property
    def plan(self) -> Path:
        return self.root / "plan.json"

    @property
    def summary(self) -> Path:
        return self.root / "summary.json"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def confidential(self) -> Self:
        """The provider's folder, for the summary, report and evaluations that show few people's figures."""
        return type(self)(self.provider)

    @property
    def withheld_models(self) -> Path:
        return self.provider / "models"

    def withhold_models(self) -> None:
        """Keep the models out of public/ from now on, and move there any that 0.2.0 had put into it."""
        self.withheld_models.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in (self.store, self.detector, self.example):
            if (exposed := self.public / path.name).exists():
                exposed.rename(path)

    @property
    def models(self) -> Path:
        """The folder of the models and of what they computed: public/, unless they are withheld."""
        return self.withheld_models if os.access(self.withheld_models, os.R_OK) else self.public

    @property
    def store(self) -> Path:
        return self.models / "store"

    @property
    def detector(self) -> Path:
        return self.models / "detector"

    @property
    def example(self) -> Path:
        return self.models / "example.csv"

    @property
    def evaluations(self) -> Path:
        return self.root / "evaluations"

    @property
    def evidence(self) -> Path:
        return self.provider / "evidence"

    @property
    def shares(self) -> Path:
        """The provider's shares and decisions in private training."""
        return self.evidence / "shares"

    @property
    def helper(self) -> Path:
        """The helper's own folder, where it runs on the same machine."""
        return self.root / "helper"

    @property
    def checkpoints(self) -> Path:
        return self.provider / "checkpoints"

    @property
    def reference(self) -> Path:
        """The simulated person on whose data the provider validates updates."""
        return self.provider / "reference"

    @property
    def devices(self) -> Path:
        return self.root / "devices"

    def relative(self, path: Path) -> str:
        """Return a path within the folder as the summary stores it."""
        return path.relative_to(self.root).as_posix()
