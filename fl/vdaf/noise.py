"""Differential privacy for sums of shares: discrete Gaussian noise, and the epsilon that it gives a run.

Noise of scale σ on a sum that one person moves by at most Δ gives Δ² / 2σ² of zero-concentrated differential
privacy (Canonne, Kamath and Steinke, NeurIPS 2020, theorem 14). The libraries are imported where they are
used, since they are an extra that most runs do without.
"""

import math
from functools import cache
from importlib.util import find_spec

import numpy as np

from isletguard.core.errors import InputError
from isletguard.fl.vdaf.field import PrimeField, Vec


def require_libraries() -> None:
    """Raise InputError unless the accountant and the sampler are installed."""
    if not (find_spec("dp_accounting") and find_spec("opendp")):
        raise InputError(
            "`epsilon=` needs the extra `privacy`; in IsletGuard's folder, pip install '.[privacy]'"
        )


def epsilon_of(rho: float, delta: float) -> float:
    """Return the epsilon, at `delta`, of releases whose zero-concentrated privacy adds up to `rho`."""
    from dp_accounting import ZCDpEvent
    from dp_accounting.rdp import RdpAccountant

    return float(RdpAccountant().compose(ZCDpEvent(rho)).get_epsilon(delta))


@cache
def rho_of(epsilon: float, delta: float) -> float:
    """Return the most zero-concentrated privacy that stays within `epsilon` at `delta`."""
    from dp_accounting import ExplicitBracketInterval, ZCDpEvent, calibrate_dp_mechanism
    from dp_accounting.rdp import RdpAccountant

    def event(log_rho: float) -> ZCDpEvent:
        return ZCDpEvent(math.exp(log_rho))

    bracket = ExplicitBracketInterval(-40, 20)
    return math.exp(calibrate_dp_mechanism(RdpAccountant, event, epsilon, delta, bracket))


def noised(field: PrimeField, share: Vec, scale: int) -> Vec:
    """Add discrete Gaussian noise to each element, from OpenDP's exact sampler.

    Its generator is OpenSSL's, which the operating system seeds. Noise drawn twice for one sum can be
    averaged away, so store the result before it is released.
    """
    from opendp.domains import atom_domain, vector_domain
    from opendp.measurements import make_gaussian
    from opendp.metrics import l2_distance
    from opendp.mod import enable_features

    enable_features("contrib")
    gaussian = make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="i64"), float(scale))
    return field.add(share, field.of(np.array(gaussian([0] * len(share)), np.int64)))
