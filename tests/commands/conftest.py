import pytest

from tests.commands.invoke import small_run


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A short run on the embedded chain, shared by all tests. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("finished") / "run"
    small_run(folder)
    return folder
