"""The 30 UVa/Padova virtual patients, and variations of them for larger cohorts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.seeds import stream
from isletguard.core.signals import STEP_MIN, Floats

# Parameters that leave the fasting steady state where it is, so a varied patient starts at rest too.
_VARIED = ("bw", "vmx", "kabs", "kmax", "kmin", "p2u", "ki", "ksc", "cr")
_VARIATION = 0.1


@dataclass(frozen=True)
class Cohort:
    """The model's parameters under their published symbols, with patients along the last axis."""

    x0: Floats  # the 13 states at rest
    bw: Floats  # body weight, kg
    cr: Floats  # carbohydrate covered by one unit of insulin, g
    u2ss: Floats  # basal insulin, pmol/kg/min
    # Stomach and gut
    kmax: Floats
    kmin: Floats
    kabs: Floats
    b: Floats
    d: Floats
    f: Floats
    # Glucose production, use and excretion
    kp1: Floats
    kp2: Floats
    kp3: Floats
    ki: Floats
    fsnc: Floats
    vm0: Floats
    vmx: Floats
    km0: Floats
    p2u: Floats
    ke1: Floats
    ke2: Floats
    k1: Floats
    k2: Floats
    vg: Floats
    ksc: Floats
    # Insulin absorption and clearance
    kd: Floats
    ka1: Floats
    ka2: Floats
    m1: Floats
    m2: Floats
    m4: Floats
    m30: Floats
    vi: Floats
    ib: Floats

    def __getitem__(self, index: Any) -> "Cohort":
        return Cohort(*(getattr(self, field.name)[..., index] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.bw)

    @property
    def basal_u(self) -> Floats:
        """Return the insulin that holds each patient at rest, per step."""
        return self.u2ss * self.bw / 6000 * STEP_MIN

    @property
    def appetite(self) -> Floats:
        """Return each patient's portion size, relative to that of a person of 70 kg."""
        return np.sqrt(self.bw / 70)


@cache
def _table() -> dict[str, dict[str, Any]]:
    return json.loads(files(__package__).joinpath("patients.json").read_bytes())["patients"]


def patient_name(index: int) -> str:
    """Return the name of the patient with this index.

    Adults, adolescents and children in turn; past the 30th come `adult#001+1` and so on.
    """
    variation, position = divmod(index, len(_table()))
    number, group = divmod(position, 3)
    name = f"{('adult', 'adolescent', 'child')[group]}#{number + 1:03}"
    return f"{name}+{variation}" if variation else name


def _patient(name: str) -> Cohort:
    published, varied, variation = name.lower().partition("+")
    if published not in _table() or (varied and not variation.isdecimal()):
        raise InputError(
            f"no patient is called {name!r}: use adult#001 to adult#010, or likewise adolescent or child"
        )
    patient = Cohort(**{key: np.array(value) for key, value in _table()[published].items()})
    if not varied:
        return patient
    rng = stream(0, "patient", published, int(variation))
    return replace(patient, **{key: getattr(patient, key) * rng.lognormal(0, _VARIATION) for key in _VARIED})


def cohort(names: Sequence[str]) -> Cohort:
    """Return the parameters of the named patients, in that order."""
    patients = [_patient(name) for name in names]
    return Cohort(
        *(np.stack([getattr(p, field.name) for p in patients], axis=-1) for field in fields(Cohort))
    )
