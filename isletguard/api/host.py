"""Sets a caller's process up for one call, and puts it back as it was."""

import logging
import os
import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from threading import RLock

import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_limits

from isletguard.core.process import configure_process, keeping_recursion_limit
from isletguard.display.terminal import quiet

PathLike = str | os.PathLike[str]
# Flower's task identity and all that is set here belong to the whole process.
_one_call = RLock()


def as_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(each).expanduser() for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


@contextmanager
def hosted(verbose: bool) -> Iterator[None]:
    """Run the block as a command would, one call at a time, and without output unless `verbose`."""
    # SciPy is imported above so that its BLAS starts with the caller's threads, to which it then returns.
    with _one_call, keeping_recursion_limit(), threadpool_limits(1, user_api="blas"), ExitStack() as restore:
        before = dict(os.environ)
        configure_process()
        for name in [name for name, value in os.environ.items() if before.get(name) != value]:
            restore.callback(_set_variable, name, before.get(name))
        flower = logging.getLogger("flwr")
        restore.callback(flower.removeFilter, _is_error)
        flower.addFilter(_is_error)
        # What a plug-in prints must not mix with a command's result.
        restore.enter_context(redirect_stdout(sys.stderr) if verbose else quiet())
        # Where the log has no handler, Python prints warnings itself, and TensorFlow adds one for good.
        if not logging.root.handlers:
            handler = logging.StreamHandler() if verbose else logging.NullHandler()
            logging.root.addHandler(handler)
            restore.callback(logging.root.removeHandler, handler)
        # Keras draws from this generator whenever it builds a layer.
        restore.callback(random.setstate, random.getstate())
        yield


def _is_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.getLevelNamesMapping().get(os.environ["FLWR_LOG_LEVEL"].upper(), 0)


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
