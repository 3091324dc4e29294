import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.metrics import roc_auc_score

from isletguard.analyses.readiness.betas import estimate
from isletguard.analyses.readiness.compliance import Criterion, DeviceCompliance, assess
from isletguard.analyses.readiness.published import TABLE_4


def events(alpha, beta, windows=600, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((windows, 36)) < rng.beta(alpha, beta, (windows, 1))


def assessed(good, bad):
    return assess(*(DeviceCompliance(each, Criterion(), np.random.default_rng(0)) for each in (good, bad)))


@pytest.mark.parametrize(("alpha", "beta"), [(20, 1.5), (0.3, 12), (0.05, 0.02), (1, 0.1), (4, 4)])
def test_both_fits_are_at_the_peak_of_the_likelihood(alpha, beta):
    compliant = events(alpha, beta).sum(axis=1)
    windows = np.bincount(compliant, minlength=37)[None] * 1.0

    def cost(*logs):
        return -windows[0] @ stats.betabinom.logpmf(np.arange(37), 36, *np.exp(logs))

    two, one = (estimate(name, windows, 0.75) for name in ("beta", "one-parameter"))
    peak = optimize.minimize(lambda logs: cost(*logs), np.log([alpha, beta]))
    assert (two.alpha[0], two.beta[0]) == pytest.approx(np.exp(peak.x), rel=1e-3)
    assert one.beta[0] == pytest.approx(np.exp(optimize.minimize_scalar(lambda b: cost(0, b)).x), rel=1e-3)


def test_the_intervals_hold_the_true_risks(monkeypatch):
    monkeypatch.setattr("isletguard.analyses.readiness.compliance._RESAMPLES", 200)
    truths = {"p_fp": stats.betabinom.cdf(27, 36, 12, 2), "p_fn": stats.betabinom.sf(27, 36, 5, 4)}
    results = [assessed(events(12, 2, seed=seed), events(5, 4, seed=seed + 100)) for seed in range(12)]
    for name, truth in truths.items():
        low, high = np.array([each.intervals[name] for each in results]).T
        assert np.sum((low < truth) & (truth < high)) >= 9
        assert (high - low).max() < 0.07


def test_the_counted_risks_and_the_roc_curve_agree_with_the_windows():
    good, bad = events(12, 2), events(5, 4)
    result = assessed(good, bad)
    assert result.observed.p_fp == np.mean(good.sum(axis=1) <= 27)
    auc = roc_auc_score([1] * 600 + [0] * 600, np.concatenate([good, bad]).sum(axis=1))
    assert result.observed.auc == pytest.approx(auc)
    assert result.auc == pytest.approx(auc, abs=0.01)
    p_fp, detection = np.array([(point.p_fp, point.detection) for point in result.roc]).T
    assert np.trapezoid(detection, p_fp) == pytest.approx(result.auc, abs=0.005)


def test_only_the_papers_estimator_has_a_floor():
    result = assessed(np.ones(3600, bool), np.zeros(3600, bool))
    assert (result.p_fp, result.p_fn, result.auc) == (0, 0, 1)
    assert result.estimators["one-parameter"].p_fp == 0
    assert result.estimators["paper"].p_fp == pytest.approx(0.140, abs=0.0005)
    assert result.intervals["p_fp"] == pytest.approx((0, 0.037), abs=0.001)
    assert 0 < assessed(np.arange(3600) != 7, np.arange(3600) == 7).p_fp < 1e-6


def test_table_4s_last_row_is_that_of_a_monitor_wrong_on_4_percent_of_events():
    def risk(compliant):
        windows = np.array([[1 - compliant, compliant]])
        return estimate("paper", windows, 0.75).at_threshold[0]

    assert (1 - risk(0.0334), risk(0.957)) == pytest.approx(TABLE_4[9][1:], abs=0.0001)
