"""`grovebench report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from grovebench.cli import shared
from grovebench.contracts.errors import InputError


class Format(StrEnum):
    TABLE = "table"
    MD = "md"
    CSV = "csv"
    JSON = "json"
    LATEX = "latex"


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Run folders or published ones.")
    ],
    models: Annotated[
        list[str] | None,
        Option("-m", "--model", metavar="MODEL", help="Only this model. Repeatable."),
    ] = None,
    tasks: shared.Tasks = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="What to rank by. Default: the run's own.")
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="MODEL", help="Say of each other model whether it really beats this one."),
    ] = None,
    output_format: Annotated[Format, Option("--format", help="What to print.")] = Format.TABLE,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also write report.html, its figures and its results here."),
    ] = None,
    notes: Annotated[
        list[str] | None,
        Option("--note", metavar="TEXT", help="A paragraph to go under the title. Repeatable."),
    ] = None,
    plugins: shared.Plugins = None,
) -> None:
    """Print the leaderboard of stored results, running nothing."""
    from grovebench.registry import Registry
    from grovebench.reporting import document, files
    from grovebench.reporting.json_text import leaderboard_json
    from grovebench.reporting.latex import render_latex
    from grovebench.reporting.markdown import render_markdown
    from grovebench.reporting.terminal import print_blocks
    from grovebench.run_view import open_folders
    from grovebench.store.folder import REPORT, check_usable_for_report
    from grovebench.store.results_table import to_csv

    if out is not None:
        check_usable_for_report(out)
        if (models or tasks) and out.resolve() in map(Path.resolve, folders):
            raise InputError(f"{out} holds results that this would replace; choose another --out")
    registry = Registry(plugins or ())
    record, leaderboard = open_folders(
        folders, registry, metric, models or (), tasks or (), against
    )
    record.metadata.notes += [note for note in notes or () if note not in record.metadata.notes]
    if out is not None:
        files.write_derived_files(out, record, leaderboard, to_share=True)
        shared.tell(f"The full report is {out / REPORT}")
    match output_format:
        case Format.TABLE:
            print_blocks(document.for_terminal(record, leaderboard))
        case Format.MD:
            print(render_markdown(document.for_page(record, leaderboard)), end="")
        case Format.LATEX:
            print(render_latex(document.for_page(record, leaderboard)), end="")
        case Format.JSON:
            print(leaderboard_json(record, leaderboard), end="")
        case Format.CSV:
            print(to_csv(leaderboard.frame()), end="")
            for note in document.notes_on(record, leaderboard):
                shared.tell(f"note: {note}")
