import pytest

from isletguard.core.errors import FederationError
from isletguard.server.rewards import award_notes, by_samples

ROUNDS = [{"a": 300, "b": 300, "c": 300}, {"a": 300}]


def test_the_built_in_rule_pays_for_the_samples_of_all_rounds():
    assert award_notes(by_samples, ROUNDS, devices=3, pool_size=4) == {"a": 6, "b": 3, "c": 3}


def test_a_rule_cannot_spend_more_than_the_run_has_budgeted():
    assert award_notes(lambda *_: {"a": 12}, ROUNDS, devices=3, pool_size=4) == {"a": 12}
    with pytest.raises(FederationError, match="gives 16 notes, but the run has budgeted for 12"):
        award_notes(lambda *_: {"a": 16}, ROUNDS, devices=3, pool_size=4)
