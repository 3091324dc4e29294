"""The format of plan.json, which is written before all else so that a run can resume from any point."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from isletguard.core.errors import InputError, StorageError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.values import Value
from isletguard.ledger.chain.deployment import new_run_id
from isletguard.run.folder import RunFolder
from isletguard.run.settings import Settings

# Where the chain is, and whose contracts the run uses on it.
LedgerKind = Literal["embedded", "own", "shared"]
# The command that does the run: with its devices in the same process, or on Flower's SuperNodes.
Command = Literal["run", "federate"]


class RunPlan(Value):
    """What a run sets out to do: its id, its settings, and where its data and chain come from."""

    format: Literal["isletguard-plan/1"] = "isletguard-plan/1"
    run_id: str = Field(pattern="^[0-9a-f]{32}$", default_factory=lambda: new_run_id().hex())
    settings: Settings
    data: Literal["simulation", "records"] = "simulation"
    ledger: LedgerKind = "embedded"
    claim: bool = True
    command: Command = "run"

    def begin(self, root: Path | None) -> RunFolder:
        """Write the plan into a new or empty folder, and return that.

        Of two processes that try the same folder, only one succeeds.
        """
        folder = RunFolder.vacant(root)
        try:
            write_atomic(folder.plan, self.model_dump_json(indent=1).encode(), public=True, replace=False)
        except StorageError as error:
            raise InputError(str(error)) from error
        return folder

    @classmethod
    def load(cls, folder: RunFolder) -> Self:
        """Read the plan of a run that was begun."""
        if not folder.plan.is_file():
            raise InputError(f"no run was begun in {folder.root}; start one without `resume=True`")
        return cls.stored(read_bytes(folder.plan), folder.plan)
