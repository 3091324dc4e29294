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
        if self.path(name).exists():
            return self.load(name, kind)
        result = step()
        text = _document_of(kind)(format=FORMAT, result=result).model_dump_json(indent=1) + "\n"
        write_atomic(self.path(name), text.encode())
        return result

    def load(self, name: str, kind: type[Result]) -> Result:
        """Return the stored result of a finished step."""
        path = self.path(name)
        content = read_bytes(path)
        try:
            if (found := _Versioned.model_validate_json(content).format) != FORMAT:
                raise StorageError(f"{path} has format {found!r}, but {FORMAT!r} is needed here.")
            return _document_of(kind).model_validate_json(content).result
        except ValidationError:
            # No cause is chained, since it would quote the file.
            raise StorageError(
                f"{path} is damaged or not of format {FORMAT!r}. Restore it from a copy."
            ) from None


def _document_of(kind: type[Result]) -> type[_Checkpoint[Result]]:
    return _Checkpoint[kind]  # type: ignore[valid-type]
