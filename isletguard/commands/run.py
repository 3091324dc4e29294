"""Defines `isletguard run`, which trains and pays a federation in one process."""

from typing import Annotated

from typer import Option

from isletguard.commands import options, reading

# Spelt out, because `clients.byzantine` is too slow to import for --help. A test keeps the two alike.
_POISONS = (
    "flip-labels, times-minus-1, times-minus-2, times-10, inflate-at-enrolment, inflate-later, untrained, "
    "noise, echo-global, echo-global-noise"
)
_HOSTILE = "Hostile devices"


def run(
    files: options.MoreFiles = None,
    clients: options.Clients = None,
    rounds: options.Rounds = None,
    seed: options.Seed = None,
    out: options.OutRun = None,
    config: options.Config = None,
    assignments: options.Set = None,
    strategy: options.Strategy = None,
    reward: options.Reward = None,
    estimator: options.OwnModel = None,
    classifier: options.OwnModel = None,
    poisoned: Annotated[
        int | None, Option(metavar="N", help="Make this many devices hostile.", rich_help_panel=_HOSTILE)
    ] = None,
    poison: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help=f"What the hostile devices do: {_POISONS}, or your own as module:callable.",
            show_default="times-minus-2",
            rich_help_panel=_HOSTILE,
        ),
    ] = None,
    records: Annotated[
        bool,
        Option(
            "--records",
            help="Train on real people. Follow it with a file or folder for each person, or with a table "
            "of several.",
            rich_help_panel=options.REAL_DATA,
        ),
    ] = False,
    sites: Annotated[
        bool,
        Option(
            "--sites",
            help="Train on hospitals with many patients. Follow it with a folder or table for each site.",
            rich_help_panel=options.REAL_DATA,
        ),
    ] = False,
    weights: options.SiteWeights = None,
    skip_unusable: reading.SkipUnusable = False,
    dates: reading.Dates = None,
    unit: reading.Unit = None,
    zone: reading.Zone = None,
    columns: reading.Columns = None,
    person_name: reading.PersonName = None,
    private: options.Private = None,
    epsilon: options.EpsilonOption = None,
    members_consent: options.MembersConsent = False,
    rpc: options.Rpc = None,
    deployment: options.DeploymentFolder = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    confirmations: options.Confirmations = None,
    ipfs: options.Ipfs = None,
    claim: Annotated[
        bool, Option(help="Claim the devices' rewards now, or leave them for `wallet claim`.")
    ] = True,
    resume: Annotated[bool, Option("--resume", help="Finish the stopped run in --out.")] = False,
    as_json: options.Json = False,
) -> None:
    """Train the detector in a federation, and pay the devices.

    By default the devices are simulated, and each round is recorded on a chain
    inside the run's folder, so no network is needed. The results are in that
    folder's report.html.
    """
    from isletguard import api
    from isletguard.commands.results import show_run
    from isletguard.display.terminal import say
    from isletguard.run.config import parse_assignments
    from isletguard.run.folder import RunFolder

    paths = options.files_after("--sites" if sites else "--records", sites or records, files)
    finished = api.run(
        out=out,
        config=config,
        settings=parse_assignments(assignments or ()),
        records=() if sites else paths,
        sites=paths if sites else (),
        weights=weights,
        skip_unusable=skip_unusable,
        dates=dates,
        unit=unit,
        zone=zone,
        columns=columns,
        person=person_name,
        rpc=rpc,
        deployment=deployment,
        keystore=keystore,
        budget=budget,
        confirmations=confirmations,
        ipfs=ipfs,
        claim=claim,
        resume=resume,
        verbose=True,
        clients=clients,
        rounds=rounds,
        seed=seed,
        members_consent=members_consent or None,
        private=private,
        epsilon=epsilon,
        strategy=strategy,
        reward=reward,
        estimator=estimator,
        classifier=classifier,
        poisoned=poisoned,
        poison=poison,
    )
    show_run(finished.summary, RunFolder(finished.folder), as_json)
    if int(finished.summary.rewards.unclaimed_wei):
        say(f"To claim the notes: isletguard wallet claim {finished.folder}{' --rpc URL' if rpc else ''}")
