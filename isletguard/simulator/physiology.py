"""Integrates the UVa/Padova glucose-insulin model (2008) for a whole cohort at once.

Thirteen equations, solved by fourth-order Runge-Kutta at one-minute steps.
"""

import numpy as np

from isletguard.core.signals import Floats
from isletguard.simulator.patients import Cohort

EATING_G_PER_MIN = 5.0
_EQUATIONS = 13
_PLASMA_GLUCOSE, _TISSUE_GLUCOSE, _SUBCUTANEOUS_GLUCOSE = 3, 4, 12
# After the equations' states come three rows that follow the meal.
_PLATE_G, _MEAL_MG, _LAST_BITE_G = 13, 14, 15


class PatientModel:
    """The state of each patient of a cohort, one column each."""

    def __init__(self, patients: Cohort, state: Floats | None = None) -> None:
        self._patients = patients
        at_rest = np.concatenate([patients.x0, np.zeros((3, len(patients)))])
        self.state = at_rest if state is None else state.copy()

    @property
    def blood_mg_dl(self) -> Floats:
        return self.state[_PLASMA_GLUCOSE] / self._patients.vg

    @property
    def subcutaneous_mg_dl(self) -> Floats:
        return self.state[_SUBCUTANEOUS_GLUCOSE] / self._patients.vg

    def serve(self, carbs_g: Floats | float) -> None:
        """Add food to each patient's plate, from which they eat at `EATING_G_PER_MIN`."""
        self.state[_PLATE_G] += carbs_g

    def step(
        self, insulin_u: Floats | float, sensitivity: Floats | float = 1.0, exertion: Floats | float = 1.0
    ) -> None:
        """Advance one minute. `sensitivity` scales insulin's effect, `exertion` the muscles' uptake."""
        p, state = self._patients, self.state
        bite_g = np.minimum(state[_PLATE_G], EATING_G_PER_MIN)
        begins = (bite_g > 0) & (state[_LAST_BITE_G] == 0)
        state[_MEAL_MG] = np.where(begins, state[0] + state[1], state[_MEAL_MG]) + 1000 * bite_g
        state[_PLATE_G] -= bite_g
        state[_LAST_BITE_G] = bite_g

        eaten_mg = 1000 * bite_g
        infused = insulin_u * 6000 / p.bw  # pmol/kg
        meal_mg = np.maximum(state[_MEAL_MG], 1.0)  # with an empty stomach, any positive size will do
        slows_at, quickens_at = p.b * meal_mg, p.d * meal_mg
        slows_by, quickens_by = 2.5 / (meal_mg - slows_at), 2.5 / quickens_at
        half_range, absorbed_share, potency = (p.kmax - p.kmin) / 2, p.f / p.bw, sensitivity / p.vi
        liver_loss, plasma_loss = p.m1 + p.m30, p.m2 + p.m4

        def slopes(x: Floats) -> Floats:
            # gp, gt and gs are the glucose in plasma, in tissue and under the skin.
            solid, liquid, gut, gp, gt, plasma, action, delayed, signal, liver, depot, monomers, gs = x
            stomach = solid + liquid
            fullness = np.tanh(slows_by * (stomach - slows_at)) - np.tanh(
                quickens_by * (stomach - quickens_at)
            )
            to_liquid = p.kmax * solid
            emptied = (p.kmax + half_range * fullness) * liquid
            absorbed = p.kabs * gut
            produced = np.maximum(p.kp1 - p.kp2 * gp - p.kp3 * signal, 0.0)
            excreted = p.ke1 * np.maximum(gp - p.ke2, 0.0)
            to_tissue = p.k1 * gp - p.k2 * gt
            used = exertion * (p.vm0 + p.vmx * action) * gt / (p.km0 + gt)
            insulin = potency * plasma
            from_depot, dissolved, from_monomers = p.ka1 * depot, p.kd * depot, p.ka2 * monomers
            return np.array(
                [
                    eaten_mg - to_liquid,
                    to_liquid - emptied,
                    emptied - absorbed,
                    produced + absorbed_share * absorbed - p.fsnc - excreted - to_tissue,
                    to_tissue - used,
                    p.m1 * liver + from_depot + from_monomers - plasma_loss * plasma,
                    p.p2u * (insulin - p.ib - action),
                    p.ki * (insulin - delayed),
                    p.ki * (delayed - signal),
                    p.m2 * plasma - liver_loss * liver,
                    infused - from_depot - dissolved,
                    dissolved - from_monomers,
                    p.ksc * (gp - gs),
                ]
            )

        x = state[:_EQUATIONS]
        first = slopes(x)
        second = slopes(x + 0.5 * first)
        third = slopes(x + 0.5 * second)
        x += (first + 2 * (second + third) + slopes(x + third)) / 6
        glucose = state[_PLASMA_GLUCOSE : _TISSUE_GLUCOSE + 1]
        np.maximum(glucose, 0.0, out=glucose)


def open_loop(patient: Cohort, carbs_g: Floats, insulin_u: Floats) -> Floats:
    """Return one patient's subcutaneous glucose at the start of each minute of a schedule."""
    model = PatientModel(patient)
    glucose_mg_dl = np.empty(len(carbs_g))
    for minute, (served_g, infused_u) in enumerate(zip(carbs_g, insulin_u, strict=True)):
        glucose_mg_dl[minute] = model.subcutaneous_mg_dl[0]
        model.serve(served_g)
        model.step(infused_u)
    return glucose_mg_dl
