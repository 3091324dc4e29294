"""isletguard import"""

from dataclasses import asdict

from isletguard.commands import options, reading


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
    from clients.records import ReadOptions, read_person
    from isletguard.commands.output import check_new_file, print_json, write_csv

    check_new_file(out)
    person = read_person(files, ReadOptions.parse(dates, unit, zone, columns))
    write_csv(out, person.trace())
    if as_json:
        print_json(asdict(person.account))
    else:
        print(person.account)
