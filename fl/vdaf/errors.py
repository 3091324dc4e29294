"""The two ways in which a report fails. No message holds a value that comes from a measurement."""

from isletguard.core.errors import IsletGuardError


class InvalidReportError(IsletGuardError):
    """A report or a share is malformed, made for another context, or not proved valid."""


class StatementError(IsletGuardError):
    """A measurement breaks the limit called `name`, so its device cannot prove it valid."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name

    def __str__(self) -> str:
        return f"the measurement breaks the limit on {self.name!r}"
