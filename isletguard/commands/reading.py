"""The options of every command that reads people's records. `ReadOptions.parse` takes their values."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.commands.options import REAL_DATA

_READING = "How files are read"

Files = Annotated[
    list[Path],
    Argument(
        metavar="FILE...",
        help="One person's files, folders, archives or workbooks, or - for standard input.",
        show_default=False,
    ),
]
Dates = Annotated[
    str | None,
    Option(
        "--dates",
        metavar="dmy|mdy|ymd",
        help="The order of day, month and year in dates such as 03/04/26.",
        rich_help_panel=_READING,
    ),
]
Unit = Annotated[
    str | None,
    Option(
        "--unit",
        metavar="mg/dL|mmol/L",
        help="The unit of glucose, if a table does not state it.",
        rich_help_panel=_READING,
    ),
]
Zone = Annotated[
    str | None,
    Option(
        "--zone",
        metavar="NAME",
        help="The time zone of local times, such as Europe/Berlin.",
        rich_help_panel=_READING,
    ),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=HEADER",
        help="Say which column holds what, as in glucose=BG. Repeatable. The roles are time, date, "
        "glucose, meter, basal_u, basal_u_per_h, bolus_u, carbs_g, long_acting_u and person.",
        rich_help_panel=_READING,
    ),
]
PersonName = Annotated[
    str | None,
    Option(
        "--person",
        metavar="ID",
        help="The person to read, if the files hold several.",
        rich_help_panel=_READING,
    ),
]
SkipUnusable = Annotated[
    bool,
    Option(
        "--skip-unusable",
        help="Leave out a site's patients whose records cannot be used, instead of stopping.",
        rich_help_panel=REAL_DATA,
    ),
]
