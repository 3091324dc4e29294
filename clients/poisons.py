"""The ways in which a simulated device can cheat."""

from typing import Literal

Poison = Literal[
    "flip-labels",
    "times-minus-1",  # the change from the global model, and so for the next two
    "times-minus-2",
    "times-10",
    "inflate-at-enrolment",  # its count of samples, and so for the next
    "inflate-later",
    "untrained",
]
