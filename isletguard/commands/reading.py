"""The options of every command that reads people's records. `ReadOptions.parse` takes their values."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Files = Annotated[
    list[Path],
    Argument(
        metavar="FILE...",
        help="One person's files, folders, archives or workbooks; - is standard input.",
        show_default=False,
    ),
]
Dates = Annotated[
    str | None, Option("--dates", metavar="dmy|mdy|ymd", help="The order of dates like 03/04/26.")
]
Unit = Annotated[
    str | None, Option("--unit", metavar="mg/dL|mmol/L", help="Of glucose, where a table does not tell.")
]
Zone = Annotated[
    str | None, Option("--zone", metavar="NAME", help="The time zone of local times, like Europe/Berlin.")
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=HEADER",
        help="Read a table by its columns. Repeatable, also for one role. Roles: time, date, glucose, meter, "
        "basal_u, basal_u_per_h, bolus_u, carbs_g, long_acting_u, person.",
    ),
]
PersonName = Annotated[
    str | None, Option("--person", metavar="ID", help="Whom to read, where the files hold several people.")
]
SkipUnusable = Annotated[
    bool, Option("--skip-unusable", help="Go without a site's patients whose records cannot be used.")
]
