"""Base classes for validated, immutable data that is read from a file or a message."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from isletguard.core.errors import InputError, IsletGuardError, StorageError
from isletguard.core.files import read_bytes, write_atomic

# Annotates a field that JSON leaves out while it is None or empty, so that files without it stay the same.
OMITTED_IF_EMPTY = Field(exclude_if=lambda value: value is None or value == ())


class Value(BaseModel):
    """A frozen, validated record. In JSON its bytes are hexadecimal, and its numbers finite."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, ser_json_bytes="hex", val_json_bytes="hex"
    )

    @classmethod
    def stored(cls, content: bytes, file: object) -> Self:
        """Parse the JSON that IsletGuard wrote to `file`, or raise InputError."""
        # Raised outside the handler, since pydantic's error quotes the content.
        with suppress(ValidationError):
            return cls.model_validate_json(content)
        raise InputError(f"{file} is damaged, or from a later version of IsletGuard")


class Document(Value):
    """A value that is stored as JSON under the name and version of its format.

    A subclass gives `format` a default, such as "isletguard-wallet/1". Unknown keys are ignored. Documents
    may hold secrets: no error quotes or chains their content, and a secret's field needs `repr=False`.
    """

    model_config = ConfigDict(extra="ignore", hide_input_in_errors=True)

    # The pattern makes it safe to quote another format's name in an error.
    format: str = Field(pattern=r"^[a-z-]{1,40}/[0-9]{1,4}$")

    @classmethod
    def read(cls, path: Path, *, error: type[IsletGuardError] = StorageError) -> Self:
        """Read the document in a file. A failure raises `error`: InputError where the user named the file."""
        return cls.parse(read_bytes(path, error=error), path, error=error)

    @classmethod
    def parse(cls, content: bytes, source: object, *, error: type[IsletGuardError] = StorageError) -> Self:
        """Parse a document, or raise `error` to say that `source` is damaged or of another format."""
        needed, found = cls.model_fields["format"].default, None
        with suppress(ValidationError, UnicodeDecodeError):
            text = content.decode(json.detect_encoding(content))
            found = Document.model_validate_json(text).format
            if found == needed:
                return cls.model_validate_json(text)
        if found not in (None, needed):
            raise error(f"{source} has format {found!r}, but {needed!r} is needed here.")
        raise error(f"{source} is damaged or not of format {needed!r}. Restore it from a copy.")

    def write(
        self,
        path: Path,
        *,
        public: bool = False,
        replace: bool = True,
        error: type[IsletGuardError] = StorageError,
    ) -> None:
        """Write the document atomically. The options are those of `write_atomic`."""
        text = json.dumps(self.model_dump(mode="json"), indent=1) + "\n"
        write_atomic(path, text.encode(), public=public, replace=replace, error=error)
