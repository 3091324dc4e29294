"""The `import` command, which merges one person's exports into a trace."""

from dataclasses import asdict

from isletguard.commands import options, reading
from isletguard.display.progress import working


def import_(
    files: reading.Files,
    out: options.OutCsv,
    dates: reading.Dates = None,
    unit: reading.Unit = None,
    zone: reading.Zone = None,
    columns: reading.Columns = None,
    person_name: reading.PersonName = None,
    as_json: options.Json = False,
) -> None:
    """Convert one person's sensor, pump or app exports to a trace.

    A trace is a CSV file with a row for every five minutes. Give the exports as
    you downloaded them. For any other table, name its columns with --column.
    """
    from isletguard.commands.output import reserve_output, write_output
    from isletguard.display.terminal import print_json
    from isletguard.records import ReadOptions, read_person

    reserve_output(out, as_json)
    with working("read"):
        person = read_person(files, ReadOptions.parse(dates, unit, zone, columns, person_name))
    write_output(out, (lines.encode() for lines in person.trace_lines()))
    if as_json:
        print_json(asdict(person.account))
    else:
        print(person.account)
