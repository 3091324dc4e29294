"""Fixtures for all tests: the shared reference files, and real nodes started on loopback."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
NODE_OPTIONS = {
    # The network id and gas limit are those of Rahmadika et al.
    "ganache": "--server.host 127.0.0.1 --chain.networkId 5777 --miner.blockGasLimit 6721975 --logging.quiet",
    "anvil": "--host 127.0.0.1 --silent",
}
PROGRAM_SOURCES = {
    "ipfs": "Kubo, on PATH",
    "chromium": "the system's package chromium",
    "chromedriver": "the system's package chromium-driver",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever needs Ganache or anvil is slow."""
    for item in items:
        parameters = list(map(str, item.callspec.params.values())) if hasattr(item, "callspec") else []
        if any(kind in parameters or f"{kind}_url" in item.fixturenames for kind in NODE_OPTIONS):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the reference files in ../shared are absent")
    return folder


def missing(reason):
    """Skip a test for lack of a tool, or fail it in CI, which installs them all."""
    pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)


def program(name):
    """From node_modules or PATH. Without it a test is skipped, or fails in CI."""
    found = shutil.which(name, path=ROOT / "node_modules" / ".bin") or shutil.which(name)
    if found is None:
        missing(f"{name} is not installed (it comes with {PROGRAM_SOURCES.get(name, '`npm install`')})")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, environment=None):
    """Run a server for the length of the block, from the moment that it listens."""
    process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 120
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start")
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        process.wait(60)


class Node:
    """Ganache or anvil. Started again after `stop`, it has the same address and an empty chain."""

    def __init__(self, kind, *options):
        self.options = options
        self.kind, self.port, self._running = kind, free_port(), ExitStack()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        command = [program(self.kind), *NODE_OPTIONS[self.kind].split(), "--port", str(self.port)]
        command += self.options
        self._running.enter_context(serving(command, self.port))

    def stop(self):
        self._running.close()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


@pytest.fixture(scope="session")
def ganache_url():
    with Node("ganache") as node:
        yield node.url


@pytest.fixture(scope="session")
def anvil_url():
    with Node("anvil") as node:
        yield node.url


@pytest.fixture(params=list(NODE_OPTIONS))
def rpc_url(request):
    """Each node in turn. Tests share them, and may have moved their clocks on."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture(params=list(NODE_OPTIONS))
def own_node(request):
    """Each node in turn, for a test that stops it or changes how it mines."""
    with Node(request.param) as node:
        yield node


@dataclass(frozen=True)
class KuboNode:
    url: str
    environment: dict

    def run(self, *arguments):
        """The output of an `ipfs` command on this node's repository."""
        command = [program("ipfs"), *map(str, arguments)]
        return subprocess.run(command, env=self.environment, check=True, capture_output=True).stdout


@pytest.fixture(scope="session")
def kubo(tmp_path_factory):
    port = free_port()
    settings = {"IPFS_PATH": str(tmp_path_factory.mktemp("kubo")), "IPFS_TELEMETRY": "off"}
    node = KuboNode(f"http://127.0.0.1:{port}", {"PATH": os.environ["PATH"], **settings})
    node.run("init", "--profile", "test")
    node.run("config", "Addresses.API", f"/ip4/127.0.0.1/tcp/{port}")
    with serving([program("ipfs"), "daemon", "--offline"], port, node.environment):
        yield node


@pytest.fixture
def no_server_url():
    """A loopback port that this test holds and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(params=["embedded", *NODE_OPTIONS])
def world(request, tmp_path):
    """Newly deployed contracts with a provider and a relayer, on each kind of chain in turn."""
    from tests.ledger.world import World

    return World(
        tmp_path, None if request.param == "embedded" else request.getfixturevalue(f"{request.param}_url")
    )


@pytest.fixture
def embedded_world(tmp_path):
    from tests.ledger.world import World

    return World(tmp_path)


@pytest.fixture(autouse=True)
def no_key_of_the_developer(monkeypatch):
    for variable in ("ISLETGUARD_PRIVATE_KEY", "ISLETGUARD_PASSWORD"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture(scope="session")
def unclaimed_run(tmp_path_factory):
    """A short run on the embedded chain whose notes are unclaimed. Copy it before changing it."""
    from tests.commands.invoke import small_run

    folder = tmp_path_factory.mktemp("unclaimed") / "run"
    small_run(folder, "--rounds", 1, "--no-claim")
    return folder
