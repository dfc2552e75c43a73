"""The commands that read stored results: `report` and `verify`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from grovebench.cli.options import SOMETHING_FAILED, Plugins, Tasks, tell
from grovebench.contracts.errors import InputError, one_line
from grovebench.registry import Registry
from grovebench.reporting.blocks import counted, printable

_MOST_DIFFERENCES_SHOWN = 20


def report(
    folders: Annotated[
        list[Path], Argument(metavar="DIR...", help="Run folders or published ones.")
    ],
    models: Annotated[
        list[str] | None,
        Option("-m", "--model", metavar="MODEL", help="Only this model. Repeatable."),
    ] = None,
    tasks: Tasks = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="What to rank by. Default: the run's own.")
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="MODEL", help="Say of each other model whether it really beats this one."),
    ] = None,
    output_format: Annotated[
        str, Option("--format", metavar="NAME", help="table, md, csv, json, latex or a plugin's.")
    ] = "table",
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also write report.html, its figures and its results here."),
    ] = None,
    notes: Annotated[
        list[str] | None,
        Option("--note", metavar="TEXT", help="A paragraph to go under the title. Repeatable."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Print the leaderboard of stored results, running nothing."""
    from grovebench.reporting.files import write_derived_files
    from grovebench.run_results import Run, open_folders
    from grovebench.store.folder import REPORT, check_usable_for_report

    if out is not None:
        check_usable_for_report(out)
        if (models or tasks) and out.resolve() in map(Path.resolve, folders):
            raise InputError(f"{out} holds results that this would replace; choose another --out")
    registry = Registry(plugins or ())
    reporter = registry.reporters[output_format]
    record, leaderboard = open_folders(
        folders, registry, metric, models or (), tasks or (), against
    )
    record.metadata.notes += [note for note in notes or () if note not in record.metadata.notes]
    if out is not None:
        write_derived_files(out, record, leaderboard, to_share=True)
        tell(f"The full report is {out / REPORT}")
    try:
        text = reporter.render(Run(record, leaderboard)).removesuffix("\n")
    except Exception as error:
        raise InputError(f"the reporter {reporter.name!r} failed: {one_line(error)}") from error
    print(text)


def verify(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run folder.")], plugins: Plugins = None
) -> None:
    """Recompute every score from the stored predictions."""
    from grovebench.store.verify import verify_folder

    found = verify_folder(folder, Registry(plugins or ()))
    for name in found.unchecked_metrics:
        tell(f"warning: the metric {name!r} is not checked; give its --plugin")
    for difference in found.differences[:_MOST_DIFFERENCES_SHOWN]:
        print(printable(difference))
    checked = f"{counted(found.n_scores, 'score')} of {counted(found.n_jobs, 'job')}"
    print(f"Recomputed {checked}: {counted(len(found.differences), 'difference')}.")
    if found.differences:
        raise typer.Exit(SOMETHING_FAILED)
