"""The `isletguard node` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from isletguard.commands import options, reading
from isletguard.commands.output import check_new_file
from isletguard.display.terminal import print_json, say

app = Typer(name="node", help="As a site, take part in a federation with your own patients.")
NodeFolderArgument = Annotated[
    Path,
    Argument(metavar="HOME", help="The node's folder. The provider will see its name.", show_default=False),
]


@app.command()
def init(
    folder: NodeFolderArgument,
    records: Annotated[
        list[Path],
        Argument(
            metavar="RECORD...",
            help="A file or folder for each patient, or a table of several patients.",
            show_default=False,
        ),
    ],
    site: Annotated[
        bool,
        Option(
            "--site",
            help="Treat each folder as a whole site, with a file or subfolder for each patient.",
            rich_help_panel=options.REAL_DATA,
        ),
    ] = False,
    skip_unusable: reading.SkipUnusable = False,
    dates: reading.Dates = None,
    unit: reading.Unit = None,
    zone: reading.Zone = None,
    columns: reading.Columns = None,
    person_name: reading.PersonName = None,
    as_json: options.Json = False,
) -> None:
    """Create a node's folder from its patients' records.

    The folder gets a new wallet and key. Nothing is sent over the network.
    """
    from isletguard.display.table import counted
    from isletguard.distributed.node_setup import check_node_folder, create_node
    from isletguard.records import ReadOptions, each_person
    from isletguard.records.sites import patients_of
    from isletguard.run.sites import SiteReader

    check_new_file(folder)
    check_node_folder(folder)
    read_options = ReadOptions.parse(dates, unit, zone, columns, person_name)
    find = patients_of if site else each_person
    people = [person for record in records for person in find(record, read_options)]
    read = SiteReader(read_options, say, skip_unusable).read(people)
    node = create_node(folder, read.patients)
    if as_json:
        counts = {"patients": len(read.patients), "left_out": read.left_out}
        files = {"public_key": str(node.public_key), "member": str(node.member_card)}
        print_json({"name": folder.name, **files, **counts})
    else:
        print(f"{folder} holds {counted(len(read.patients), 'patient')}.")
        print(f"Hand {node.public_key} to the provider, and copy its run's public/ to {node.public}.")
        print(f"Hand {node.member_card} to the helper's operator.")


@app.command()
def start(
    folder: NodeFolderArgument,
    link: Annotated[
        str, Option(metavar="HOST:PORT", help="The address of the provider's SuperLink.", show_default=False)
    ],
    rpc: Annotated[str, Option(metavar="URL", help="An Ethereum node that you trust.", show_default=False)],
    helper: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Trust only this helper. Get its helper.json from its operator, never from the provider.",
        ),
    ] = None,
    private: Annotated[
        bool,
        Option(
            " /--no-private",
            help="Train without a helper, and let the provider see each update.",
            show_default=False,
        ),
    ] = True,
    retries: Annotated[
        int, Option(metavar="N", min=0, help="How often to try again if the provider rejects this node.")
    ] = 3,
    as_json: options.Json = False,
) -> None:
    """Connect to the provider, and train until stopped.

    The node runs only the installed IsletGuard, never code that the provider
    sends.
    """
    from isletguard.distributed.folders import NodeFolder
    from isletguard.distributed.supernode import take_part

    answered = 0
    try:
        for line in take_part(NodeFolder(folder), link, rpc, retries, say, helper, private=private):
            answered += 1
            say(line)
    except KeyboardInterrupt:
        if as_json:
            print_json({"answered": answered})
        raise
