"""`grovebench fetch`."""

from contextlib import closing
from typing import Annotated

import typer

from grovebench.cli import shared


def fetch(
    suite: Annotated[str, typer.Argument(help=shared.SUITE_HELP)],
    tasks: shared.Tasks = None,
    plugins: shared.Plugins = None,
    openml_server: shared.OpenmlServer = None,
) -> None:
    """Download a suite now, to run it offline later."""
    from grovebench.data.catalog import Catalog, TaskUnavailableError, source_options
    from grovebench.data.suite import find_suite
    from grovebench.progress import track_tasks
    from grovebench.registry import Registry

    catalog = Catalog(find_suite(suite), Registry(plugins or ()), source_options(openml_server))
    selected = catalog.select(tasks or ())
    ready = 0
    with closing(track_tasks(selected, shown=True)) as references:
        for reference in references:
            try:
                catalog.load(reference)
                ready += 1
            except TaskUnavailableError as error:
                shared.tell(f"warning: the task {catalog.names[reference]} is missing: {error}")
    print(f"{ready} of {len(selected)} tasks are ready to run offline.")
    if ready < len(selected):
        raise typer.Exit(shared.SOMETHING_FAILED)
