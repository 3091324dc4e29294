"""IsletGuard: federated misbehaviour detection for artificial-pancreas controllers."""

from pathlib import Path

# `fl`, `clients`, `server`, `ledger` and `contracts` lie beside this folder in the repository, and links here
# lead to them. Copies that cannot hold links (an sdist, a Flower bundle, Git on Windows) look next door.
if not Path(__file__).with_name("fl").is_dir():
    __path__.append(str(Path(__file__).parents[1]))
