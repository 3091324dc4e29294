"""The random id under which a run's records and pools stand on the chain."""

import secrets

from isletguard.ledger.errors import LedgerError

RUN_ID_BYTES = 16


def new_run_id() -> bytes:
    return secrets.token_bytes(RUN_ID_BYTES)


def check_run_id(run_id: bytes) -> None:
    if len(run_id) != RUN_ID_BYTES:
        raise LedgerError(f"A run id has {RUN_ID_BYTES} bytes, not {len(run_id)}.")
