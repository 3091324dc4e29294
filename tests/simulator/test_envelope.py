import numpy as np
import pytest

from isletguard.core.dosing import Therapy
from isletguard.core.signals import Signals
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.controllers import DoseCommand, ProportionalController
from isletguard.simulator.envelope import EnvelopedController, EnvelopeLimits
from isletguard.simulator.loop import start_loop

LIMITS = EnvelopeLimits(above_h=0.5, below_h=1, lifted_h=3)


class Constant:
    def __init__(self, multiple):
        self.multiple = multiple

    def command(self, seen, step, therapy):
        return DoseCommand(self.multiple * therapy.basal_u, np.ones(1))


def extra_hours(multiple, reading, sticks=()):
    """The basal above the schedule that four hours of one request get through, in hours of it."""
    seen, therapy = Signals.unknown(1, 60), Therapy(np.array([0.1]), np.array([10.0]))
    seen.glucose_mg_dl[:], seen.basal_u[:] = reading, 0.1
    seen.meter_mg_dl[0, : len(sticks)] = sticks
    controller = EnvelopedController(Constant(multiple), LIMITS)
    for step in range(12, 60):
        command = controller.command(seen, step, therapy)
        assert command.bolus_u == 1
        seen.basal_u[:, step] = command.basal_u
    return (seen.basal_u.sum() / 0.1 - 60) / 12


# Over four hours the bound passes once at the start and once more as it leaks, and the anchor moves a little.
@pytest.mark.parametrize(
    ("multiple", "reading", "sticks", "least", "most"),
    [
        (1.1, 200, (), 0.399, 0.401),
        (3, 400, (), 1, 1.25),
        (0, 70, (), -2.1, -1.9),
        (0, 69, (), -4.001, -3.999),
        (3, 200, (190,), 5.5, 6.25),
        (3, 400, (190,), 1, 1.25),
        (3, 120, (120,), 1, 1.25),
        (3, 200, (190, 100), 1, 1.25),
    ],
)
def test_basal_is_bounded_unless_the_reading_is_low_or_a_high_one_is_confirmed(
    multiple, reading, sticks, least, most
):
    assert least <= extra_hours(multiple, reading, sticks) <= most


def test_a_branch_repeats_the_days_under_the_envelope():
    controller = EnvelopedController(ProportionalController(), LIMITS)
    loop = start_loop(["adult#003", "child#004"], EVERYDAY, 1, 1000, "envelope", controller)
    loop.advance()
    branch = loop.branch(np.array([1, 0]), np.array([110, 170]), before=36, after=60)
    expected = branch.seen.basal_u.copy()
    branch.advance()
    np.testing.assert_array_equal(branch.seen.basal_u, expected)
