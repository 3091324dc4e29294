"""How a long job tells of its progress, without knowing who listens, and how many threads it takes."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager

# Opens a named stage of so many steps, and gives the function to call after each.
Stage = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
WORKERS = min(os.cpu_count() or 1, 4)
