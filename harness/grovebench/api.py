"""`run` and `load`. They import the harness when called, so that `import grovebench` is quick."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grovebench.contracts.model import Model

if TYPE_CHECKING:
    from grovebench.run_view import Run


def run(
    suite: str | PathLike[str] = "quick",
    models: Iterable[str | Model] | str | Model | None = None,
    *,
    tasks: Iterable[str] | str | None = None,
    folds: int | None = None,
    metric: str | None = None,
    out: str | PathLike[str] | None = None,
    device: str = "cpu",
    workers: int | None = None,
    threads: int = 1,
    seed: int = 0,
    time_limit: float | None = None,
    memory_limit: str | None = None,
    plugins: Iterable[str | PathLike[str]] | str | PathLike[str] | None = None,
    openml_server: str | None = None,
    retry_failed: bool = False,
    force: bool = False,
    progress: bool = True,
) -> Run:
    """Run the jobs that the folder lacks, as `grovebench run` does, and return the whole run.

    A failed job is a row of the results, not an exception. A `Model` given here runs again on
    every call unless it has a `version`.

    Raises:
        InputError: Before any job starts, if an argument cannot be used.
    """
    from grovebench.run_view import Run
    from grovebench.runner.execute import execute
    from grovebench.runner.options import Options
    from grovebench.runner.preparation import prepare

    options = Options(
        suite=fspath(suite),
        models=_several(models),
        tasks=_several(tasks),
        folds=folds,
        metric=metric,
        out=out,
        device=device,
        workers=workers,
        threads=threads,
        seed=seed,
        time_limit=time_limit,
        memory_limit=memory_limit,
        plugins=_several(plugins),
        openml_server=openml_server,
        retry_failed=retry_failed,
        force=force,
        progress=progress,
    )
    finished = execute(prepare(options))
    return Run(finished.record, finished.leaderboard)


def load(
    folder: str | PathLike[str],
    *more_folders: str | PathLike[str],
    metric: str | None = None,
    against: str | None = None,
    models: Iterable[str] | str | None = None,
    tasks: Iterable[str] | str | None = None,
    plugins: Iterable[str | PathLike[str]] | str | PathLike[str] | None = None,
) -> Run:
    """Open run folders or published ones, as `grovebench report` does. Nothing is run."""
    from grovebench.registry import Registry
    from grovebench.run_view import Run, open_folders

    folders = [Path(path) for path in (folder, *more_folders)]
    registry = Registry(_several(plugins))
    return Run(*open_folders(folders, registry, metric, _several(models), _several(tasks), against))


def _several(given: object) -> tuple[Any, ...]:
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
