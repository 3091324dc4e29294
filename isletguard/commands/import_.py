"""The `import` command, which merges one person's exports into a trace."""

from dataclasses import asdict

from isletguard.commands import options, reading
from isletguard.core.errors import InputError
from isletguard.display.progress import working


def import_(
    files: reading.Files,
    out: options.OutCsv,
    dates: reading.Dates = None,
    unit: reading.Unit = None,
    zone: reading.Zone = None,
    columns: reading.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Merge one person's exports into a trace.

    Reads Nightscout and Tidepool JSON, Dexcom Clarity, LibreView, simglucose, AZT1D and traces, and any
    other table whose columns are named.
    """
    from isletguard.commands.output import check_new_file
    from isletguard.display.terminal import print_json
    from isletguard.records import ReadOptions, read_person

    check_new_file(out)
    with working("read"):
        person = read_person(files, ReadOptions.parse(dates, unit, zone, columns))
    try:
        with out.open("x", encoding="utf-8") as file:
            file.writelines(person.trace_lines())
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from error
    if as_json:
        print_json(asdict(person.account))
    else:
        print(person.account)
