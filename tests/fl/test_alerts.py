import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.fl.detectors.alerts import Notifier, alert_steps, first_alerts

# Runs of flags and of quiet, short and long.
FLAGS = st.lists(st.tuples(st.booleans(), st.integers(1, 70)), min_size=1, max_size=12).map(
    lambda runs: np.repeat(*zip(*runs, strict=True))
)


def flags(steps, length=200):
    return np.isin(np.arange(length), steps)


def test_close_flags_are_one_alert_and_lasting_ones_remind():
    assert alert_steps(flags([5, 6, 18, 31])).tolist() == [5, 31]
    assert alert_steps(flags(range(10, 120))).tolist() == [10, 58, 106]
    assert alert_steps(flags([])).tolist() == []


@settings(derandomize=True, deadline=None)
@given(FLAGS)
def test_a_whole_trace_gives_the_notifiers_alerts_at_most_one_an_hour(flagged):
    notifier = Notifier()
    alerts = [step for step in np.flatnonzero(flagged) if notifier.flag(step)]
    assert alert_steps(flagged).tolist() == alerts
    assert (np.diff(alerts) >= 12).all()


@settings(derandomize=True, deadline=None)
@given(FLAGS, FLAGS, st.integers(0, 300))
def test_an_episode_is_judged_as_if_it_had_happened_in_the_trace(history, episode, onset):
    onset = min(onset, len(history))
    lived = np.concatenate([history[:onset], episode])
    new = [step for step in alert_steps(lived) if not lived[max(step - 12, 0) : step].any()]
    expected = next((step - onset for step in new if step >= onset), -1)
    assert first_alerts(history, np.array([onset]), episode[None]).tolist() == [expected]


def test_an_alarm_that_never_stops_catches_nothing():
    assert first_alerts(np.ones(200, bool), np.array([100]), np.ones((1, 48), bool)).tolist() == [-1]
