"""Decides which simulated patients take part in a run, and how unequal their data and attacks are."""

from collections.abc import Collection, Iterator, Sequence
from itertools import count, islice
from typing import TYPE_CHECKING

import numpy as np

from isletguard.clients.population import Assignment
from isletguard.core.errors import InputError
from isletguard.core.seeds import stream
from isletguard.simulator.attacks import KINDS
from isletguard.simulator.patients import cohort, patient_name

if TYPE_CHECKING:
    from isletguard.run.settings import Settings

GROUPS = ("adult", "adolescent", "child")
PUBLISHED = 30
# The provider's validation patient is this variation, and a seed draws only later ones.
RESERVED_VARIATION = 1000


def parse_patients(given: object) -> object:
    """Check a list of patients' names or of groups, which may also be one text with commas."""
    names = given.split(",") if isinstance(given, str) else given
    if not (isinstance(names, list | tuple) and all(isinstance(each, str) for each in names)):
        raise ValueError("it should be a list of names such as adult#001, or of groups such as child")
    names = [each.strip().lower() for each in names]
    if people := [each for each in names if each not in GROUPS]:
        try:
            cohort(people)
        except InputError as error:
            raise ValueError(f"{error}, or a whole group such as child") from None
        if len(people) < len(names):
            raise ValueError("name either groups or single patients, not both")
        if any(each.endswith(f"+{RESERVED_VARIATION}") for each in people):
            raise ValueError(f"variation {RESERVED_VARIATION} is kept for the provider's validation patient")
    if len(set(names)) < len(names):
        raise ValueError("a name is repeated; a suffix, as in adult#001+1, names a variation of a patient")
    return names


def are_named(patients: Sequence[str]) -> bool:
    """Return whether the setting names each patient, and not only their groups."""
    return any(each not in GROUPS for each in patients)


def run_patients(settings: "Settings") -> list[str]:
    """Return the patient of each of a simulated run's devices."""
    if are_named(settings.patients):
        return list(settings.patients)
    everyone = map(patient_name, range(PUBLISHED))
    published = [name for name in everyone if name.startswith(settings.patients or GROUPS)]
    rng, first = stream(settings.seed, "patients"), 0
    if settings.vary_patients:
        published = [published[index] for index in rng.permutation(len(published))]
        first = RESERVED_VARIATION + int(rng.integers(10**6))
    varied = (f"{name}+{first + variation}" for variation in count(1) for name in published)
    return [*published, *islice(varied, max(settings.clients - len(published), 0))][: settings.clients]


def other_patients(taken: Collection[str]) -> Iterator[str]:
    """Yield the published patients who are not taken, and then without end their variations."""
    used = set(taken)
    return (name for name in map(patient_name, count()) if name not in used)


def assignments(settings: "Settings") -> dict[int, Assignment]:
    """Return what each device is to hold, by its index.

    Sizes and mixes of attacks are drawn from symmetric Dirichlet distributions, as is usual for skewed
    federated data: the smaller alpha is, the more unequal they are.
    """
    devices = range(settings.clients)
    sizes: Sequence[float | None] = [None] * len(devices)
    if settings.data_alpha:
        shares = stream(settings.seed, "sizes").dirichlet(np.full(len(devices), settings.data_alpha))
        sizes = (len(devices) * shares).tolist()

    def mix(index: int) -> dict[str, float] | None:
        if not settings.attack_alpha:
            return None
        weights = np.array([kind.training_weight for kind in KINDS.values()], float)
        names = [name for name, weight in zip(KINDS, weights, strict=True) if weight]
        weights = weights[weights > 0]
        drawn = stream(settings.seed, "mix", index).dirichlet(
            settings.attack_alpha * weights / weights.mean()
        )
        return dict(zip(names, drawn.tolist(), strict=True))

    return {
        index: Assignment(name, sizes[index], mix(index)) for index, name in enumerate(run_patients(settings))
    }
