"""isletguard node"""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from isletguard.commands import options, reading
from isletguard.commands.output import check_new_file
from isletguard.core.errors import InputError
from isletguard.display.terminal import print_json, say

app = Typer(name="node", help="Take part in a federation from a site of your own.")
HomeFolder = Annotated[
    Path, Argument(metavar="HOME", help="The node's folder. The provider sees its name.", show_default=False)
]


@app.command()
def init(
    home: HomeFolder,
    record: Annotated[
        Path, Argument(metavar="RECORD", help="One person's file, or a folder of them.", show_default=False)
    ],
    dates: reading.Dates = None,
    unit: reading.Unit = None,
    zone: reading.Zone = None,
    columns: reading.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Make a node's folder from one person's records, with a new wallet and key. Nothing is sent."""
    from pydantic import TypeAdapter, ValidationError

    from isletguard.clients.population import from_record
    from isletguard.clients.storage import DeviceFolder
    from isletguard.commands.people import read_people
    from isletguard.distributed.credentials import make_node_key
    from isletguard.distributed.folders import NodeFolder
    from isletguard.fl.messages import DeviceName

    check_new_file(home)
    try:
        TypeAdapter(DeviceName).validate_python(home.name)
    except ValidationError:
        raise InputError(
            f"{home.name!r} cannot name a device: use up to 64 of A-Z, a-z, 0-9, - and _"
        ) from None
    (signals,) = read_people([record], dates, unit, zone, columns).values()
    patient_data, node = from_record(signals, str(record)), NodeFolder(home)
    node.make_private(home)
    make_node_key(node)
    DeviceFolder(home).wallet()
    DeviceFolder(home).initialize(patient_data)
    if as_json:
        print_json({"name": home.name, "public_key": str(node.public_key)})
    else:
        print(f"Hand {node.public_key} to the provider, and copy its run's public/ to {node.public}.")


@app.command()
def start(
    home: HomeFolder,
    link: Annotated[str, Option(metavar="HOST:PORT", help="The provider's SuperLink.", show_default=False)],
    rpc: Annotated[str, Option(metavar="URL", help="An Ethereum node that you trust.", show_default=False)],
    retries: Annotated[
        int, Option(metavar="N", min=0, help="How often to try again after being turned away.")
    ] = 3,
    as_json: options.Json = False,
) -> None:
    """Answer the provider until stopped, with the installed code and never with code that it sends."""
    from isletguard.distributed.folders import NodeFolder
    from isletguard.distributed.supernode import take_part

    address = re.fullmatch(r"(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\]):([0-9]{1,5})", link)
    if not (address and 0 < int(address[1]) < 2**16):
        raise InputError("--link must look like link.example.org:8443")
    answered = 0
    try:
        for news in take_part(NodeFolder(home), link, rpc, retries):
            answered += 1
            say(news)
    except KeyboardInterrupt:
        if as_json:
            print_json({"answered": answered})
        raise
