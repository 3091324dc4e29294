"""Chooses the pairs of sensors in which an attack is drawn, and gathers what each picture needs."""

import numpy as np
import shapely

from isletguard.analyses.threats.fitting import Fitted
from isletguard.analyses.threats.results import Panel
from isletguard.analyses.threats.system import AttackGoal, ForgedReading

_PANELS, _MAX_DOTS = 3, 250


def panels(fitted: Fitted, goal: AttackGoal, forgery: ForgedReading) -> list[Panel]:
    """Return the pairs of sensors that show an attack best.

    Pairs with the most altered sensors come first, then those whose hull had to be entered, then slender
    hulls.
    """
    readings, hulls = fitted.readings, fitted.hulls[goal.target]
    altered = np.isin(hulls.pairs, forgery.sensors).sum(axis=1)
    slender = shapely.area(hulls.regions) / shapely.area(shapely.envelope(hulls.regions))
    labels = {readings.label_names[label]: label for label in (goal.source, goal.target)}
    chosen = []
    for index in np.lexsort((slender, hulls.within(forgery.true), -altered))[:_PANELS]:
        pair = hulls.pairs[index]
        rings = {
            name: shapely.get_rings(shapely.get_parts(fitted.hulls[label].regions[index]))
            for name, label in labels.items()
        }
        rows = {name: readings.values[readings.labels == label][:, pair] for name, label in labels.items()}
        chosen.append(
            Panel(
                sensors=(readings.sensors[pair[0]], readings.sensors[pair[1]]),
                true=forgery.true[pair].tolist(),
                forged=forgery.forged[pair].tolist(),
                outlines={name: [list(ring.coords) for ring in each] for name, each in rings.items()},
                rows={name: each[:: 1 + len(each) // _MAX_DOTS].tolist() for name, each in rows.items()},
            )
        )
    return chosen
