"""Configures the process as the command line does, before any test imports Flower, TensorFlow or web3."""

import isletguard.ledger.chain  # noqa: F401
from isletguard.core.process import configure_process

configure_process()
