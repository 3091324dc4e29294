"""Checks the settings of a reproduction, runs it, and keeps its results in a folder of their own."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from isletguard.analyses.reproduce.config import VARIATIONS, ReproductionConfig, SpanSizes
from isletguard.analyses.reproduce.game import Game, solve
from isletguard.analyses.reproduce.results import Reproduction
from isletguard.clients.population import TEST_BLOCKS, TRAINING_BLOCKS, VALIDATION_BLOCKS
from isletguard.core.errors import InputError
from isletguard.core.files import write_atomic
from isletguard.display.progress import StageTimer
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.run.config import read_settings, refusal

TABLE_V = SpanSizes(training=TRAINING_BLOCKS, validation=VALIDATION_BLOCKS, test=TEST_BLOCKS)


def read_config(
    config: Path | None, seed: int | None, seeds: int, rounds: int | None, vary: bool
) -> ReproductionConfig:
    """Build the experiments' settings from a TOML file and the arguments that override it.

    Whatever detector the file names, the paper's is meant, and with it the paper's conditions. `vary` adds
    the other sensors and jitter.
    """
    settings = read_settings(config, detector=PaperSpec(), seed=seed, rounds=rounds)
    if settings.clients != len(TRAINING_BLOCKS):
        raise InputError(
            f"{config}: clients cannot be {settings.clients}: the paper has {len(TRAINING_BLOCKS)} devices"
        )
    return ReproductionConfig(
        blocks=TABLE_V,
        seeds=tuple(range(settings.seed, settings.seed + seeds)),
        rounds=settings.rounds,
        data_scale=settings.history_scale,
        conditions=settings.conditions,
        variations=VARIATIONS if vary else (),
    )


def read_game(**options: float | None) -> Game:
    """Check the game's parameters. One that is None keeps its default."""
    try:
        return Game.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        argument = "".join(f"`{name}=`" for name in error.errors()[0]["loc"])
        raise refusal(error, argument) from error


def reproduce(config: ReproductionConfig | None, game: Game, stage: StageTimer) -> Reproduction:
    """Repeat the paper's experiments and solve its game. Without a `config`, only the game is solved."""
    experiments = None
    if config:
        with stage("load"):
            from isletguard.analyses.reproduce.experiments import run_experiments
        experiments = run_experiments(config, stage)
    return Reproduction(experiments=experiments, game=solve(game), seconds=stage.seconds)


@dataclass(frozen=True)
class ReproductionFolder:
    """Names and writes the files of one reproduction. No file is overwritten."""

    root: Path

    @classmethod
    def create(cls, out: Path | None) -> Self:
        """Make the folder, by default a new one under runs/, and refuse one that is in use."""
        folder = cls(out or Path("runs", datetime.now().strftime("paper-%Y%m%d-%H%M%S-%f")[:-3]))
        try:
            folder.root.mkdir(parents=True)
        except FileExistsError as error:
            if not folder.root.is_dir() or any(folder.root.iterdir()):
                raise InputError(f"{folder.root} is already in use; name a new folder as `out=`") from error
        except OSError as error:
            raise InputError(f"cannot write to {folder.root}: {error.strerror}") from error
        return folder

    @property
    def results(self) -> Path:
        return self.root / "reproduction.json"

    @property
    def page(self) -> Path:
        return self.root / "reproduction.html"

    def write_results(self, reproduction: Reproduction) -> None:
        write_atomic(
            self.results, reproduction.model_dump_json(indent=1).encode(), public=True, replace=False
        )

    def write_page(self, html: str) -> None:
        write_atomic(self.page, html.encode(), public=True, replace=False)
