"""`grovebench run`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from grovebench.cli import shared
from grovebench.cli.data_file import takes_data_file
from grovebench.cli.shared import tell
from grovebench.contracts.errors import InputError
from grovebench.reporting.blocks import counted


@takes_data_file
def run(
    suite: Annotated[str, typer.Argument(help=shared.SUITE_HELP)] = "quick",
    models: Annotated[
        list[str] | None,
        Option(
            "-m",
            "--model",
            metavar="MODEL",
            help="A name or an import path, with any parameters: cart:max_depth=4. Repeatable. "
            "Default: the suite's models.",
        ),
    ] = None,
    tasks: shared.Tasks = None,
    folds: Annotated[
        int | None, Option(metavar="N", help="Only the first N splits of each task.")
    ] = None,
    tune: Annotated[
        int | None,
        Option(metavar="N", help="Also tune each model: its defaults and N - 1 random trials."),
    ] = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="What to rank by; auto is AUC, log-loss or RMSE by problem."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder. Default: runs/SUITE.")
    ] = None,
    device: Annotated[str, Option(metavar="cpu|cuda|cpu,cuda", help="Where models run.")] = "cpu",
    workers: Annotated[
        int | None, Option(metavar="N", help="Jobs at once. Default: as many as the cores hold.")
    ] = None,
    threads: Annotated[int, Option(metavar="N", help="Threads for each job.")] = 1,
    seed: Annotated[int, Option(metavar="N", help="Seeds the models, never the splits.")] = 0,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="For each job. Default: an hour.")
    ] = None,
    memory_limit: Annotated[
        str | None,
        Option(metavar="SIZE", help="For each job, such as 4G. Default: a share of the machine."),
    ] = None,
    plugins: shared.Plugins = None,
    openml_server: shared.OpenmlServer = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Only the Ith of N shares, counted from 1.")
    ] = None,
    executor: Annotated[
        str | None, Option(metavar="NAME", help="Run the jobs on a cluster, such as by dask.")
    ] = None,
    address: Annotated[
        str | None, Option(metavar="URL", help="The cluster's address: tcp://HOST:PORT.")
    ] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Run failed jobs again.")] = False,
    force: Annotated[bool, Option("--force", help="Run finished jobs again too.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would run.")] = False,
    debug: Annotated[
        bool, Option("--debug", help="Run in this process, with no limits, and store nothing.")
    ] = False,
    split: Annotated[
        int | None, Option(metavar="N", help="With --debug: only this split, counted from 0.")
    ] = None,
    *,
    data_file: Mapping[str, Any],
) -> None:
    """Run a suite, or resume it, and print its leaderboard."""
    from grovebench.reporting.document import for_terminal
    from grovebench.reporting.terminal import print_blocks
    from grovebench.runner.debugging import run_in_foreground, show_failures
    from grovebench.runner.dry_run import describe_plan
    from grovebench.runner.execute import execute
    from grovebench.runner.options import Options
    from grovebench.runner.preparation import prepare
    from grovebench.store.folder import FAILURES, REPORT

    options = Options(
        suite=suite,
        data_file=data_file,
        models=models or (),
        tasks=tasks or (),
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
        plugins=plugins or (),
        openml_server=openml_server,
        shard=shard,
        executor=executor,
        address=address,
        retry_failed=retry_failed,
        force=force,
    )
    if split is not None and not debug:
        raise InputError("--split needs --debug; to run fewer splits, give --folds")
    if debug and tune is not None:
        raise InputError("--debug runs one configuration; give it as NAME:KEY=VALUE, not --tune")
    try:
        prepared = prepare(options, download=not dry_run, stores=not debug)
        if dry_run:
            print_blocks(describe_plan(prepared))
            return
        if debug:
            raise typer.Exit(0 if run_in_foreground(prepared, split) else shared.SOMETHING_FAILED)
        finished = execute(prepared)
    except KeyboardInterrupt:
        tell("Interrupted. Finished jobs are kept, and the same command resumes.")
        raise typer.Exit(shared.INTERRUPTED) from None
    print_blocks(for_terminal(finished.record, finished.leaderboard))
    show_failures(prepared, finished)
    tell(f"The full report is {prepared.folder / REPORT}")
    if finished.missing_tasks:
        tell(f"{counted(finished.missing_tasks, 'task')} could not be loaded.")
    if finished.failures:
        tell(
            f"{counted(len(finished.failures), 'job')} failed: see {prepared.folder / FAILURES}. "
            "--retry-failed runs failed jobs again."
        )
    if finished.missing_tasks or finished.failures:
        raise typer.Exit(shared.SOMETHING_FAILED)
