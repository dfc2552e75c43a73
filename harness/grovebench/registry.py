"""Finds plugins, and resolves the names that they claim."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from importlib.metadata import entry_points
from os import PathLike
from pathlib import Path
from typing import Generic, TypeVar

import pluggy

from grovebench.contracts import hooks
from grovebench.contracts.errors import InputError, one_line
from grovebench.contracts.executor import Executor
from grovebench.contracts.metric import Metric
from grovebench.contracts.model import Model, Preprocessor
from grovebench.contracts.source import Source
from grovebench.plugin_files import PluginFile, forget_plugin_files, load_plugin_file

log = logging.getLogger("grovebench")
# Other plugins may have wrapped these libraries first, under the same obvious names.
_YIELDING = ("grovebench:boosters", "grovebench:flaml")
Item = TypeVar("Item", Model, Preprocessor, Source, Metric, Executor)


class Claims(Generic[Item]):
    """The items of one kind by name, each with its plugin, hook and any distribution."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.items: dict[str, Item] = {}
        self.plugins: dict[str, str] = {}
        self.distributions: dict[str, str] = {}
        self.hooks: dict[str, Callable[..., object]] = {}

    def add(self, item: Item, hook: pluggy.HookImpl, distribution: str) -> None:
        if item.name in self.items and hook.plugin_name in _YIELDING:
            return
        if item.name in self.items and self.plugins[item.name] not in _YIELDING:
            raise InputError(
                f"two plugins claim the {self.kind} {item.name!r}: "
                f"{self.plugins[item.name]} and {hook.plugin_name}"
            )
        self.items[item.name] = item
        self.plugins[item.name] = hook.plugin_name
        self.hooks[item.name] = hook.function
        self.distributions[item.name] = distribution

    def __getitem__(self, name: str) -> Item:
        if name not in self.items:
            raise InputError.unknown(self.kind, name, self.items)
        return self.items[name]


class Registry:
    """The installed plugins and the given files.

    A broken installed plugin is a warning, since the user may not need it. A broken file is an
    error, since the user asked for it.
    """

    def __init__(self, files: Iterable[str | PathLike[str]] = ()) -> None:
        self._manager = pluggy.PluginManager(hooks.PROJECT)
        self._manager.add_hookspecs(hooks)
        self._hook_names = frozenset(vars(self._manager.hook))
        self._file_names: set[str] = set()
        self.files: list[PluginFile] = []
        # pluggy's own loader stops at the first entry point that fails.
        for entry in entry_points(group=hooks.PROJECT):
            name = f"{entry.dist.name if entry.dist else entry.module}:{entry.name}"
            with self._running(name):
                self._register(entry.load(), name)
        forget_plugin_files()
        for path in map(Path, files):
            self._add_file(path)

    @cached_property
    def models(self) -> Claims[Model]:
        return self._collect(Model)

    @cached_property
    def preprocessors(self) -> Claims[Preprocessor]:
        return self._collect(Preprocessor)

    @cached_property
    def sources(self) -> Claims[Source]:
        return self._collect(Source)

    @cached_property
    def metrics(self) -> Claims[Metric]:
        return self._collect(Metric)

    @cached_property
    def executors(self) -> Claims[Executor]:
        return self._collect(Executor)

    def _add_file(self, path: Path) -> None:
        if any(file.path == path.resolve() for file in self.files):
            return
        self._file_names.add(str(path))
        with self._running(str(path)):
            self.files.append(load_plugin_file(path))
            self._register(self.files[-1].module, str(path))

    def _register(self, plugin: object, name: str) -> None:
        self._manager.register(plugin, name)
        implemented = {caller.name for caller in self._manager.get_hookcallers(plugin) or ()}
        unknown = [
            InputError.unknown("hook", hook, self._hook_names)
            for hook in sorted(implemented - self._hook_names)
        ]
        if not implemented & self._hook_names:
            raise unknown[0] if unknown else InputError("it has no @grovebench.hookimpl function")
        for error in unknown:
            log.warning("the plugin %s has an %s", name, error)

    def _collect(self, contract: type[Item]) -> Claims[Item]:
        kind = contract.__name__.lower()
        claims: Claims[Item] = Claims(kind)
        for hook in getattr(self._manager.hook, f"grovebench_{kind}s").get_hookimpls():
            items: list[Item] = []
            with self._running(hook.plugin_name):
                items = _checked(hook.function(), contract)
            is_file = hook.plugin_name in self._file_names
            for item in items:
                claims.add(item, hook, "" if is_file else hook.plugin_name.partition(":")[0])
        return claims

    @contextmanager
    def _running(self, plugin: str) -> Iterator[None]:
        try:
            # Standard output is for tables, which may be piped into a file.
            with redirect_stdout(sys.stderr):
                yield
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, InputError) else one_line(error)
            if plugin in self._file_names:
                raise InputError(f"the plugin {plugin} failed: {cause}") from error
            log.warning("the plugin %s failed and is left out: %s", plugin, cause)


def _checked(returned: object, contract: type[Item]) -> list[Item]:
    items = list(returned) if isinstance(returned, Iterable) else None
    if items is None or not all(isinstance(item, contract) for item in items):
        raise InputError(f"its hook must return a list of grovebench.{contract.__name__}")
    return items
