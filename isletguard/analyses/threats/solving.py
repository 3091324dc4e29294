"""Asks Z3 for a forged reading that passes as a target label (Haque et al., eq. 16 to 20, algorithm 1).

Two things keep the formula small. Branches, neurons and edges out of the attacker's reach are left out.
And a pair's hull is added only once a proposed reading lies outside it. Leaving a hull out can only help the
attacker, so "none" is a proof at any stage.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Literal

import numpy as np
import z3

from isletguard.analyses.threats.decisions import decides
from isletguard.analyses.threats.formulas import TRUE, SmtScript, Term, any_of, number
from isletguard.analyses.threats.hints import promising_sensors
from isletguard.analyses.threats.system import AttackerCapability, AttackGoal, ForgedReading, System
from isletguard.core.signals import Floats

Answer = ForgedReading | Literal["none", "timeout", "rounding"]
_SLACK = 2**-32
_HULLS_AT_ONCE = 6
_MANY_SENSORS = 12


class SolverQuery:
    """Asks the solver about one goal, under this attacker's capability or a smaller one."""

    def __init__(
        self, system: System, goal: AttackGoal, capability: AttackerCapability, timeout_s: float
    ) -> None:
        self.system, self.goal, self.capability, self._timeout_s = system, goal, capability, timeout_s

    def ask(self, capability: AttackerCapability) -> Answer:
        """Return a forgery that has been replayed in floats, or the reason why there is none.

        "rounding" says that one exists in real numbers alone.
        """
        deadline = time.monotonic() + self._timeout_s
        if likely := [sensor for sensor in self._promising if sensor in capability.reachable]:
            for size in sorted(
                {min(capability.sensors, _MANY_SENSORS), capability.sensors, capability.sensors + 2}
            ):
                if size < len(likely):
                    narrow = replace(capability, reachable=frozenset(likely[:size]))
                    if isinstance(found := self._replayed(narrow, deadline), ForgedReading):
                        return found
        return self._replayed(capability, deadline)

    def works(self, forgery: ForgedReading, capability: AttackerCapability) -> bool:
        """Tell whether the capability allows the forgery, and the real models are fooled by it."""
        return capability.allow(forgery) and self.goal.reached(self.system, forgery)

    @cached_property
    def _promising(self) -> list[int]:
        return promising_sensors(self.system, self.goal, self.capability)

    @cached_property
    def _context(self) -> z3.Context:
        """Return this goal's own Z3 context, so that its answers do not depend on earlier goals."""
        return z3.Context()

    def _replayed(self, capability: AttackerCapability, deadline: float) -> Answer:
        found = self._solve(capability, 0, deadline)
        if not isinstance(found, ForgedReading):
            return found
        # A solver's answer lies on the very edge of what works, and may fall off when it is rounded.
        for stretch in (0, _SLACK, -_SLACK):
            nudged = ForgedReading(found.true, found.forged + stretch * (found.forged - found.true))
            if self.works(nudged, capability):
                return nudged
        for each in (replace(capability, reachable=frozenset(found.sensors)), capability):
            safer = self._solve(each, _SLACK, deadline)
            if isinstance(safer, ForgedReading) and self.works(safer, capability):
                return safer
        return "timeout" if safer == "timeout" else "rounding"

    def _solve(self, capability: AttackerCapability, slack: float, deadline: float) -> Answer:
        problem = _Problem(self.system, self.goal, capability, slack)
        if problem.script.impossible:
            return "none"
        solver = z3.SimpleSolver(ctx=self._context)
        solver.set(ctrl_c=False)  # or an interrupt would pass for a time-out
        while (left_s := deadline - time.monotonic()) > 0:
            solver.from_string(problem.script.take())
            solver.set(timeout=math.ceil(1000 * left_s))
            if (status := solver.check()) != z3.sat:
                return "none" if status == z3.unsat else "timeout"
            model = solver.model()
            found = ForgedReading(_values(model, problem.true.terms), _values(model, problem.forged.terms))
            if not problem.add_hulls_against(found):
                return found
        return "timeout"


@dataclass
class _Reading:
    """Holds a reading that must pass as the label, and the parts of its hulls that the solver has."""

    label: int
    terms: Sequence[Term]
    added: set[tuple[int, int | None]] = field(default_factory=set)


class _Problem:
    """Builds the formula of one query, and adds hulls to it as they are needed."""

    def __init__(
        self, system: System, goal: AttackGoal, capability: AttackerCapability, slack: float
    ) -> None:
        self._system, self._goal = system, goal
        self.script = script = SmtScript(slack, capability.sensors)
        if goal.true is None:
            true = [script.variable(*ends) for ends in zip(*system.hulls[goal.source].extent, strict=True)]
        else:
            true = [Term.constant(value) for value in goal.true.tolist()]
        self.true, self.forged = (
            _Reading(goal.source, true),
            _Reading(goal.target, self._forge(true, capability)),
        )
        movable = [sensor for sensor, term in enumerate(true) if self.forged.terms[sensor] is not term]
        self._altered: dict[int, str] = {}
        if capability.sensors < len(movable):
            self._limit_number(movable, capability.sensors)
        if goal.true is None:
            script.require(decides(script, system.model, true, goal.source))
        else:
            hulls = system.hulls[goal.target]
            for pair in hulls.pairs[~hulls.within(goal.true)].tolist():
                script.require(any_of(self._altered.get(each, TRUE) for each in pair if each in movable))
        if not script.impossible:
            script.require(decides(script, system.model, self.forged.terms, goal.target))

    def add_hulls_against(self, found: ForgedReading) -> bool:
        """Add some of the hulls that the proposal lies outside. Return False if it breaks no new one."""
        if self._goal.true is None:
            return self._add_hulls(self.true, found.true, set()) | self._add_hulls(
                self.forged, found.forged, set()
            )
        return self._add_hulls(self.forged, found.forged, set(self._altered) - set(found.sensors))

    def _forge(self, true: Sequence[Term], capability: AttackerCapability) -> list[Term]:
        script, forged = self.script, list(true)
        change = Fraction(capability.change) * (1 - script.slack)
        low, high = self._system.hulls[self._goal.target].extent
        for sensor in sorted(capability.reachable):
            term = true[sensor]
            if reach := term.size * change:
                new = script.variable(
                    max(term.low - reach, low[sensor]), min(term.high + reach, high[sensor])
                )
                forged[sensor] = replace(new, unaltered=term.low) if term.is_constant else new
                if not term.is_constant:
                    script.require(_near(new, term, f"(* {number(change)} (abs {term.text}))"))
        return forged

    def _limit_number(self, movable: Sequence[int], max_sensors: int) -> None:
        for sensor in movable:
            self._altered[sensor] = self.script.flag()
            same = _near(self.forged.terms[sensor], self.true.terms[sensor], "0.0")
            self.script.require(any_of([self._altered[sensor], same]))
        self.script.require(f"((_ at-most {max_sensors}) {' '.join(self._altered.values())})")

    def _add_hulls(self, reading: _Reading, values: Floats, unaltered: set[int]) -> bool:
        """Add a few of the hulls that these values lie outside, and tell whether any was new.

        Where one sensor of a pair kept its true value, the line through the hull at that value will do.
        """
        hulls, before = self._system.hulls[reading.label], len(reading.added)
        for pair in np.flatnonzero(~hulls.within(values)).tolist():
            sensors = hulls.pairs[pair].tolist()
            kept = next((sensor for sensor in sensors if sensor in unaltered), None)
            if (pair, kept) in reading.added:
                kept = None
            if (pair, None) in reading.added:
                continue
            reading.added.add((pair, kept))
            point = [(self.true if sensor == kept else reading).terms[sensor] for sensor in sensors]
            inside = self._system.outline(reading.label, pair).holds(self.script, *point)
            self.script.require(inside if kept is None else any_of([self._altered[kept], inside]))
            if len(reading.added) - before == _HULLS_AT_ONCE:
                break
        return len(reading.added) > before


def _near(first: Term, second: Term, distance: str) -> str:
    return f"(<= (- {second.text} {distance}) {first.text} (+ {second.text} {distance}))"


def _values(model: z3.ModelRef, terms: Sequence[Term]) -> Floats:
    def value(term: Term) -> Fraction:
        if term.is_constant:
            return term.low
        return Fraction(model.eval(z3.Real(term.text, model.ctx), model_completion=True).as_string())

    return np.array([float(value(term)) for term in terms])
