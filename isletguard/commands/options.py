"""The options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Run = Annotated[Path, Argument(metavar="RUN", help="A run folder.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="Settings in TOML; options override them.")]
Seed = Annotated[
    int | None, Option(metavar="S", help="Seed of data and training, never of keys.", show_default="0")
]
OutCsv = Annotated[Path, Option(metavar="CSV", help="The new file to write.", show_default=False)]
