"""The base of every value that is read from a file or a message: checked once, then frozen."""

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, ser_json_bytes="hex", val_json_bytes="hex"
    )


class InputError(ValueError):
    """A user's file or option cannot be used. The message names the cause."""
