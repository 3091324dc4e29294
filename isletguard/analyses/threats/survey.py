"""Sums up many goals: resiliency, counts by capability, and what to protect (Haque et al., section 6.1)."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from isletguard.analyses.threats.hints import one_sensor_forgery
from isletguard.analyses.threats.results import (
    Bound,
    CapabilityCell,
    GoalCounts,
    Protection,
    Resiliency,
    SensorUse,
)
from isletguard.analyses.threats.smallest import Finding, any_attack, fewest_sensors, smallest_attack
from isletguard.analyses.threats.solving import SolverQuery
from isletguard.analyses.threats.system import AttackerCapability, AttackGoal, ForgedReading
from isletguard.core.signals import Floats

_CHANGE_SHARES = (1, 0.75, 0.5, 0.25)  # of the limit
_MAX_PROTECTED = 6


@dataclass(frozen=True)
class GoalAnalysis:
    """Holds one goal, and all the solver's findings about it."""

    goal: AttackGoal
    smallest: Finding
    by_change: dict[float, Finding]
    without: dict[int, Finding]  # by each sensor of the smallest attack

    @classmethod
    def of(cls, query: SolverQuery) -> Self:
        """Find the smallest attack, then try smaller limits on change and the loss of each sensor."""
        capability, by_change = query.capability, {}
        smallest = finding = smallest_attack(query)
        for change in (share * capability.change for share in _CHANGE_SHARES):
            # What is proved for a larger change holds for a smaller, and an attack that fits still stands.
            if finding.forgery and finding.forgery.change > change:
                finding = fewest_sensors(query, replace(capability, change=change), finding.safe_sensors)
            by_change[change] = finding
        used = smallest.forgery.sensors if smallest.forgery else []
        without = {sensor: any_attack(query, capability.without(sensor)) for sensor in used}
        return cls(query.goal, smallest, by_change, without)


def count(findings: Collection[Finding], sensors: int) -> GoalCounts:
    """Count the findings by their verdict for an attacker who alters at most this many sensors."""
    attacks = sum(each.forgery is not None and len(each.forgery.sensors) <= sensors for each in findings)
    none = sum(each.status == "none" or each.safe_sensors >= sensors for each in findings)
    return GoalCounts(attacks=attacks, none=none, undecided=len(findings) - attacks - none)


def weakest(bounds: Iterable[Bound]) -> Bound | None:
    """Return the bound that holds for all of some goals. One that is undecided leaves the whole unproved."""
    if not (bounds := list(bounds)):
        return None
    attacks = [each.attack_sensors for each in bounds if each.attack_sensors is not None]
    return Bound(
        status=min((each.status for each in bounds), key=("attack", "timeout", "rounding", "none").index),
        safe_sensors=min(each.safe_sensors for each in bounds),
        attack_sensors=min(attacks, default=None),
    )


def bound(finding: Finding) -> Bound:
    """Return what a finding shows of the number of sensors that an attack needs."""
    sensors = len(finding.forgery.sensors) if finding.forgery else None
    return Bound(status=finding.status, safe_sensors=finding.safe_sensors, attack_sensors=sensors)


def bound_for_any_reading(query: SolverQuery, known: Iterable[ForgedReading], passing: Floats) -> Bound:
    """Bound the sensors needed when the true reading is a variable too.

    `passing` are some readings that pass as the source, to try first.
    """
    capability = query.capability
    guess = one_sensor_forgery(query.system, query.goal.target, capability, passing)
    working = [each for each in (*known, guess) if each and query.works(each, capability)]
    best = min(working, key=lambda forgery: len(forgery.sensors), default=None)
    return bound(fewest_sensors(query, capability, known=best))


def to_any_label(pairs: Sequence[Resiliency]) -> Resiliency:
    """Combine one source's resiliency against each target into that against any wrong label."""
    return Resiliency(
        source=pairs[0].source,
        target=None,
        rows=pairs[0].rows,
        of_rows=weakest(each.of_rows for each in pairs if each.of_rows),
        of_any_reading=weakest(each.of_any_reading for each in pairs if each.of_any_reading),
        accepted_share=min(each.accepted_share for each in pairs),
    )


def grid(examined: Sequence[GoalAnalysis], capability: AttackerCapability) -> list[CapabilityCell]:
    """Count the goals' verdicts for each number of sensors and each limit on change.

    Past the most sensors that any attack needs, only the limit itself is shown.
    """
    findings = [finding for each in examined for finding in each.by_change.values()]
    max_needed = max((len(each.forgery.sensors) for each in findings if each.forgery), default=1)
    return [
        CapabilityCell(
            max_sensors=sensors,
            max_change=change,
            **dict(count([e.by_change[change] for e in examined], sensors)),
        )
        for change in (share * capability.change for share in reversed(_CHANGE_SHARES))
        for sensors in sorted({*range(1, max_needed + 1), capability.sensors})
    ]


def sensor_use(
    examined: Sequence[GoalAnalysis], capability: AttackerCapability, names: Sequence[str]
) -> list[SensorUse]:
    """Count the goals that use and that need each sensor, and return the most needed first.

    A sensor that the smallest attack does without is not needed for that goal.
    """
    uses = []
    for sensor in sorted(capability.reachable):
        without = [each.without[sensor] for each in examined if sensor in each.without]
        left = count(without, capability.sensors)
        uses.append(
            SensorUse(name=names[sensor], used=len(without), needed=left.none, undecided=left.undecided)
        )
    return sorted(uses, key=lambda use: (-use.needed, -use.used))


def protection(
    examined: Sequence[GoalAnalysis],
    capability: AttackerCapability,
    names: Sequence[str],
    query: Callable[[AttackGoal], SolverQuery],
) -> list[Protection]:
    """Choose sensors to protect greedily, and count the goals that are left after each.

    The most needed sensor goes first, then each time the one that most of the remaining attacks use.
    """
    ranking = [names.index(use.name) for use in sensor_use(examined, capability, names)]
    findings = [each.smallest for each in examined]
    protected: list[Protection] = []
    while len(protected) < _MAX_PROTECTED:
        used = Counter(sensor for each in findings if each.forgery for sensor in each.forgery.sensors)
        if not used:
            break
        sensor = max(ranking, key=used.__getitem__) if protected else ranking[0]
        capability = capability.without(sensor)
        for index, each in enumerate(examined):
            if (forgery := findings[index].forgery) and sensor in forgery.sensors:
                findings[index] = (
                    any_attack(query(each.goal), capability) if protected else each.without[sensor]
                )
        protected.append(Protection(sensor=names[sensor], **dict(count(findings, capability.sensors))))
    return protected


def exposure(query: SolverQuery) -> Finding:
    """Find an attack on one sensor, or else on any number. Models are compared by this."""
    single = any_attack(query, replace(query.capability, sensors=1))
    return single if single.forgery else any_attack(query, query.capability)
