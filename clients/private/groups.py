"""Bounds what one person can do to a member's update and vote, for differential privacy.

A member of weight w splits its people into w groups, which train and vote apart. The aggregators multiply its
update by w. So a person moves a sum no further at a hospital than with a device of their own.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from isletguard.clients.device import Device, Task
from isletguard.clients.site import SiteDataset
from isletguard.core.errors import DistrustError
from isletguard.fl import network
from isletguard.fl.vdaf.errors import StatementError
from isletguard.fl.vdaf.statement import MAX_LENGTH, is_within, quantize


def mean_update(device: Device, task: Task, weight: int) -> NDArray[np.int64]:
    """Return the sum of the groups' changes, each at most MAX_LENGTH / weight long.

    A group whose training fails to give a change adds zero. To report that would tell of its data.
    """
    start = network.flatten(task.weights[task.instruction.tier])
    total = np.zeros(len(start), np.int64)
    for group in _groups(device, weight):
        try:
            change = quantize(network.flatten(group.train(task)) - start)
        except StatementError:
            continue
        if is_within(change, MAX_LENGTH):
            total += np.sign(change) * (np.abs(change) // weight)
    return total


def total_vote(device: Device, task: Task, weight: int) -> int:
    """Return the sum of the indices in THRESHOLDS that each group would choose alone."""
    sweeps = (group.sweep(task) for group in _groups(device, weight))
    return sum(device.design.choose_threshold(np.array(sweep.counts)) for sweep in sweeps)


def _groups(device: Device, weight: int) -> list[Device]:
    site = device.dataset
    if weight == 1:
        return [device]
    if not isinstance(site, SiteDataset) or len(site.patients) < weight:
        raise DistrustError(f"with differential privacy its weight of {weight} needs as many patients")
    return [replace(device, dataset=part) for part in site.split(weight)]
