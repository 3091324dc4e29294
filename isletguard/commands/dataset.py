"""The `dataset` command, which writes labelled traces of many simulated people."""

from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options
from isletguard.commands.simulate import ControllerName
from isletguard.core.errors import InputError


def dataset(
    out: Annotated[Path, Option(metavar="FOLDER", help="A new or empty folder.")],
    patients: Annotated[int, Option(metavar="N", help="Past 30 they include variations.")] = 30,
    days: Annotated[int, Option(metavar="D", help="For each patient, 3 to 365.")] = 30,
    attack: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A kind or module:callable. Repeat it for several, and write A+B for two at once.",
            show_default="the standard kinds",
        ),
    ] = None,
    controller: ControllerName = None,
    seed: options.Seed = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Write a labelled data set of many simulated patients and attacks, split by patient."""
    from isletguard.commands.output import check_new_file, is_standard_output
    from isletguard.display.progress import StageTimer
    from isletguard.run.config import read_settings
    from isletguard.simulator.dataset import export_dataset

    if is_standard_output(out):
        check_new_file(out)
    settings = read_settings(config, seed=seed)
    if settings.scenarios:
        raise InputError(
            "a data set draws its own episodes; drop `scenarios`, and name the kinds with `attack=`"
        )
    manifest = export_dataset(
        out,
        patients=patients,
        days=days,
        attacks=attack or (),
        controller=controller,
        seed=settings.seed,
        conditions=settings.conditions,
        stage=StageTimer(),
    )
    if as_json:
        print(manifest.model_dump_json(indent=1))
    else:
        splits = ", ".join(f"{len(files):,} {split}" for split, files in manifest.files.items())
        print(f"Wrote {patients:,} traces ({splits}) with {manifest.episodes:,} episodes to {out}.")
