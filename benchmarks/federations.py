"""Runs many federations of the same devices, which differ in an attack or a defence."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from isletguard.clients.byzantine import ByzantineDevice
from isletguard.clients.device import Device, Task
from isletguard.display.progress import StageTimer
from isletguard.fl import network
from isletguard.fl.detectors.manifest import Detector
from isletguard.onchain.connection import open_ledger
from isletguard.pipeline.local import train
from isletguard.run.devices import initialize_devices
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.settings import Settings
from isletguard.server.outcome import FederationResult

Finished = tuple[Settings, RunFolder, FederationResult]


def federations(base: Settings, variants: list[dict[str, Any]]) -> Iterator[Finished]:
    """Yield a finished federation for each change of the settings. Its folder lasts until the next one."""
    logging.disable(logging.WARNING)
    _remember_devices_work()
    with tempfile.TemporaryDirectory() as root:
        initialized = RunFolder(Path(root))
        initialize_devices(RunPlan(settings=base), initialized, (), lambda: None)
        for variant in variants:
            plan = RunPlan(settings=base.model_copy(update=variant))
            with tempfile.TemporaryDirectory() as copy:
                folder = plan.begin(Path(copy))
                shutil.copytree(initialized.devices, folder.devices)
                if not plan.settings.private:
                    shutil.copytree(initialized.reference, folder.reference)
                yield plan.settings, folder, train(plan, folder, open_ledger(folder), StageTimer())


@cache
def _remember_devices_work() -> None:
    """Make each device answer a task that it has done before from memory.

    Its work depends only on the task, and all attacks that are refused throughout lead to the same models.
    """
    for name in ("train", "score", "sweep", "test"):
        setattr(Device, name, _remembering(getattr(Device, name)))


def _remembering(work: Callable[..., Any]) -> Callable[..., Any]:
    answers: dict[tuple[object, ...], Any] = {}

    def remembered(device: Device, task: Task, *detectors: Detector, **options: bool) -> Any:
        asked = task.instruction
        key = (
            (device.name, device.seed, repr(device.design)),
            work.__name__ == "train" and isinstance(device, ByzantineDevice) and device.flips_labels,
            (asked.most_samples, asked.training, task.examples),
            *((tier, asked.models[tier].round, network.digest(each)) for tier, each in task.weights.items()),
            *(each.sha256 for each in detectors),
        )
        if key not in answers:
            answers[key] = work(device, task, *detectors, **options)
        return answers[key]

    return remembered
