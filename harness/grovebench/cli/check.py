"""`grovebench check`."""

from contextlib import closing
from typing import Annotated

import typer

from grovebench.cli import shared
from grovebench.reporting.blocks import printable


def check(
    model: Annotated[str, typer.Argument(help="A name or an import path, with any parameters.")],
    plugins: shared.Plugins = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="For each of its small jobs.")
    ] = 120,
) -> None:
    """Check that a model is sound, and say how to mend what is not."""
    from unittest import SkipTest

    from grovebench.checking.checks import checks_of

    checks = checks_of(model, plugins or (), time_limit)
    counts = {"passed": 0, "failed": 0, "skipped": 0}
    shown_tracebacks: set[str] = set()
    with closing(checks[0].trial):
        for one in checks:
            try:
                one()
                ending, text = "passed", one.name
            except SkipTest as reason:
                ending, text = "skipped", f"{one.name}: {reason}"
            except AssertionError as failure:
                ending, text = "failed", str(failure)
            counts[ending] += 1
            lines = text.splitlines()
            # One fault often fails several problems alike.
            if (traceback := "\n".join(lines[2:])) in shown_tracebacks:
                del lines[2:]
            shown_tracebacks.add(traceback)
            print(f"{ending:8}" + "\n        ".join(map(printable, lines)), flush=True)
    print(printable(f"{model}: ") + ", ".join(f"{n} {ending}" for ending, n in counts.items()))
    if counts["failed"]:
        raise typer.Exit(shared.SOMETHING_FAILED)
