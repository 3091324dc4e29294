"""The forecast's intervals where every cycle is tested on the same events."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.measure_readiness_coverage import made_up
from isletguard.analyses.readiness.growth import fit
from isletguard.analyses.readiness.histories import SharedEvents


def test_the_rates_interval_holds_the_truth_only_if_the_sharing_is_heeded():
    expected, draw = made_up(burst=6, persistence=1)
    truth, rng, held = fit(expected).best.rate(expected.end), np.random.default_rng(0), []
    for by_day in (draw(rng) for _ in range(30)):
        ways = None, SharedEvents(by_day), SharedEvents(burst=6)
        fits = [fit(replace(expected, counts=by_day.sum(axis=0), shared=each)) for each in ways]
        ends = [np.quantile(each.plausible.rate(expected.end), (0.025, 0.975)) for each in fits]
        held.append([low <= truth <= high for low, high in ends])
    independent, *heeded = np.sum(held, axis=0)
    assert independent < 15
    assert min(heeded) >= 26


def test_errors_that_persist_have_the_covariance_that_their_totals_imply():
    expected, draw = made_up(burst=6, persistence=1)
    rng = np.random.default_rng(0)
    by_day = np.concatenate([draw(rng) for _ in range(50)])
    counts, weights = by_day.sum(axis=0), np.eye(len(expected))
    counted, assumed = (
        each.covariance(counts, weights) for each in (SharedEvents(by_day), SharedEvents(burst=6))
    )
    assert counted == pytest.approx(assumed, rel=0.15)
