"""Defines the answer to one of the questions with which a report opens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class OpeningAnswer:
    """Holds a key figure and a short verdict for the first screen, and the sentences that explain them."""

    question: str
    figure: str
    verdict: str
    reasons: Mapping[str, Sequence[str]]
    """The sentences of each paragraph, by its topic."""
    is_warning: bool = False
