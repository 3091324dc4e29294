from enum import StrEnum

from fl.values import Value


class Ground(StrEnum):
    MALFORMED = "malformed"


class Refusal(Value):
    ground: Ground
    reason: str


def screen(*_):
    return {}
