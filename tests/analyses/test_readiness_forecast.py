import numpy as np
import pytest
from scipy import optimize

from benchmarks.synthetic_logs import counted, draw_times
from isletguard.analyses.readiness.forecast import ReliabilityGoal, forecast
from isletguard.analyses.readiness.growth import fit
from isletguard.analyses.readiness.histories import FailureCounts, FailureTimes

END = 10_000.0


def log(seed=0, lambda0=1.0, theta=0.0036, **more):
    return draw_times(lambda0, theta, END, np.random.default_rng(seed), **more)


def counts(*values, tested=1000):
    return FailureCounts(np.arange(len(values) + 1.0), np.array(values, float), np.full(len(values), tested))


@pytest.mark.parametrize("shape", [lambda times: times, lambda times: counted(times, 500)])
def test_known_parameters_are_recovered(shape):
    result = forecast(shape(log(lambda0=40, theta=9e-5)), ReliabilityGoal(0.5))
    assert (result.lambda0, result.theta) == pytest.approx((40, 9e-5), rel=0.04)
    assert result.target_time == pytest.approx(79 / 0.0036, rel=0.03)
    assert result.level_off_time == pytest.approx(9 / 0.0036, rel=0.06)
    assert abs(result.backtest.error) < 0.04 < result.backtest.baselines["last_rate"].error


def test_the_fit_of_counts_solves_equations_8_to_10():
    history = counted(log(), 12)
    x, y = history.edges, history.counts

    def slope(phi):
        each = np.diff(x / (phi * x + 1)) / np.diff(np.log1p(phi * x))
        return y @ each - y.sum() * END / ((phi * END + 1) * np.log1p(phi * END))

    phi = optimize.brentq(slope, 1e-5, 1, xtol=1e-14)
    theta = np.log1p(phi * END) / y.sum()
    best = fit(history).best
    assert (best.lambda0, best.theta) == pytest.approx((phi / theta, theta), rel=1e-5)


@pytest.mark.parametrize("burst", [1, 8])
def test_intervals_hold_the_truth_and_are_no_wider_than_they_need_be(burst):
    fits = [fit(log(seed, burst=burst)) for seed in range(40)]
    low, high = np.array([np.quantile(each.plausible.theta, (0.025, 0.975)) for each in fits]).T
    assert np.mean((low < 0.0036) & (high > 0.0036)) >= 0.85
    assert np.mean(high - low) == pytest.approx(4 * np.std([each.best.theta for each in fits]), rel=0.35)


@pytest.mark.parametrize(
    "history",
    [
        log(theta=0),
        FailureTimes(END - log().times[::-1], END),
        FailureTimes(np.arange(1.0, 200), 199),
        counts(50, 50, 50, 50),
    ],
)
def test_no_improvement_gets_that_answer_and_no_forecast(history):
    result = forecast(history, ReliabilityGoal(0.01))
    assert (result.improving, result.theta, result.reason, result.verdict) == (
        False,
        0,
        "no_improvement",
        "halt",
    )
    assert result.target_time is result.level_off_time is None
    assert result.curve[-1].time == pytest.approx(result.end)


@pytest.mark.parametrize(
    ("history", "goal", "reason", "verdict"),
    [
        (log(), ReliabilityGoal(0.05), "target_met", "ready"),
        (log(), ReliabilityGoal(1.02 * float(fit(log()).best.rate(END))), "target_unconfirmed", "go on"),
        (log(), ReliabilityGoal(0.01), "target_within_budget", "go on"),
        (log(), ReliabilityGoal(0.01, budget=2 * END), "target_beyond_budget", "halt"),
        (log(), ReliabilityGoal(), "levelled_off", "halt"),
        (log(theta=0.0002), ReliabilityGoal(), "still_learning", "go on"),
        (counts(0, 0, 0, 0), ReliabilityGoal(0.01), "target_met", "ready"),
        (counts(0, 0, tested=20), ReliabilityGoal(0.01), "target_unconfirmed", "go on"),
        # A low mean does not excuse a bad last interval.
        (counts(*[0] * 60, 60), ReliabilityGoal(0.02), "no_improvement", "halt"),
        (counts(900, 500, 340, 260, 210, 210, 210, 210, 210, 210), ReliabilityGoal(0.1), "stalled", "halt"),
        # One great step, then a floor. The first half fits too badly for its forecast to be refuted.
        (
            counts(6000, 3100, 3000, 3020, 2990, 3010, 3000, 2980, tested=15_000),
            ReliabilityGoal(0.15),
            "stalled",
            "halt",
        ),
    ],
)
def test_verdicts(history, goal, reason, verdict):
    result = forecast(history, goal)
    assert (result.reason, result.verdict) == (reason, verdict)


def test_the_forecast_of_the_second_half_knows_nothing_of_it():
    one, other = (
        forecast(counts(90, 60, 45, *rest), ReliabilityGoal()).backtest
        for rest in ((35, 30, 25), (80, 0, 400))
    )
    assert (one.count, one.interval) == (other.count, other.interval)
    assert (one.observed, one.baselines["mean_rate"].count, one.baselines["last_rate"].count) == (
        90,
        195,
        135,
    )
    assert one.error == pytest.approx(one.count / 90 - 1)


def test_the_baselines_decide_as_the_paper_describes():
    history = counts(90, 60, 59, 30, 11)
    stops, goes_on = (
        forecast(history, ReliabilityGoal(0.06, least_gain=gain)).baselines for gain in (0.002, 0)
    )
    assert (stops["early_stopping"].verdict, stops["early_stopping"].time) == ("halt", 3)
    assert goes_on["early_stopping"].verdict == "go on"
    assert (stops["mean_threshold"].verdict, stops["mean_threshold"].rate) == ("ready", 0.05)
    assert forecast(history, ReliabilityGoal(0.04)).baselines["mean_threshold"].verdict == "go on"
