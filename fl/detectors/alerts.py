"""Turns flagged steps into alerts, as the notification agent does, and judges episodes by them.

Flags less than an hour apart belong to one alert, so there is at most one alert an hour. While the flags go
on, the person is reminded every four hours.
"""

from dataclasses import dataclass

import numpy as np

from isletguard.core.signals import STEPS_PER_HOUR, Flags, Integers

QUIET_STEPS = STEPS_PER_HOUR
REMINDER_STEPS = 4 * STEPS_PER_HOUR
_LONG_AGO = -REMINDER_STEPS


@dataclass
class Notifier:
    """Decides, flag by flag, when to notify the person."""

    last_flag: int = _LONG_AGO
    last_alert: int = _LONG_AGO

    def flag(self, step: int) -> bool:
        """Record a flagged step, and return whether it notifies the person."""
        alert = step - self.last_flag > QUIET_STEPS or step - self.last_alert >= REMINDER_STEPS
        self.last_flag = step
        if alert:
            self.last_alert = step
        return alert


def alert_steps(flagged: Flags) -> Integers:
    """Return the steps at which a Notifier would alert, for a whole trace at once."""
    steps = np.flatnonzero(flagged)
    opens = np.diff(steps, prepend=_LONG_AGO) > QUIET_STEPS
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
    before = np.append(_LONG_AGO, earlier)[np.searchsorted(earlier, onsets), None] - onsets[:, None]
    latest = np.maximum.accumulate(np.hstack([before, np.where(flagged_in_episodes, steps, before)]), axis=1)
    opens = flagged_in_episodes & (steps - latest[:, :-1] > QUIET_STEPS)
    return np.where(opens.any(axis=1), opens.argmax(axis=1), -1)
