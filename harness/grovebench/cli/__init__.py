"""The command line. Each command imports the harness only when it runs, to keep `--help` quick."""

import logging
import sys

import typer

from grovebench.cli.check import check
from grovebench.cli.explain import explain
from grovebench.cli.fetch import fetch
from grovebench.cli.listing import list_things
from grovebench.cli.new_plugin import new_plugin
from grovebench.cli.report import report
from grovebench.cli.run import run
from grovebench.cli.shared import BAD_INPUT, tell
from grovebench.cli.verify import verify
from grovebench.contracts.errors import InputError

app = typer.Typer(
    help="Is a model really better, and at what cost? Benchmark it on fixed splits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run)
app.command()(report)
app.command("list")(list_things)
app.command()(fetch)
app.command()(verify)
app.command()(check)
app.command("new-plugin")(new_plugin)
app.command()(explain)


class _LogPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell("warning: " * (record.levelno >= logging.WARNING) + record.getMessage())


def main() -> None:
    log = logging.getLogger("grovebench")
    log.handlers, log.propagate = [_LogPrinter()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="grovebench")
    except InputError as error:
        tell(f"error: {error}")
        sys.exit(BAD_INPUT)
