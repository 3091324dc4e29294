"""The `isletguard helper` commands."""

import signal
from pathlib import Path
from threading import Event
from typing import Annotated

from typer import Argument, Option, Typer

from isletguard.commands import options
from isletguard.commands.output import check_new_file
from isletguard.display.terminal import print_json, say

app = Typer(name="helper", help="Operate the second aggregator of private training.")
HelperFolderArgument = Annotated[
    Path, Argument(metavar="HOME", help="The helper's folder. It serves one run.", show_default=False)
]


@app.command()
def init(
    folder: HelperFolderArgument,
    members: Annotated[
        list[Path],
        Argument(
            metavar="MEMBER...",
            help="Each site's member.json. Get it from the site itself, never from the provider.",
            show_default=False,
        ),
    ],
    address: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT",
            help="The address at which the provider will reach the helper.",
            show_default="127.0.0.1:8700",
        ),
    ] = None,
    weights: options.SiteWeights = None,
    quorum: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="The fewest members whose updates may be added up.",
            show_default="a majority, and at least 3",
        ),
    ] = None,
    epsilon: Annotated[
        float | None,
        Option(metavar="X", help="Serve only a differentially private run with at most this epsilon."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Create a helper's folder, with new keys and the run's members.

    Nothing is sent over the network.
    """
    from isletguard.distributed.folders import HelperFolder
    from isletguard.distributed.helper_setup import DEFAULT_ADDRESS, MemberCard, create_helper, read_handed
    from isletguard.server.roster import parse_weights

    check_new_file(folder)
    helper, cards = HelperFolder(folder), [read_handed(MemberCard, path) for path in members]
    given = () if weights is None else parse_weights(weights)
    keys = create_helper(helper, address or DEFAULT_ADDRESS, cards, given, quorum, epsilon)
    if as_json:
        files = {"for_sites": str(helper.public_keys), "for_provider": str(helper.access)}
        print_json({"helper": keys.address, "members": [card.name for card in cards], **files})
    else:
        print(f"Helper {keys.address}, for {', '.join(card.name for card in cards)}.")
        print(f"Hand {helper.public_keys} to each site yourself, and {helper.access} to the provider alone.")


@app.command()
def start(
    folder: HelperFolderArgument,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            max=65_535,
            help="The port to listen on.",
            show_default="the port in init's --address",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Serve the provider's requests over TLS until stopped.

    After a restart, the helper continues where it was.
    """
    from isletguard.distributed.folders import HelperFolder
    from isletguard.distributed.helper_service import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with serving(HelperFolder(folder), host, port, say) as url:
        if as_json:
            print_json({"url": url})
        say(f"Listening at {url}")
        Event().wait()
