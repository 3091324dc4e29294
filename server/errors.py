"""The provider's expected failure."""


class FederationError(Exception):
    """The federation cannot go on. The message names the device and the cause."""
