"""The expected failures. Each message names the cause and the way out, and needs no traceback.

A message names an argument as Python spells it, between backticks: "give `zone=`", "pass `dates=dmy`" or
"pass `incomplete=True`". The command line shows these as `--zone`, `--dates dmy` and `--incomplete`.
"""


class IsletGuardError(Exception):
    """An expected failure of a job. The command line prints its message and ends with `exit_status`."""

    exit_status = 1


class InputError(IsletGuardError, ValueError):
    """A user's file or argument cannot be used."""

    exit_status = 2


class PluginError(InputError):
    """A user's own part cannot be loaded, or failed. The message names it."""


class UnnamedPluginError(PluginError):
    """A stored run's own part is needed, and the user has not named it. The message says what to pass."""


class StorageError(IsletGuardError):
    """A file cannot be written, read or locked, or is damaged."""


class FederationError(IsletGuardError):
    """The federation cannot go on. The message names the device and the cause."""


class DistrustError(IsletGuardError):
    """What the provider sent to a device does not agree with the chain."""
