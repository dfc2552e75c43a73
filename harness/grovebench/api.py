"""The public functions. They import the harness when called, to keep `import grovebench` quick."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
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
    tune: int | None = None,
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
    shard: str | None = None,
    executor: str | None = None,
    address: str | None = None,
    retry_failed: bool = False,
    force: bool = False,
    progress: bool = True,
    target: str | int | None = None,
    problem: str | None = None,
    drop: Sequence[str | int] | str | None = None,
    group: str | int | None = None,
    shape: Sequence[int] | str | None = None,
    categorical: Sequence[str | int] | str | None = None,
    missing: Sequence[str] | str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    quote: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Run:
    """Run the jobs that the folder lacks, as `grovebench run` does, and return the whole run.

    A failed job is a row of the results, not an exception. A `Model` given here runs again on
    every call unless it has a `version`. `target` and the arguments after it describe a data file.

    Raises:
        InputError: Before any job starts, if an argument cannot be used. Later, if the
            folder or the cluster is lost.
    """
    from grovebench.run_view import Run
    from grovebench.runner.execute import execute
    from grovebench.runner.options import Options
    from grovebench.runner.preparation import prepare

    options = Options(
        suite=fspath(suite),
        data_file={
            "target": target,
            "problem": problem,
            "drop": drop,
            "group": group,
            "shape": shape,
            "categorical": categorical,
            "missing": missing,
            "header_row": header_row,
            "separator": separator,
            "quote": quote,
            "decimal": decimal,
            "date_order": date_order,
            "encoding": encoding,
            "sheet": sheet,
        },
        models=_several(models),
        tasks=_several(tasks),
        folds=folds,
        tune=tune,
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
        shard=shard,
        executor=executor,
        address=address,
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


def checks(
    model: str | Model,
    *,
    plugins: Iterable[str | PathLike[str]] | str | PathLike[str] | None = None,
    time_limit: float = 120,
) -> list[Callable[[], None]]:
    """The checks of `grovebench check`, for pytest. `str` gives each one's name.

    Calling one raises `AssertionError` if the model fails it, and `unittest.SkipTest` if it does
    not apply.
    """
    from grovebench.checking.checks import checks_of

    return list(checks_of(model, _several(plugins), time_limit))


def _several(given: object) -> tuple[Any, ...]:
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
