"""Sums of scores: how they are encoded, whose go into them, and the threshold that they give."""

from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.fl.detectors.dataset import THRESHOLDS
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.messages import Sweep
from isletguard.fl.metrics import Confusion, Mean, Scores
from isletguard.fl.private.figures import from_integers, layout_of, to_integers
from isletguard.server.private.groups import regroup
from isletguard.server.threshold import choose_voted_thresholds


def test_scores_add_up_as_integers_as_they_do_in_the_open():
    one, other = (
        Scores(
            squared_errors={"float": Mean(total=total, count=count)},
            confusions={"x": Confusion(caught=count)},
        )
        for total, count in ((1.25, 3), (4e9, 10**7))
    )
    assert layout_of(one) == layout_of(other)
    assert from_integers(layout_of(one), np.add(to_integers(one), to_integers(other)).tolist()) == one + other


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sets(st.sampled_from("abcdefghijkl"), max_size=5), max_size=8))
def test_no_series_of_sums_tells_fewer_than_three_members_apart(absences):
    groups, sums = [], []
    for absent in absences:
        added, left_out = regroup(groups, set("abcdefghijkl") - absent)
        groups = added + left_out
        sums.append({name for group in added for name in group})
        assert not sums[-1] & absent
    patterns = Counter(tuple(name in each for each in sums) for name in set().union(*sums))
    assert min(patterns.values(), default=3) >= 3


def test_a_large_federation_loses_only_two_more_members_scores_to_an_absence():
    (added,), (left_out,) = regroup([tuple("abcdefgh")], set("bcdefgh"))
    assert (len(added), len(left_out), "a" in left_out) == (5, 3, True)


def test_a_member_that_reports_false_alerts_everywhere_cannot_silence_the_detector():
    design, steps = EpisodeSpec(), np.full(len(THRESHOLDS), 28_800)

    def threshold(alerts, votes):
        total = Sweep(counts=[steps.tolist(), *[alerts.tolist()] * 3])
        return choose_voted_thresholds(design, total, np.mean(votes))[0]

    honest = np.where(THRESHOLDS < 3.95, 1000, 0)
    assert threshold(honest, [70, 75, 80, 85, 80]) == 4.0
    assert 4.0 < threshold(honest + 10**6, [160, 80, 80, 80, 80]) <= 7.1
