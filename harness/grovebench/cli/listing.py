"""`grovebench list`."""

from enum import StrEnum
from typing import Annotated

import typer

from grovebench.cli import shared
from grovebench.contracts.executor import LOCAL_EXECUTOR
from grovebench.contracts.task import PROBLEMS
from grovebench.reporting.blocks import Table, printable


class Kind(StrEnum):
    MODELS = "models"
    PREPROCESSORS = "preprocessors"
    SOURCES = "sources"
    METRICS = "metrics"
    EXECUTORS = "executors"
    SUITES = "suites"


def list_things(
    kind: Annotated[Kind, typer.Argument(help="What to list.")], plugins: shared.Plugins = None
) -> None:
    """List the models, preprocessors, sources, metrics, executors or suites."""
    from grovebench.data.suite import built_in_suites, read_suite
    from grovebench.planning.requirements import install_command, missing
    from grovebench.registry import Registry
    from grovebench.reporting.terminal import print_blocks

    registry = Registry(plugins or ())
    match kind:
        case Kind.MODELS:
            header = ["model", "problems", "devices", "preprocessor"]
            rows = [
                [
                    m.name,
                    _problems(m.problems),
                    ", ".join(m.devices),
                    m.preprocessor,
                    m.description,
                ]
                for m in registry.models.items.values()
            ]
        case Kind.METRICS:
            header = ["metric", "problems", "better"]
            rows = [
                [
                    m.name,
                    _problems(m.problems),
                    ("lower", "higher")[m.higher_is_better],
                    m.description,
                ]
                for m in registry.metrics.items.values()
            ]
        case Kind.SUITES:
            header = ["suite", "tasks"]
            suites = map(read_suite, built_in_suites().values())
            rows = [[suite.name, str(len(suite.tasks)), suite.description] for suite in suites]
        case _:
            header = [kind.removesuffix("s")]
            rows = [
                [item.name, item.description] for item in getattr(registry, kind).items.values()
            ]
    if kind == Kind.EXECUTORS:
        rows.append([LOCAL_EXECUTOR, "Worker processes on this machine; the default"])
    print_blocks([Table([*header, "description"], sorted(rows))])
    # Below the table, which would wrap a command that is there to be copied.
    if kind in (Kind.MODELS, Kind.EXECUTORS):
        claims = getattr(registry, kind)
        for name, item in sorted(claims.items.items()):
            if absent := missing(item.requires):
                command = install_command(name, claims.distributions[name], absent)
                print(printable(f"{name} is not installed: {command}"))


def _problems(problems: tuple[str, ...]) -> str:
    return "all" if set(problems) == set(PROBLEMS) else ", ".join(problems)
