"""The command `verify`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from grovebench.cli.options import SOMETHING_FAILED, tell
from grovebench.config import RunConfig
from grovebench.contracts.errors import InputError
from grovebench.ranking.listing import first_few
from grovebench.registry import Registry
from grovebench.reporting.blocks import counted, printable

_MOST_DIFFERENCES_SHOWN = 20
_MOST_TASKS_NAMED = 10


def verify(
    config: RunConfig,
    registry: Registry,
    results_dir: Annotated[Path, Argument(metavar="DIR", help="A run folder or a published one.")],
    rerun: Annotated[
        int | None, Option(metavar="N", min=1, help="Also run N random jobs again.")
    ] = None,
) -> None:
    """Check a folder's scores against its predictions, or its splits against the boards'."""
    from grovebench.store.folder import has_database

    if config.models and rerun is None:
        raise InputError("-m chooses the models that run again, and so needs --rerun")
    check = _check_predictions if has_database(results_dir) else _check_splits
    has_differences = check(results_dir, registry)
    if rerun is not None:
        has_differences |= _check_by_rerun(results_dir, rerun, config, registry)
    if has_differences:
        raise typer.Exit(SOMETHING_FAILED)


def _check_predictions(folder: Path, registry: Registry) -> bool:
    from grovebench.store.verify import verify_folder

    found = verify_folder(folder, registry)
    for name in found.unchecked_metrics:
        tell(f"warning: the metric {name!r} is not checked; give its --plugin")
    checked = f"{counted(found.n_scores, 'score')} of {counted(found.n_jobs, 'job')}"
    return _show(f"Recomputed {checked}", found.differences)


def _check_splits(folder: Path, registry: Registry) -> bool:
    from grovebench.store.folder import read_record
    from grovebench.verifying.board_splits import check_against_boards

    found = check_against_boards(read_record(folder, registry), registry)
    if found.other_tasks:
        tasks = first_few(found.other_tasks, _MOST_TASKS_NAMED)
        tell(f"warning: no published board has these tasks, so their splits are unchecked: {tasks}")
    tell("This folder has no predictions, so only --rerun N can check its scores.")
    checked = f"Compared the data and splits of {counted(found.n_jobs, 'job')} with the boards'"
    return _show(checked, found.differences)


def _check_by_rerun(folder: Path, n_jobs: int, config: RunConfig, registry: Registry) -> bool:
    from grovebench.run_results import open_folders
    from grovebench.verifying.rerun import rerun_sample

    found = rerun_sample(*open_folders([folder], registry), n_jobs, config, registry)
    for label, why in found.not_drawn.items():
        tell(f"warning: no job of {label} was drawn, since it {why}")
    has_differences = _show(f"Ran {counted(found.n_jobs, 'job')} again", found.differences)
    if has_differences:
        tell(
            "On another processor, the scores of a neural model or of a timed search can differ "
            "a little, even if they are honest. Judge such a difference by its size."
        )
    return has_differences


def _show(what_was_done: str, differences: list[str]) -> bool:
    for difference in differences[:_MOST_DIFFERENCES_SHOWN]:
        print(printable(difference))
    print(f"{what_was_done}: {counted(len(differences), 'difference')}.", flush=True)
    return bool(differences)
