"""Analyse the contracts with Slither, and fail on any finding that the source does not answer.

Slither pins an older web3, so it lives in an environment of its own: pass the path of its executable.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from build_contracts import ROOT, SETTINGS, compiler_input, find_compiler

# These only list what a source uses. Assembly is deliberate, and package.json pins the compiler.
EXCLUDED = "assembly,solc-version"
_OUTPUTS = {"outputSelection": {"*": {"": ["ast"], "*": ["abi", "devdoc", "userdoc", "evm"]}}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slither", nargs="?", default="slither", help="the executable (default: on PATH)")
    slither = shutil.which(parser.parse_args().slither)
    if slither is None:
        parser.error("Slither was not found. Install slither-analyzer in another environment and name it.")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "input.json")
        source.write_text(json.dumps(compiler_input(ROOT / "contracts") | {"settings": SETTINGS | _OUTPUTS}))
        command = [str(Path(slither).absolute()), str(source), "--compile-force-framework", "solc-json"]
        command += ["--solc", str(find_compiler()), "--exclude", EXCLUDED, "--fail-pedantic"]
        result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    print(result.stderr)
    sys.exit(result.returncode)


if __name__ == "__main__":
    main()
