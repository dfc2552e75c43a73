"""`grovebench explain`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from grovebench.cli import shared
from grovebench.cli.data_file import takes_data_file


@takes_data_file
def explain(
    task: Annotated[
        str, typer.Argument(help="A reference such as sklearn/iris, a data file, or a suite.")
    ],
    model: Annotated[
        str, Option("-m", "--model", metavar="MODEL", help="A name or an import path.")
    ],
    name: Annotated[
        str | None, Option("--task", metavar="NAME", help="Which of a suite's tasks.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="What importance is measured in.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Default: explanations/TASK-MODEL.")
    ] = None,
    threads: Annotated[int, Option(metavar="N", help="Threads for the model.")] = 1,
    seed: Annotated[int, Option(metavar="N", help="Seeds the model and the shuffles.")] = 0,
    plugins: shared.Plugins = None,
    openml_server: shared.OpenmlServer = None,
    *,
    data_file: Mapping[str, Any],
) -> None:
    """Fit one split, and show which columns the model relies on, and its tree if it is one."""
    from grovebench.explaining import explanation, page
    from grovebench.reporting.terminal import print_blocks
    from grovebench.runner.debugging import jobs_to_try
    from grovebench.runner.options import Options
    from grovebench.runner.preparation import prepare

    options = Options(
        suite=task,
        data_file=data_file,
        models=[model],
        tasks=[] if name is None else [name],
        folds=1,
        metric=metric,
        threads=threads,
        seed=seed,
        plugins=plugins or (),
        openml_server=openml_server,
    )
    run = prepare(options, stores=False, one_task=True)
    [job] = jobs_to_try(run, split=0)
    words = f"{job.task.name}-{job.recipe.label}"
    folder = out or Path("explanations", re.sub(r"[^\w.-]+", "-", words)[:100])
    page.check_usable(folder)
    if (found := explanation.explain(run, job)) is None:
        raise typer.Exit(shared.SOMETHING_FAILED)
    page.write_explanation(folder, found)
    print_blocks(page.summary_blocks(found))
    shared.tell(f"The figures are in {folder / page.PAGE}, and beside it as SVG, PDF and PNG.")
