"""Finds the attack with the fewest sensors and then the smallest change, and rules out smaller ones."""

from dataclasses import dataclass, replace

import numpy as np

from isletguard.analyses.threats.results import SolverStatus
from isletguard.analyses.threats.solving import SolverQuery
from isletguard.analyses.threats.system import AttackerCapability, ForgedReading

PRECISION = 1e-3  # as a share of the limit on change
_CHEAP_SENSORS = 2
_TRIES = 33


@dataclass(frozen=True)
class Finding:
    """Holds the best attack found for a goal, if any, and what is proved about smaller ones."""

    status: SolverStatus
    safe_sensors: int  # proved: no attack alters this many or fewer
    forgery: ForgedReading | None = None
    safe_change: float = 0.0  # proved: none with as few sensors changes each by this much or less

    def is_minimal(self, capability: AttackerCapability) -> bool:
        """Tell whether it is proved that no attack takes fewer sensors or, within PRECISION, less change."""
        return (
            self.forgery is not None
            and self.safe_sensors == len(self.forgery.sensors) - 1
            and self.forgery.change - self.safe_change <= PRECISION * capability.change
        )


def any_attack(query: SolverQuery, capability: AttackerCapability) -> Finding:
    """Find any attack within the capability, without minimising it, or prove that there is none."""
    answer = query.ask(capability)
    if isinstance(answer, ForgedReading):
        return Finding("attack", 0, _thinned(query, answer))
    return Finding(answer, capability.sensors if answer == "none" else 0)


def fewest_sensors(
    query: SolverQuery, capability: AttackerCapability, safe: int = 0, known: ForgedReading | None = None
) -> Finding:
    """Find an attack on as few sensors as possible.

    `safe` sensors are known to be too few, and the `known` forgery to be within the capability.
    """

    def climb(max_sensors: int) -> ForgedReading | None:
        nonlocal safe
        while safe < max_sensors:
            answer = query.ask(replace(capability, sensors=safe + 1))
            if answer != "none":
                return answer if isinstance(answer, ForgedReading) else None
            safe += 1
        return None

    if known is None:
        # Few sensors are quick to try. So are all at once, which settles it if there is no attack.
        answer = climb(min(_CHEAP_SENSORS, capability.sensors - 1)) or query.ask(capability)
        if not isinstance(answer, ForgedReading):
            return Finding(answer, capability.sensors if answer == "none" else safe)
        known = answer if len(answer.sensors) == safe + 1 else _thinned(query, answer)
    forgery = climb(len(known.sensors) - 1) or known
    return Finding("attack", safe, forgery)


def smallest_attack(query: SolverQuery) -> Finding:
    """Find the attack with the fewest sensors, then bisect for the smallest change.

    An attack's change is the largest of any of its sensors.
    """
    finding = fewest_sensors(query, query.capability)
    if (best := finding.forgery) is None:
        return finding
    safe, step = 0.0, PRECISION * query.capability.change
    best = _shrunk(query, best)
    # What shrinking leaves is often the best there is, which one query can show.
    change = best.change - step / 2
    while best.change - safe > 0.75 * step:
        answer = query.ask(replace(query.capability, sensors=len(best.sensors), change=change))
        if isinstance(answer, ForgedReading):
            best = _shrunk(query, answer)
        elif answer == "none":
            safe = change
        else:
            break
        change = (safe + best.change) / 2
    return replace(finding, forgery=_rounded(query, best, step / 4), safe_change=safe)


def _first_working(
    query: SolverQuery, forgery: ForgedReading, sensor: int, values: np.ndarray
) -> ForgedReading:
    """Set one sensor to the first of these values that still works, or else leave the forgery as it is."""
    rows = np.tile(forgery.forged, (len(values), 1))
    rows[:, sensor] = values
    for row in rows[query.system.passes_as(query.goal.target, rows)]:
        other = ForgedReading(forgery.true, row)
        if query.works(other, query.capability):
            return other
    return forgery


def _thinned(query: SolverQuery, forgery: ForgedReading) -> ForgedReading:
    """Undo the changes that the forgery does not need."""
    for sensor in forgery.sensors:
        forgery = _first_working(query, forgery, sensor, forgery.true[[sensor]])
    return forgery


def _shrunk(query: SolverQuery, forgery: ForgedReading) -> ForgedReading:
    """Move each sensor in turn back towards its true value, as far as the forgery still works."""
    for sensor in forgery.sensors:
        span = forgery.true[sensor] - forgery.forged[sensor]
        for length in (span, span / (_TRIES - 1), span / (_TRIES - 1) ** 2):
            start = forgery.true[sensor] if length == span else forgery.forged[sensor] + length
            if forgery.forged[sensor] != forgery.true[sensor]:
                values = np.linspace(start, forgery.forged[sensor], _TRIES)
                forgery = _first_working(query, forgery, sensor, values)
    return forgery


def _rounded(query: SolverQuery, forgery: ForgedReading, leeway: float) -> ForgedReading:
    """Round each forged value to as few digits as still work.

    What is shown must be the very value that was replayed.
    """
    for sensor in forgery.sensors:
        value, room = forgery.forged[sensor], leeway * abs(forgery.true[sensor])
        near = value + room * np.array([0, -0.5, 0.5])
        values = np.array([float(f"{each:.{digits}g}") for digits in range(1, 13) for each in near])
        forgery = _first_working(
            query, forgery, sensor, np.append(values[abs(values - value) <= room], value)
        )
    return forgery
