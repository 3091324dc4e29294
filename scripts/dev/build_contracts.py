"""Compile the Solidity sources into the committed JSON artifacts, or check that those are current."""

import argparse
import json
import shutil
import sys
from pathlib import Path
from typing import Any

import solcx
from solcx.exceptions import SolcError
from solcx.wrapper import get_solc_version

ROOT = Path(__file__).resolve().parents[2]
SOLC_VERSION = json.loads((ROOT / "package.json").read_text())["devDependencies"]["solc"]
SOURCE_FOLDERS = (ROOT / "contracts", ROOT / "tests" / "contracts")
SETTINGS = {
    # Many consortium chains stop at Berlin. The compiler has deprecated that target, and London's only new
    # opcode, BASEFEE, is not used here.
    "evmVersion": "london",
    "viaIR": True,
    "optimizer": {"enabled": True, "runs": 1_000_000},
    # Without a metadata hash, equal sources give equal bytes on every machine.
    "metadata": {"bytecodeHash": "none", "appendCBOR": False},
    "outputSelection": {"*": {"*": ["abi", "evm.bytecode.object", "evm.deployedBytecode"]}},
}


def find_compiler() -> Path:
    """Return the user's solc if it is the pinned version, or else the npm compiler."""
    installed = shutil.which("solc")
    if installed and str(get_solc_version(installed)) == SOLC_VERSION:
        return Path(installed)
    if not (ROOT / "node_modules" / "solc").is_dir():
        sys.exit(f"No solc {SOLC_VERSION} found. Put it on PATH, or run `npm install` in {ROOT}.")
    return Path(__file__).with_name("solc.js")


def compiler_input(*folders: Path) -> dict[str, Any]:
    """Return solc's standard JSON input for the sources in these folders."""
    paths = [path for folder in folders for path in sorted(folder.glob("*.sol"))]
    sources = {path.relative_to(ROOT).as_posix(): {"content": path.read_text("utf-8")} for path in paths}
    return {"language": "Solidity", "sources": sources, "settings": SETTINGS}


def build() -> dict[Path, str]:
    """Compile, and return each deployable contract's artifact by the file that should hold it."""
    try:
        output = solcx.compile_standard(compiler_input(*SOURCE_FOLDERS), solc_binary=find_compiler())
    except SolcError as error:
        sys.exit(error.message)
    if warnings := output.get("errors"):
        sys.exit("\n".join(warning["formattedMessage"] for warning in warnings))
    artifacts = {}
    for source, contracts in output["contracts"].items():
        for name, contract in contracts.items():
            bytecode, deployed = contract["evm"]["bytecode"]["object"], contract["evm"]["deployedBytecode"]
            if not bytecode or not any(entry["type"] == "function" for entry in contract["abi"]):
                continue
            references = deployed["immutableReferences"].values()
            artifact = {
                "format": 1,
                "solc": SOLC_VERSION,
                "abi": contract["abi"],
                "bytecode": bytecode,
                "deployed_bytecode": deployed["object"],
                "immutable_offsets": sorted(span["start"] for spans in references for span in spans),
            }
            path = (ROOT / source).parent / "artifacts" / f"{name}.json"
            artifacts[path] = json.dumps(artifact, indent=1) + "\n"
    return artifacts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if an artifact is stale")
    check = parser.parse_args().check
    built = build()
    paths = (path for folder in SOURCE_FOLDERS for path in folder.glob("artifacts/*.json"))
    # NAME.v1.json is a released contract that deployments still run. It is never built again.
    stored = {path: path.read_text() for path in paths if "." not in path.stem}
    stale = sorted(path for path in built.keys() | stored.keys() if built.get(path) != stored.get(path))
    if check and stale:
        names = ", ".join(path.name for path in stale)
        sys.exit(f"Stale artifacts: {names}. Run `python scripts/dev/build_contracts.py`.")
    for path in stale:
        if path in built:
            path.parent.mkdir(exist_ok=True)
            path.write_text(built[path], newline="\n")
        else:
            path.unlink()
    print(f"{len(built)} artifacts are current.")


if __name__ == "__main__":
    main()
