"""Defines the command `isletguard evaluate`."""

from typing import Annotated

from typer import Option

from isletguard.commands import options, reading
from isletguard.core.errors import InputError

_GUARDS = "Harm averted"
_BASELINES = "Other detectors to compare with"
_FILES = "Your own data instead of simulated patients"


def evaluate(
    run: options.Run,
    files: options.MoreFiles = None,
    seed: options.Seed = None,
    patients: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=30,
            help="The most patients to simulate.",
            show_default="all; 10 with oref0",
            rich_help_panel=options.SIMULATION,
        ),
    ] = None,
    days: Annotated[
        int | None,
        Option(
            metavar="D",
            min=1,
            max=365,
            help="Attack-free days for each patient.",
            show_default="28; 14 with oref0",
            rich_help_panel=options.SIMULATION,
        ),
    ] = None,
    episodes: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=100,
            help="Attacks of each kind for each patient.",
            show_default="12; 3 with oref0; 40 for records",
            rich_help_panel=options.SIMULATION,
        ),
    ] = None,
    attack: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Use this attack instead of the standard ones, such as bias_up or module:callable. "
            "Repeat it for several, and write A+B for two at once.",
            rich_help_panel=options.SIMULATION,
        ),
    ] = None,
    controller: options.ControllerName = None,
    guard: Annotated[
        list[str] | None,
        Option(
            metavar="A+B",
            help="Also test this set of countermeasures, such as fallback or default+delivery-count. "
            "Repeatable.",
            rich_help_panel=_GUARDS,
        ),
    ] = None,
    no_guard: Annotated[
        bool,
        Option(
            "--no-guard",
            help="Do not simulate a response to alerts, or measure the harm averted.",
            rich_help_panel=_GUARDS,
        ),
    ] = False,
    retrain: Annotated[
        bool,
        Option(
            help="Include the baselines that need training, which takes minutes.", rich_help_panel=_BASELINES
        ),
    ] = True,
    leave_out: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="Retrain without this attack, to test the detector on one that it has never seen.",
            show_default="held",
            rich_help_panel=_BASELINES,
        ),
    ] = None,
    detector: Annotated[
        str | None,
        Option(metavar="MODULE:CALLABLE", help="Also test your own detector.", rich_help_panel=_BASELINES),
    ] = None,
    traces: Annotated[
        bool,
        Option(
            "--traces", help="Test on labelled traces. Follow it with their files.", rich_help_panel=_FILES
        ),
    ] = False,
    records: Annotated[
        bool,
        Option(
            "--records",
            help="Inject attacks into real people's records. Follow it with a file or folder for each "
            "person.",
            rich_help_panel=_FILES,
        ),
    ] = False,
    dates: reading.Dates = None,
    unit: reading.Unit = None,
    zone: reading.Zone = None,
    columns: reading.Columns = None,
    person_name: reading.PersonName = None,
    estimator: options.RunsOwnPart = None,
    classifier: options.RunsOwnPart = None,
    out: options.OutPage = None,
    as_json: options.Json = False,
) -> None:
    """Test a run's detector against attacks on new patients.

    It reports the attacks caught and the false alerts, beside simpler baselines.
    In simulation it also reports the harm averted when a person responds to the
    alerts.
    """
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
