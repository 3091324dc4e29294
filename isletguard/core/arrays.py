"""Holds the lock under which threads read NumPy's `.npy` format."""

from threading import Lock

# NumPy parses each header with `ast`. Before Python 3.11.8 and 3.12.2, two threads that do so at once can
# fail with a SystemError (https://github.com/python/cpython/issues/106905).
NPY_LOCK = Lock()
