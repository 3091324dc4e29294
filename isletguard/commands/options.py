"""Defines the options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.commands.output import is_standard_output
from isletguard.core.errors import InputError
from isletguard.server.strategies import STRATEGIES


def _seed(seed: int | None) -> int | None:
    if seed is not None and not 0 <= seed < 2**63:
        raise InputError(f"--seed cannot be {seed}: it should be from 0 to 2^63 − 1")
    return seed


def not_standard_output(folder: Path | None) -> Path | None:
    """Refuse `-` as the value of an option that names a folder to write."""
    if folder and is_standard_output(folder):
        raise InputError(f"--out {folder} means standard output, but this command writes a folder; name one")
    return folder


Run = Annotated[Path, Argument(metavar="RUN", help="A run folder.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="Settings in TOML; options override them.")]
Seed = Annotated[
    int | None,
    Option(
        metavar="S", callback=_seed, help="Seed of all that is drawn, but never of keys.", show_default="0"
    ),
]
Clients = Annotated[int | None, Option(metavar="N", help="Simulated devices.", show_default="5")]
Rounds = Annotated[int | None, Option(metavar="R", help="Rounds for each tier.", show_default="20")]
ControllerName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="proportional, rules (Al-Hamadi's), oref0 (OpenAPS's), or your own as module:callable.",
        show_default="proportional",
    ),
]
Set = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="Any setting, such as participation=0.5. It overrides the rest."
    ),
]
Strategy = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help=f"{', '.join(STRATEGIES)}, or your own as module:callable.",
        show_default="fedavg",
    ),
]
OwnModel = Annotated[
    str | None, Option(metavar="MODULE:CALLABLE", help="Builds your own Keras model for this tier.")
]
RunsOwnPart = Annotated[
    str | None,
    Option(metavar="MODULE:CALLABLE", help="The run's own, if it has one. It is never loaded unless named."),
]
Private = Annotated[
    bool | None,
    Option(
        "--private/--no-private",
        help="Split each update between two aggregators, so that neither sees it.",
        show_default="with real people",
    ),
]
SiteWeights = Annotated[
    str | None,
    Option("--weights", metavar="N,N,...", help="Each site's weight, in their order.", show_default="1 each"),
]
EpsilonOption = Annotated[
    float | None,
    Option(
        "--epsilon",
        metavar="X",
        help="Add noise for this differential privacy of each person. It needs hundreds of people.",
    ),
]
MembersConsent = Annotated[
    bool,
    Option(
        "--members-consent",
        help="State that every real person in the run agrees to public models, which show who took part.",
    ),
]
Reward = Annotated[
    str | None,
    Option(
        metavar="RULE",
        help="samples, equal, leave-one-out, shapley, or your own as module:callable.",
        show_default="samples; equal if private",
    ),
]
OutRun = Annotated[
    Path | None,
    Option(
        metavar="RUN", callback=not_standard_output, help="A new or empty folder.", show_default="runs/TIME"
    ),
]
OutCsv = Annotated[
    Path, Option(metavar="CSV", help="The new file to write, or - for standard output.", show_default=False)
]
OutPage = Annotated[
    Path | None, Option(metavar="HTML", help="Also write a new page, with the plots; - is standard output.")
]

Csv = Annotated[bool, Option("--csv", help="Print CSV and nothing else.")]
Folder = Annotated[
    Path | None,
    Argument(
        metavar="[FOLDER]",
        help="A run's or a deployment's folder. By default, the node's in ./deployments.",
        show_default=False,
    ),
]
Rpc = Annotated[str | None, Option(metavar="URL", help="An Ethereum node, in place of the embedded chain.")]
Ipfs = Annotated[str | None, Option(metavar="URL", help="The RPC API of a Kubo (IPFS) node.")]
DeploymentFolder = Annotated[
    Path | None,
    Option("--deployment", metavar="FOLDER", help="A deployment's folder, if it is not in ./deployments."),
]
Keystore = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Send with this key; its password is asked for, or is ISLETGUARD_PASSWORD. "
        "A key can also be in ISLETGUARD_PRIVATE_KEY.",
    ),
]
Budget = Annotated[
    str | None, Option(metavar="ETHER", help="The most that this command may spend of your key's ether.")
]
Confirmations = Annotated[
    int | None,
    Option(
        metavar="N",
        min=1,
        max=10_000,
        envvar="ISLETGUARD_CONFIRMATIONS",
        help="Blocks that make a transaction done on a node, its own included.",
        show_default="3, or fewer if final",
    ),
]
GasPrice = Annotated[float | None, Option(metavar="GWEI", help="State costs at this price of gas.")]
Rate = Annotated[
    float | None, Option(metavar="PRICE", help="State costs in money too, at this price of one ether.")
]
Currency = Annotated[str | None, Option(metavar="NAME", help="The currency of --rate, such as EUR.")]
Devices = Annotated[list[str] | None, Option("--device", metavar="NAME", help="A device of the run.")]
Wallets = Annotated[list[Path] | None, Option("--wallet", metavar="FILE", help="A wallet file.")]
Window = Annotated[
    int, Option("--window", metavar="SECONDS", min=0, max=86_400, help="Spread the sending over this time.")
]

# Click has no option that takes any number of values, so the files are arguments and the option a flag.
MoreFiles = Annotated[list[Path] | None, Argument(metavar="[FILE]...", hidden=True)]


def files_after(option: str, given: bool, files: list[Path] | None) -> list[Path]:
    """Return the files that follow a flag such as --traces, refusing either one without the other."""
    if given and not files:
        raise InputError(f"{option} needs at least one file")
    if files and not given:
        raise InputError(f"unexpected argument {str(files[0])!r}; files follow an option such as {option}")
    return files or []
