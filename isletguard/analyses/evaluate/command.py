"""Defines the command `isletguard evaluate`."""

from typing import Annotated

from typer import Option

from isletguard.commands import options, reading
from isletguard.core.errors import InputError


def evaluate(
    run: options.Run,
    files: options.MoreFiles = None,
    seed: options.Seed = None,
    traces: Annotated[bool, Option("--traces", help="Judge the labelled traces FILE... instead.")] = False,
    records: Annotated[
        bool, Option("--records", help="Inject attacks into real people's records FILE... instead.")
    ] = False,
    detector: Annotated[
        str | None, Option(metavar="MODULE:CALLABLE", help="Judge your own detector too.")
    ] = None,
    controller: options.ControllerName = None,
    attack: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Play this kind or module:callable instead of the standard ones. Repeat it for several, "
            "and write A+B for two at once.",
        ),
    ] = None,
    guard: Annotated[
        list[str] | None,
        Option(
            metavar="A+B",
            help="Judge these countermeasures too, such as fallback or default+delivery-count. Repeatable.",
        ),
    ] = None,
    no_guard: Annotated[
        bool, Option("--no-guard", help="Leave out the responding person and the harm averted.")
    ] = False,
    leave_out: Annotated[
        str | None, Option(metavar="KIND", help="The attack to retrain without.", show_default="held")
    ] = None,
    retrain: Annotated[
        bool, Option(help="Include the baselines that need training, which take minutes.")
    ] = True,
    estimator: options.RunsOwnPart = None,
    classifier: options.RunsOwnPart = None,
    patients: Annotated[
        int | None,
        Option(metavar="N", min=1, max=30, help="At most this many.", show_default="all; 10 with oref0"),
    ] = None,
    days: Annotated[
        int | None,
        Option(
            metavar="D",
            min=1,
            max=365,
            help="Attack-free days for each patient.",
            show_default="28; 14 with oref0",
        ),
    ] = None,
    episodes: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=100,
            help="Of each kind, for each patient.",
            show_default="12; 3 with oref0; 40 for records",
        ),
    ] = None,
    dates: reading.Dates = None,
    unit: reading.Unit = None,
    zone: reading.Zone = None,
    columns: reading.Columns = None,
    person_name: reading.PersonName = None,
    out: options.OutPage = None,
    as_json: options.Json = False,
) -> None:
    """Attack patients outside the run in the closed loop, and judge the detector beside its baselines."""
    from isletguard.analyses.evaluate.standard_cases import check_sizes
    from isletguard.commands.results import Output

    if traces and records:
        raise InputError("give --traces or --records, not both")
    if guard and no_guard:
        raise InputError("give --guard or --no-guard, not both")
    paths = options.files_after("--records" if records else "--traces", traces or records, files)
    check_sizes("traces" if traces else "records" if records else "simulation", days, episodes)
    output = Output.of(run, out, as_json)

    from isletguard import api
    from isletguard.analyses.evaluate.view import analysis_of

    evaluation = api.evaluate(
        run,
        seed=seed or 0,
        traces=paths if traces else (),
        records=paths if records else (),
        detector=detector,
        controller=controller,
        attack=attack,
        guard=guard or not no_guard,
        leave_out=leave_out,
        retrain=retrain,
        estimator=estimator,
        classifier=classifier,
        patients=patients,
        days=days,
        episodes=episodes,
        dates=dates,
        unit=unit,
        zone=zone,
        columns=columns,
        person=person_name,
        keep=False,
        verbose=True,
    ).result
    output.deliver(analysis_of(evaluation), evaluation)
