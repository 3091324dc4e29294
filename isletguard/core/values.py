"""The base of every value that is read from a file or a message: checked once, then frozen."""

from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from isletguard.core.errors import InputError


class Value(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, ser_json_bytes="hex", val_json_bytes="hex"
    )

    @classmethod
    def stored(cls, content: bytes, file: object) -> Self:
        """From the JSON that IsletGuard wrote to that file."""
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise InputError(f"{file} is damaged, or from a later version of IsletGuard") from error
