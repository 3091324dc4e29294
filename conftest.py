"""Sets the product's switches for Flower, TensorFlow and web3 before any test imports them."""

import isletguard.ledger  # noqa: F401
