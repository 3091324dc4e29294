from typing import get_args

from isletguard.clients.byzantine import Poison
from isletguard.commands.run import _POISONS


def test_the_help_of_run_lists_every_poison():
    assert _POISONS.split(", ") == list(get_args(Poison))
