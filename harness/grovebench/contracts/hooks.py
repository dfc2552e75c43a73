"""The hooks that a plugin may implement."""

from collections.abc import Iterable

import pluggy

from grovebench.contracts.executor import Executor
from grovebench.contracts.metric import Metric
from grovebench.contracts.model import Model, Preprocessor
from grovebench.contracts.reporter import Reporter
from grovebench.contracts.source import Source

PROJECT = "grovebench"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def grovebench_models() -> Iterable[Model]:
    """The models that this plugin adds."""
    return ()


@hookspec
def grovebench_preprocessors() -> Iterable[Preprocessor]:
    """The preprocessors that this plugin adds."""
    return ()


@hookspec
def grovebench_sources() -> Iterable[Source]:
    """The sources of tasks that this plugin adds."""
    return ()


@hookspec
def grovebench_metrics() -> Iterable[Metric]:
    """The metrics that this plugin adds."""
    return ()


@hookspec
def grovebench_reporters() -> Iterable[Reporter]:
    """The output formats that this plugin adds."""
    return ()


@hookspec
def grovebench_executors() -> Iterable[Executor]:
    """The executors that this plugin adds. This hook is provisional."""
    return ()
