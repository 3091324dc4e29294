"""Compares this machine's clock with a SuperLink's, since Flower does not say when that turns a node away."""

import ssl
import time
from email.utils import parsedate_to_datetime
from pathlib import Path

import httpx

from isletguard.flower import internals

_TIMEOUT_S = 10


def clock_fault(link: str, authority: Path) -> str | None:
    """Return a phrase for the user if this clock is too far from that in the SuperLink's `Date` header."""
    try:
        trust = ssl.create_default_context(cafile=authority)
        response = httpx.head(f"https://{link}/v1/fleet/", verify=trust, timeout=_TIMEOUT_S)
        ahead_s = time.time() - parsedate_to_datetime(response.headers["Date"]).timestamp()
    except (httpx.HTTPError, OSError, KeyError, ValueError):
        return None
    if -internals.MAX_BEHIND_S < ahead_s < internals.MAX_AHEAD_S:
        return None
    side, allowed_s = (
        ("ahead of", internals.MAX_AHEAD_S) if ahead_s > 0 else ("behind", internals.MAX_BEHIND_S)
    )
    return (
        f"this machine's clock is about {abs(ahead_s):.0f} s {side} the SuperLink's, and Flower allows "
        f"{allowed_s} s; set both clocks right"
    )
