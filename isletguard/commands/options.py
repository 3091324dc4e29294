"""Defines the options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.commands.output import is_standard_output
from isletguard.core.errors import InputError
from isletguard.server.strategies import STRATEGIES

# Headings in --help. A command shows them in the order in which its options first use them.
METHODS = "Aggregation, models and rewards"
REAL_DATA = "Real people and sites"
PRIVACY = "Privacy"
SIMULATION = "Patients and attacks"
CHAIN = "Ethereum node"
_PRICES = "Prices"
_OWN_PARTS = "Custom code that the run used (loaded only if you name it)"


def _seed(seed: int | None) -> int | None:
    if seed is not None and not 0 <= seed < 2**63:
        raise InputError(f"--seed cannot be {seed}: it should be from 0 to 2^63 − 1")
    return seed


def not_standard_output(folder: Path | None) -> Path | None:
    """Refuse `-` as the value of an option that names a folder to write."""
    if folder and is_standard_output(folder):
        raise InputError(f"--out {folder} means standard output, but this command writes a folder; name one")
    return folder


Run = Annotated[Path, Argument(metavar="RUN", help="The folder of a finished run.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="Read settings from a TOML file. Options override them.")
]
Seed = Annotated[
    int | None,
    Option(
        metavar="S",
        callback=_seed,
        help="Random seed for simulation and training. Keys never depend on it.",
        show_default="0",
    ),
]
Clients = Annotated[int | None, Option(metavar="N", help="Number of simulated devices.", show_default="5")]
Rounds = Annotated[
    int | None,
    Option(metavar="R", help="Training rounds for each of the detector's two models.", show_default="20"),
]
ControllerName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The insulin controller: proportional, rules (Al-Hamadi et al.), oref0 (OpenAPS), or your "
        "own as module:callable.",
        show_default="proportional",
        rich_help_panel=SIMULATION,
    ),
]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change any setting, such as participation=0.5. It overrides the other options. Repeatable.",
    ),
]
Strategy = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help=f"The aggregation strategy: {', '.join(STRATEGIES)}, or your own as module:callable.",
        show_default="fedavg",
        rich_help_panel=METHODS,
    ),
]
OwnModel = Annotated[
    str | None,
    Option(
        metavar="MODULE:CALLABLE",
        help="A function that builds your own Keras model for this tier.",
        rich_help_panel=METHODS,
    ),
]
RunsOwnPart = Annotated[
    str | None,
    Option(
        metavar="MODULE:CALLABLE", help="The same value that the run was given.", rich_help_panel=_OWN_PARTS
    ),
]
Private = Annotated[
    bool | None,
    Option(
        "--private/--no-private",
        help="Split each update between two aggregators, so that neither sees it.",
        show_default="private with real people",
        rich_help_panel=PRIVACY,
    ),
]
SiteWeights = Annotated[
    str | None,
    Option(
        "--weights",
        metavar="N,N,...",
        help="The sites' weights in aggregation, in the order of the sites.",
        show_default="1 each",
        rich_help_panel=REAL_DATA,
    ),
]
EpsilonOption = Annotated[
    float | None,
    Option(
        "--epsilon",
        metavar="X",
        help="Train with differential privacy at this epsilon for each person. It needs hundreds of people.",
        rich_help_panel=PRIVACY,
    ),
]
MembersConsent = Annotated[
    bool,
    Option(
        "--members-consent",
        help="State that every real person in the run agrees to public models, which reveal who took part.",
        rich_help_panel=PRIVACY,
    ),
]
Reward = Annotated[
    str | None,
    Option(
        metavar="RULE",
        help="The reward rule: samples, equal, leave-one-out, shapley, or your own as module:callable.",
        show_default="samples; equal if private",
        rich_help_panel=METHODS,
    ),
]
OutRun = Annotated[
    Path | None,
    Option(
        metavar="RUN",
        callback=not_standard_output,
        help="A new or empty folder for the results.",
        show_default="runs/TIME",
    ),
]
OutCsv = Annotated[
    Path, Option(metavar="CSV", help="The new file to write, or - for standard output.", show_default=False)
]
OutPage = Annotated[
    Path | None,
    Option(
        metavar="HTML",
        help="Also write the results and their plots to this new HTML file, or - for standard output.",
    ),
]

Csv = Annotated[bool, Option("--csv", help="Print the result as CSV.")]
Folder = Annotated[
    Path | None,
    Argument(
        metavar="[FOLDER]",
        help="The folder of a run or a deployment. With --rpc, the default is that node's deployment in "
        "./deployments.",
        show_default=False,
    ),
]
Rpc = Annotated[
    str | None,
    Option(
        metavar="URL", help="Use this Ethereum node instead of the embedded chain.", rich_help_panel=CHAIN
    ),
]
Ipfs = Annotated[
    str | None, Option(metavar="URL", help="Use the Kubo (IPFS) node that has this API address.")
]
DeploymentFolder = Annotated[
    Path | None,
    Option(
        "--deployment",
        metavar="FOLDER",
        help="The folder that `deploy` wrote, if it is not in ./deployments.",
        rich_help_panel=CHAIN,
    ),
]
Keystore = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Pay with the key in this keystore. The password is asked for, or read from "
        "ISLETGUARD_PASSWORD. Alternatively, put a key in ISLETGUARD_PRIVATE_KEY.",
        rich_help_panel=CHAIN,
    ),
]
Budget = Annotated[
    str | None,
    Option(
        metavar="ETHER",
        help="The most ether that this command may spend from your key.",
        rich_help_panel=CHAIN,
    ),
]
Confirmations = Annotated[
    int | None,
    Option(
        metavar="N",
        min=1,
        max=10_000,
        envvar="ISLETGUARD_CONFIRMATIONS",
        help="Wait until each transaction is this many blocks deep, counting its own block.",
        show_default="3, or fewer if final",
        rich_help_panel=CHAIN,
    ),
]
GasPrice = Annotated[
    float | None, Option(metavar="GWEI", help="Show costs at this gas price.", rich_help_panel=_PRICES)
]
Rate = Annotated[
    float | None,
    Option(
        metavar="PRICE", help="Also show costs in money, at this price of one ether.", rich_help_panel=_PRICES
    ),
]
Currency = Annotated[
    str | None, Option(metavar="NAME", help="The currency of --rate, such as EUR.", rich_help_panel=_PRICES)
]
Devices = Annotated[
    list[str] | None, Option("--device", metavar="NAME", help="Use the wallet of this device of the run.")
]
Wallets = Annotated[list[Path] | None, Option("--wallet", metavar="FILE", help="Use this wallet file.")]
Window = Annotated[
    int,
    Option(
        "--window",
        metavar="SECONDS",
        min=0,
        max=86_400,
        help="Send the claims at random times within this period.",
    ),
]

# Click has no option that takes any number of values, so the files are arguments and the option a flag.
MoreFiles = Annotated[list[Path] | None, Argument(metavar="[FILE]...", hidden=True)]


def files_after(option: str, given: bool, files: list[Path] | None) -> list[Path]:
    """Return the files that follow a flag such as --traces, refusing either one without the other."""
    if given and not files:
        raise InputError(f"{option} needs at least one file")
    if files and not given:
        raise InputError(
            f"unexpected argument {str(files[0])!r}; put an option such as {option} before files"
        )
    return files or []
