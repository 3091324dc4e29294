import numpy as np

from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.controllers import DoseCommand
from isletguard.simulator.loop import start_loop


class Integrator:
    """A controller with state: it keeps the sum of all distances from 120 mg/dL, at each step."""

    def __init__(self, sums):
        self.sums = sums

    def command(self, seen, step, therapy):
        total = self.sums[-1] + np.nan_to_num(seen.glucose_mg_dl[:, step] - 120)
        self.sums.append(total)
        return DoseCommand(therapy.basal_u * np.clip(1 + total / 20_000, 0, 3), np.zeros_like(total))

    def branch(self, rows, starts, before):
        return Integrator([np.array(self.sums)[starts, rows]])


def test_a_controller_of_ones_own_doses_and_its_branches_take_up_its_state():
    controller = Integrator([np.zeros(2)])
    loop = start_loop(["adult#001", "child#008"], EVERYDAY, 1, 0, "test", controller)
    loop.advance()
    multiple = np.clip(1 + np.array(controller.sums[1:]).T / 20_000, 0, 3)
    np.testing.assert_allclose(loop.seen.basal_u, multiple * loop.therapy.basal_u[:, None], atol=0.00051)
    assert loop.seen.carbs_g.any()
    assert not loop.seen.bolus_u.any()

    branch = loop.branch(np.array([1, 0]), np.array([150, 200]), before=12, after=24)
    branch.advance()
    np.testing.assert_array_equal(
        branch.seen.basal_u, [loop.seen.basal_u[1, 138:174], loop.seen.basal_u[0, 188:224]]
    )
    assert len(controller.sums) == loop.seen.steps + 1
