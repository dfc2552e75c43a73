"""`grovebench verify`."""

from pathlib import Path
from typing import Annotated

import typer

from grovebench.cli import shared
from grovebench.reporting.blocks import counted, printable

_MOST_SHOWN = 20


def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    plugins: shared.Plugins = None,
) -> None:
    """Recompute every score from the stored predictions."""
    from grovebench.registry import Registry
    from grovebench.store.verify import verify_folder

    verdict = verify_folder(folder, Registry(plugins or ()))
    for name in verdict.unchecked_metrics:
        shared.tell(f"warning: the metric {name!r} is not checked; give its --plugin")
    for fault in verdict.faults[:_MOST_SHOWN]:
        print(printable(fault))
    checked = f"{counted(verdict.n_scores, 'score')} of {counted(verdict.n_jobs, 'job')}"
    print(f"Recomputed {checked}: {counted(len(verdict.faults), 'difference')}.")
    if verdict.faults:
        raise typer.Exit(shared.SOMETHING_FAILED)
