"""Sets the product's switches for Flower and TensorFlow before any test imports them."""

import isletguard  # noqa: F401
