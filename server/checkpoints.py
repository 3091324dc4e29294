"""Stores the result of each finished step of a run, so that a stopped run can resume."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import JsonValue, ValidationError

from isletguard.core.errors import StorageError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.values import Value

FORMAT = "isletguard-checkpoint/1"
Result = TypeVar("Result", bound=Value)


class _Versioned(Value, extra="ignore"):
    format: JsonValue


class _Checkpoint(Value, Generic[Result]):
    format: str
    result: Result


@dataclass(frozen=True)
class Checkpoints:
    """A folder with one JSON file for each finished step."""

    folder: Path

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def once(self, name: str, kind: type[Result], step: Callable[[], Result]) -> Result:
        """Return the step's stored result, or else run the step and store its result.

        The step must be safe to repeat after it was stopped half-way.
        """
        path, document = self.path(name), _Checkpoint[kind]  # type: ignore[valid-type]
        if path.exists():
            return _read(path, document)
        result = step()
        write_atomic(path, document(format=FORMAT, result=result).model_dump_json(indent=1).encode() + b"\n")
        return result


def _read(path: Path, document: type[_Checkpoint[Result]]) -> Result:
    content = read_bytes(path)
    try:
        if (found := _Versioned.model_validate_json(content).format) != FORMAT:
            raise StorageError(f"{path} has format {found!r}, but {FORMAT!r} is needed here.")
        return document.model_validate_json(content).result
    except ValidationError:
        # No cause is chained, since it would quote the file.
        raise StorageError(
            f"{path} is damaged or not of format {FORMAT!r}. Restore it from a copy."
        ) from None
