"""CI's runner of the README and the tutorials fails where a reader would."""

import socket
import subprocess
import sys

import pytest

from tests.conftest import ROOT, free_port

PAGE = """
```python
# hello.py
print("Paid 1,024 to 0xAb12")
print("The audit passed. It was quick.")
```

```sh
{command}
```

```text
{output}
```
"""
HELLO = f"{sys.executable} hello.py"


def follow(folder, text):
    (folder / "page.md").write_text(text)
    command = [sys.executable, ROOT / ".ci/run_page.py", "page.md"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("command", "output", "passes"),
    [
        (HELLO, "Paid   7 to 0xffff\nThe audit passed. ...", True),
        (HELLO, "The audit FAILED. ...", False),
        (HELLO, "The audit passed.", False),
        (HELLO, "The audit passed. ...\nPaid 7 to 0xffff", False),
        (f"false\n{HELLO}", "Paid 7 to 0xffff", False),
    ],
)
def test_commands_must_succeed_and_print_what_the_page_shows(tmp_path, command, output, passes):
    done = follow(tmp_path, PAGE.format(command=command, output=output))
    assert (done.returncode == 0) == passes, done.stderr


def page_with_server(port, command):
    server = f"{sys.executable} -m http.server --bind 127.0.0.1 {port} & wait  # --port {port}"
    return f"```sh\n# In a second terminal\n{server}\n```\n" + PAGE.format(command=command, output="")


def test_a_taken_port_stops_the_page_before_its_commands(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = follow(tmp_path, page_with_server(taken.getsockname()[1], "touch ran"))
    assert "needs port" in done.stderr
    assert not (tmp_path / "ran").exists()


def test_the_server_ends_with_a_page_that_fails(tmp_path):
    port = free_port()
    done = follow(tmp_path, page_with_server(port, f": </dev/tcp/127.0.0.1/{port}; exit 7"))
    assert done.returncode == 7
    socket.create_server(("127.0.0.1", port)).close()
