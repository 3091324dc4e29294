import pytest
from pydantic import ValidationError

from isletguard.core.errors import FederationError
from isletguard.fl.messages import Enrolment
from isletguard.fl.network import Tier
from isletguard.ledger.crypto.stealth import StealthKeys
from isletguard.server.roster import admit


def enrolment(name, samples, meta_address=None):
    keys = meta_address or str(StealthKeys.generate().meta_address)
    return Enrolment(name=name, samples=dict.fromkeys(Tier, samples), meta_address=keys)


def test_counts_are_capped_at_three_medians_and_members_sorted_by_name():
    members = admit([enrolment("c", 10**6), enrolment("a", 100), enrolment("b", 200)]).members
    assert [(each.name, each.samples[Tier.CLASSIFIER]) for each in members] == [
        ("a", 100),
        ("b", 200),
        ("c", 600),
    ]


def test_unusable_keys_are_refused_before_any_work():
    with pytest.raises(FederationError, match="a enrolled with unusable stealth keys"):
        admit([enrolment("a", 1, "st:eth:0x00")])


@pytest.mark.parametrize("name", ["", "../up", "a/b", "<b>", "=SUM(A1)", "a\n", "x" * 65])
def test_a_name_cannot_be_a_path_or_markup(name):
    with pytest.raises(ValidationError):
        enrolment(name, 1)
