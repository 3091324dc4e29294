"""Defines `isletguard run`, which trains and pays a federation in one process."""

from typing import Annotated

from typer import Option

from isletguard.commands import options, reading

# Spelt out, because `clients.byzantine` is too slow to import for --help. A test keeps the two alike.
_POISONS_HELP = (
    "flip-labels, times-minus-1, times-minus-2, times-10, inflate-at-enrolment, inflate-later, untrained, "
    "noise, echo-global, echo-global-noise."
)


def run(
    files: options.MoreFiles = None,
    clients: options.Clients = None,
    rounds: options.Rounds = None,
    seed: options.Seed = None,
    out: options.OutRun = None,
    config: options.Config = None,
    records: Annotated[
        bool,
        Option(
            "--records",
            help="Train on real people: FILE... has a file or folder for each, or a table of several.",
        ),
    ] = False,
    dates: reading.Dates = None,
    unit: reading.Unit = None,
    zone: reading.Zone = None,
    columns: reading.Columns = None,
    person_name: reading.PersonName = None,
    rpc: options.Rpc = None,
    deployment: options.DeploymentFolder = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    confirmations: options.Confirmations = None,
    ipfs: options.Ipfs = None,
    members_consent: options.MembersConsent = False,
    strategy: options.Strategy = None,
    reward: options.Reward = None,
    poisoned: Annotated[int | None, Option(metavar="N", help="Make this many devices hostile.")] = None,
    poison: Annotated[
        str | None,
        Option(metavar="KIND", help=_POISONS_HELP, show_default="times-minus-2"),
    ] = None,
    claim: Annotated[bool, Option(help="Claim the rewards, or leave them for `wallet claim`.")] = True,
    resume: Annotated[bool, Option("--resume", help="Finish the stopped run in --out.")] = False,
    as_json: options.Json = False,
) -> None:
    """Train the detector in a federation, record each round on a chain, and pay the devices."""
    from isletguard.commands.publish import open_ipfs, pin
    from isletguard.commands.results import show_run
    from isletguard.display.progress import StageTimer
    from isletguard.display.terminal import say
    from isletguard.onchain.access import ChainAccess
    from isletguard.pipeline.launching import RunRequest, load_stopped_run, lock_run, plan_new_run
    from isletguard.run.folder import RunFolder

    paths = options.files_after("--records", records, files)
    if paths:
        from isletguard.commands.people import find_people, read_people
        from isletguard.records import ReadOptions

        read_options = ReadOptions.parse(dates, unit, zone, columns, person_name)
        paths = find_people(paths, read_options)
    given: dict[str, int | str | None] = {"clients": clients, "rounds": rounds, "seed": seed}
    given |= {"strategy": strategy, "poisoned": poisoned, "poison": poison}
    given |= {"reward": reward, "members_consent": members_consent or None}
    access = ChainAccess(rpc, deployment, keystore, budget, confirmations)
    request = RunRequest(out, config, given, len(paths), claim, access)
    plan, node = load_stopped_run(request) if resume else plan_new_run(request)
    kubo = open_ipfs(ipfs)
    patients = []
    if paths:
        from isletguard.clients.population import from_record

        people = read_people(paths, read_options)
        patients = [from_record(signals, name) for name, signals in people.items()]
    folder, stage = RunFolder(out) if resume and out else plan.begin(out), StageTimer()
    with lock_run(folder, access):
        with stage("load"):
            from isletguard.pipeline import local as job
        summary = job.run(plan, folder, stage, node, patients)
    if kubo:
        pin(folder, kubo)
    show_run(summary, folder, as_json)
    if not plan.claim:
        say(f"To claim the notes: isletguard wallet claim {folder.root}{' --rpc URL' if node else ''}")
