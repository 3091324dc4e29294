"""The provider's client, against a served helper that changes its word."""

import pytest

from isletguard.core.errors import FederationError
from isletguard.distributed.folders import HelperFolder
from isletguard.distributed.helper_client import HelperClient
from isletguard.distributed.helper_service import serving
from isletguard.distributed.helper_setup import HelperAccess, HelperRoster, MemberCard, create_helper
from isletguard.fl.private.keys import SecretKeys
from tests.conftest import free_port
from tests.ledger.world import World
from tests.server.private.test_helper import terms


def test_the_helper_must_sign_the_weights_that_it_stated(tmp_path):
    folder, deployment = HelperFolder(tmp_path / "helper"), World(tmp_path).deployment
    cards = [MemberCard.of(name, SecretKeys.load_or_create(tmp_path / name).public()) for name in "abc"]
    create_helper(folder, f"127.0.0.1:{free_port()}", cards)
    client, honest = (HelperClient(HelperAccess.read(folder.access), 3, 30, print) for _ in range(2))
    with serving(folder, "127.0.0.1", None, print):
        assert client.connect(deployment).weights == dict.fromkeys("abc", 1)
    roster = HelperRoster.read(folder.roster)
    roster.members["a"] = roster.members["a"].model_copy(update={"weight": 10_000})
    roster.write(folder.roster)
    with serving(folder, "127.0.0.1", None, print):
        with pytest.raises(FederationError, match="other members or weights"):
            client.open(terms())
        honest.connect(deployment)
        assert honest.open(terms()).roster.weight == 10_002
