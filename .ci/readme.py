"""Runs the README's commands, and checks that they print what it shows, whatever the digits."""

import re
import subprocess
import sys
from pathlib import Path


def blocks(language: str) -> list[str]:
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", Path("README.md").read_text(encoding="utf-8"))


def shape(line: str) -> str:
    return " ".join(re.sub(r"\d+", "0", line).split())


def main() -> None:
    commands, printed = blocks("sh"), set()
    if not any(command.endswith("-m pytest\n") for command in commands):
        sys.exit("The README has no test command.")
    for command in commands:
        print(f"$ {command}", end="", flush=True)
        done = subprocess.run(["bash", "-ec", command], stdout=subprocess.PIPE, encoding="utf-8")
        print(done.stdout, flush=True)
        if done.returncode:
            sys.exit(done.returncode)
        printed |= set(map(shape, done.stdout.splitlines()))
    for block in blocks("text"):
        if absent := [line for line in block.splitlines() if shape(line) not in printed]:
            sys.exit(f"No command printed this line of the README: {absent[0]}")


if __name__ == "__main__":
    main()
