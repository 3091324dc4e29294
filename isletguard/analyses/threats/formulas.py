"""Writes linear formulas in SMT-LIB with exact numbers, leaving out what the terms' bounds settle."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from heapq import nlargest, nsmallest
from typing import Self

TRUE, FALSE = "true", "false"
Number = Fraction | float


def number(value: Number) -> str:
    """Write a number in SMT-LIB. A float is written as the exact fraction that it stands for."""
    top, bottom = value.as_integer_ratio()
    size = f"{abs(top)}.0" if bottom == 1 else f"(/ {abs(top)}.0 {bottom}.0)"
    return f"(- {size})" if top < 0 else size


@dataclass(frozen=True)
class Term:
    """Holds a real expression, and the bounds that it is known to keep."""

    text: str
    low: Fraction
    high: Fraction
    unaltered: Fraction | None = None  # of a sensor: its value unless it is one of the few altered

    @classmethod
    def constant(cls, value: Number) -> Self:
        return cls(number(value), Fraction(value), Fraction(value))

    @property
    def is_constant(self) -> bool:
        return self.low == self.high

    @property
    def size(self) -> Fraction:
        """Return the largest absolute value that the term can take."""
        return max(-self.low, self.high)


def linear(weights: Iterable[Number], terms: Sequence[Term], offset: Number = 0) -> Term:
    """Return the weighted sum of the terms plus the offset, with its bounds."""
    parts, fixed, low, high = [], Fraction(offset), Fraction(0), Fraction(0)
    for weight, term in zip([Fraction(each) for each in weights], terms, strict=True):
        if term.is_constant:
            fixed += weight * term.low
        elif weight:
            parts.append(f"(* {number(weight)} {term.text})")
            lower, upper = (term.low, term.high) if weight > 0 else (term.high, term.low)
            low, high = low + weight * lower, high + weight * upper
    if not parts:
        return Term.constant(fixed)
    return Term(f"(+ {' '.join(parts)} {number(fixed)})", fixed + low, fixed + high)


def all_of(formulas: Iterable[str]) -> str:
    """Return the conjunction of the formulas, simplified where one is constant."""
    return _joined("and", TRUE, FALSE, formulas)


def any_of(formulas: Iterable[str]) -> str:
    """Return the disjunction of the formulas, simplified where one is constant."""
    return _joined("or", FALSE, TRUE, formulas)


def _joined(operator: str, neutral: str, decisive: str, formulas: Iterable[str]) -> str:
    parts = []
    for formula in formulas:
        if formula == decisive:
            return decisive
        if formula != neutral:
            parts.append(formula)
    return f"({operator} {' '.join(parts)})" if len(parts) > 1 else parts[0] if parts else neutral


class SmtScript:
    """Collects declarations and assertions for a solver.

    With `slack`, each comparison must hold by that share of its terms' size. What then satisfies it
    still does after rounding to floats, but its absence proves nothing.
    `max_altered` is a promise that no more terms than that differ from their unaltered values.
    """

    def __init__(self, slack: Number = 0, max_altered: int | None = None) -> None:
        self.slack = Fraction(slack)
        self.impossible = False  # known without a solver
        self._max_altered = max_altered
        self._lines: list[str] = []
        self._names = 0

    def flag(self) -> str:
        """Declare a Boolean variable, and return its name."""
        return self._declare("Bool")

    def variable(self, low: Number, high: Number) -> Term:
        """Declare a real variable within these bounds. Equal bounds give a constant."""
        self.impossible |= bool(low > high)
        if low >= high:
            return Term.constant(low)
        name = self._declare("Real")
        self.require(f"(<= {number(low)} {name} {number(high)})")
        return Term(name, Fraction(low), Fraction(high))

    def total(self, weights: Sequence[Number], terms: Sequence[Term], offset: Number) -> Term:
        """Return a weighted sum, with bounds that use `max_altered`.

        A sum of sensors can rise or fall only by its few largest parts.
        """
        total = linear(weights, terms, offset)
        if self._max_altered is None or self._max_altered >= sum(not t.is_constant for t in terms):
            return total
        at_rest, falls, rises = Fraction(offset), [], []
        for weight, term in zip([Fraction(each) for each in weights], terms, strict=True):
            if (rest := term.low if term.is_constant else term.unaltered) is None:
                return total
            at_rest += weight * rest
            moves = (weight * (term.low - rest), weight * (term.high - rest), Fraction(0))
            falls.append(min(moves))
            rises.append(max(moves))
        low = max(total.low, at_rest + sum(nsmallest(self._max_altered, falls)))
        high = min(total.high, at_rest + sum(nlargest(self._max_altered, rises)))
        return Term(total.text, low, high) if low < high else total

    def positive(
        self, weights: Sequence[Number], terms: Sequence[Term], offset: Number, *, or_zero: bool
    ) -> str:
        """Return the formula that the weighted sum plus the offset is above zero, or at least zero."""
        if self.slack:
            sizes = (
                abs(Fraction(w)) * t.size for w, t in zip(weights, terms, strict=True) if not t.is_constant
            )
            offset = Fraction(offset) - self.slack * sum(sizes)
        total = self.total(weights, terms, offset)
        if total.low > 0 or (or_zero and total.low == 0):
            return TRUE
        if total.high < 0 or (not or_zero and total.high == 0):
            return FALSE
        return f"({'>=' if or_zero else '>'} {total.text} 0.0)"

    def require(self, formula: str) -> None:
        """Assert the formula."""
        self.impossible |= formula == FALSE
        if formula != TRUE:
            self._lines.append(f"(assert {formula})")

    def take(self) -> str:
        """Return the text that was added since the last call."""
        text, self._lines = "\n".join(self._lines), []
        return text

    def _declare(self, sort: str) -> str:
        self._names += 1
        self._lines.append(f"(declare-const v{self._names} {sort})")
        return f"v{self._names}"
