"""The noise of differential privacy, and the bound on what one person can do to an update."""

import math
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from isletguard.clients.private.groups import mean_update
from isletguard.clients.site import SiteDataset
from isletguard.core.errors import DistrustError
from isletguard.fl.private.privacy import MAX_VOTE, UPDATE_SENSITIVITY, Noise, PrivacyBudget
from isletguard.fl.vdaf.field import FIELD64
from isletguard.fl.vdaf.noise import noised
from isletguard.fl.vdaf.statement import MAX_LENGTH


def gaussian_delta(epsilon, shift):
    """The exact delta of continuous Gaussian noise, for a shift in standard deviations."""
    return stats.norm.cdf(shift / 2 - epsilon / shift) - math.exp(epsilon) * stats.norm.cdf(
        -shift / 2 - epsilon / shift
    )


@pytest.mark.parametrize(
    ("epsilon", "delta", "rounds"), [(8, 1e-5, 20), (1, 1e-5, 20), (0.5, 1e-9, 1), (3, 1e-6, 500)]
)
def test_the_noise_keeps_the_budget_over_both_tiers_and_the_vote_with_little_to_spare(epsilon, delta, rounds):
    noise = Noise.calibrated(PrivacyBudget(epsilon=epsilon, delta=delta), rounds, 5)
    assert 0.999 * epsilon < noise.epsilon(rounds) <= epsilon < noise.epsilon(rounds + 1)
    shift = math.hypot(math.sqrt(2 * rounds) * 2**17 / noise.update_scale, MAX_VOTE / noise.vote_scale)
    assert gaussian_delta(epsilon, shift) <= delta < gaussian_delta(0.85 * epsilon, shift)


def test_noise_is_a_fresh_discrete_gaussian_about_the_share():
    share = FIELD64.of(np.full(10_000, -7))
    first, second = (FIELD64.signed(noised(FIELD64, share, 2)) + 7 for _ in range(2))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.07
    values = np.arange(-30, 31)
    expected = np.bincount(values.clip(-5, 5) + 5, np.exp(-(values**2) / 8))
    counts = np.bincount(first.clip(-5, 5) + 5)
    assert stats.chisquare(counts, expected / expected.sum() * len(first)).pvalue > 1e-9


@dataclass
class Adder:
    """Stands for a device, whose change is the sum of its patients' vectors."""

    dataset: SiteDataset

    def train(self, task):
        return {"w": np.sum([vector() for vector in self.dataset.patients.values()], axis=0)}


def site_update(vectors, weight, cache):
    patients = {f"patient-{index}": vector.copy for index, vector in enumerate(vectors)}
    task = SimpleNamespace(weights={"tier": {"w": np.zeros(40)}}, instruction=SimpleNamespace(tier="tier"))
    return mean_update(Adder(SiteDataset(patients, cache, "", 0)), task, weight)


@pytest.mark.parametrize("weight", [1, 3, 12])
@pytest.mark.parametrize("factor", [-1e9, 0, math.nan])
def test_one_patient_moves_a_weighted_update_no_further_than_the_noise_allows(weight, factor, tmp_path):
    vectors = np.random.default_rng(0).normal(3, 1, (12, 40))
    before = site_update(vectors, weight, tmp_path)
    vectors[7] *= factor
    after = site_update(vectors, weight, tmp_path)
    assert 0.9 * MAX_LENGTH < np.linalg.norm(before) <= MAX_LENGTH
    moved = weight * np.linalg.norm(after - before)
    assert (0.9 if factor < 0 else 0) * UPDATE_SENSITIVITY < moved <= UPDATE_SENSITIVITY


def test_a_weight_above_the_number_of_patients_is_refused(tmp_path):
    with pytest.raises(DistrustError, match="needs as many patients"):
        site_update(np.ones((2, 40)), 3, tmp_path)
