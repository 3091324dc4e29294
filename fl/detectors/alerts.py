"""Turns flagged steps into alerts, as the notification agent does, and judges episodes by them.

Flags less than an hour apart belong to one alert, so there is at most one alert an hour. While the flags go
on, the person is reminded every four hours.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from isletguard.core.signals import STEPS_PER_HOUR, Flags, Integers

QUIET_STEPS = STEPS_PER_HOUR
REMINDER_STEPS = 4 * STEPS_PER_HOUR
LONG_AGO = -REMINDER_STEPS


def notifies(since_flag: int | Integers, since_alert: int | Integers) -> bool | Flags:
    """Return whether a flag notifies the person, this many steps after the last flag and the last alert."""
    return (since_flag > QUIET_STEPS) | (since_alert >= REMINDER_STEPS)


@dataclass
class Notifier:
    """Decides, flag by flag, when to notify the person."""

    last_flag: int = LONG_AGO
    last_alert: int = LONG_AGO

    def flag(self, step: int) -> bool:
        """Record a flagged step, and return whether it notifies the person."""
        alert = bool(notifies(step - self.last_flag, step - self.last_alert))
        self.last_flag = step
        if alert:
            self.last_alert = step
        return alert


@dataclass
class SignalNotifier(Notifier):
    """Also notifies the person when, during an alert, another signal begins to look wrong."""

    last_named: dict[str, int] = field(default_factory=dict)  # the last flag on each signal that has alerted

    def flag_signals(self, step: int, signals: Sequence[str], vague: str | None) -> tuple[bool, list[str]]:
        """Record the signals flagged at a step. Return whether it notifies, and the signals to name.

        An alert is about the first of them, and another that is new alerts at its own next flag. `vague` is
        one that is blamed only for want of a better suspect: during another's alert it counts as that one.
        """
        if not signals:
            return False, []
        named = [name for name, last in self.last_named.items() if step - last <= QUIET_STEPS]
        if vague and vague not in named:
            if len(signals) > 1:
                signals = [name for name in signals if name != vague]
            elif step - self.last_flag <= QUIET_STEPS:
                return self.flag(step), [max(self.last_named, key=self.last_named.__getitem__)]
        new = [name for name in signals if name not in named]
        if new:
            self.last_alert = step
        self.last_named |= {name: step for name in signals if name not in new[1:]}
        return self.flag(step) or bool(new), new + [name for name in signals if name in named]


def alert_steps(flagged: Flags) -> Integers:
    """Return the steps at which a Notifier would alert, for a whole trace at once."""
    steps = np.flatnonzero(flagged)
    opens = np.diff(steps, prepend=LONG_AGO) > QUIET_STEPS
    group = np.append(np.cumsum(opens), 0)
    alerts = [np.flatnonzero(opens)]
    while alerts[-1].size:
        reminders = np.searchsorted(steps, steps[alerts[-1]] + REMINDER_STEPS)
        alerts.append(reminders[group[reminders] == group[alerts[-1]]])
    return steps[np.sort(np.concatenate(alerts))]


def first_alerts(flagged: Flags, onsets: Integers, flagged_in_episodes: Flags) -> Integers:
    """Return the steps until the first new alert, or −1 for none, for each episode off a trace.

    Flags that carry on from before the onset are no new alert, and nor is a reminder of them.
    """
    steps = np.arange(flagged_in_episodes.shape[1])
    earlier = np.flatnonzero(flagged)
    before = np.append(LONG_AGO, earlier)[np.searchsorted(earlier, onsets), None] - onsets[:, None]
    latest = np.maximum.accumulate(np.hstack([before, np.where(flagged_in_episodes, steps, before)]), axis=1)
    opens = flagged_in_episodes & (steps - latest[:, :-1] > QUIET_STEPS)
    return np.where(opens.any(axis=1), opens.argmax(axis=1), -1)
