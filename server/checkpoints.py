"""The results of a run's finished steps, from which a run that was stopped goes on."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from isletguard.core.files import read_document, write_document
from isletguard.core.values import Value

FORMAT = "isletguard-checkpoint/1"
Result = TypeVar("Result", bound=Value)


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def once(self, name: str, kind: type[Result], step: Callable[[], Result]) -> Result:
        """Take the step unless its result is kept. It must bear being stopped half-way and taken again."""
        path = self.folder / f"{name}.json"
        if path.exists():
            with read_document(path, FORMAT) as fields:
                return kind.model_validate_json(json.dumps(fields["result"]))
        result = step()
        write_document(path, FORMAT, {"result": result.model_dump(mode="json")})
        return result
