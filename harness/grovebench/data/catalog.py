"""The tasks of a suite: listed, named, selected and loaded."""

import logging
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import pyarrow

from grovebench.contracts.errors import InputError, one_line
from grovebench.contracts.source import Listing, Request, Source
from grovebench.data.protocol import Protocol
from grovebench.data.suite import Entry, Suite
from grovebench.data.table import Table, canonical_table
from grovebench.registry import Registry

log = logging.getLogger("grovebench")


class TaskUnavailableError(Exception):
    """One task cannot be had. The rest of its suite still runs."""


def source_options(openml_server: str | None) -> dict[str, Any]:
    server = openml_server or os.environ.get("GROVEBENCH_OPENML_SERVER")
    if not server:
        return {}
    if urlsplit(server).scheme not in ("http", "https"):
        raise InputError(f"the OpenML server must be an http:// or https:// URL, not {server!r}")
    return {"openml_server": server}


def distinct_names(names: Mapping[str, str]) -> dict[str, str]:
    """Task names by reference, with the reference added to each name that two tasks share."""
    uses = Counter(names.values())
    return {ref: name if uses[name] == 1 else f"{name} ({ref})" for ref, name in names.items()}


class Catalog:
    """A suite's tasks. It holds one table at a time, so memory does not follow the suite."""

    def __init__(self, suite: Suite, registry: Registry, options: Mapping[str, Any]) -> None:
        self._registry = registry
        self._options = options
        self.files = {entry.ref: entry.options for entry in suite.tasks if entry.options}
        self._held: tuple[str, Table] | None = None
        self._unlisted: dict[str, str] = {}
        for entry in suite.tasks:
            self._source(entry.ref)
        self.listings: dict[str, Listing] = {}
        self._protocols: dict[str, Protocol] = {}
        for entry in suite.tasks:
            for listing in self._expand(entry):
                if listing.reference in self.listings:
                    log.warning("the suite lists %s twice; it runs once", listing.reference)
                self.listings.setdefault(listing.reference, listing)
                self._protocols.setdefault(listing.reference, entry.protocol)
        self.names = distinct_names({ref: task.name for ref, task in self.listings.items()})
        if renamed := [name for ref, name in self.names.items() if name != self.listings[ref].name]:
            log.warning("some tasks share a name, and are told apart as: %s", ", ".join(renamed))

    def select(self, wanted: Sequence[str]) -> list[str]:
        """The references of the wanted tasks, in the suite's order; all, if none is named."""
        aliases = {ref: {ref, self.names[ref], task.name} for ref, task in self.listings.items()}
        for name in wanted:
            if not any(name in known for known in aliases.values()):
                raise InputError.unknown("task", name, self.names.values())
        return [ref for ref, known in aliases.items() if not wanted or known & set(wanted)]

    def look_up(self, reference: str) -> Listing:
        """What the source knows of a task without loading it."""
        with self._asking(reference) as (source, request):
            (listing,) = source.list_tasks(request)
        protocol = self._protocols[reference]
        n_splits = protocol.repeats if protocol.which else listing.n_splits
        return replace(listing, name=self.names[reference], n_splits=n_splits)

    def load(self, reference: str) -> Table:
        if self._held is None or self._held[0] != reference:
            self._held = None
            with self._asking(reference) as (source, request):
                table = canonical_table(source.load_task(request), self._protocols[reference])
            self._held = reference, table
            # Arrow keeps what reading a Parquet file took, which can be more than the table.
            pyarrow.default_memory_pool().release_unused()
        return self._held[1]

    def _expand(self, entry: Entry) -> list[Listing]:
        if entry.name:
            return [Listing(reference=entry.ref, name=entry.name)]
        try:
            with self._asking(entry.ref) as (source, request):
                listings = list(source.list_tasks(request))
        except TaskUnavailableError as error:
            self._unlisted[entry.ref] = str(error)
            return [Listing(reference=entry.ref, name=entry.ref)]
        if not listings:
            raise InputError(f"{entry.ref} has no tasks")
        return listings

    def _source(self, reference: str) -> Source:
        name = reference.partition("/")[0]
        sources = self._registry.sources.items
        if name not in sources:
            raise InputError.unknown("source", name, sources, f"in {reference!r}")
        return sources[name]

    @contextmanager
    def _asking(self, reference: str) -> Iterator[tuple[Source, Request]]:
        if reference in self._unlisted:
            raise TaskUnavailableError(self._unlisted[reference])
        about_file = self.files.get(reference, {})
        request = Request(reference=reference, options={**self._options, **about_file})
        try:
            with redirect_stdout(sys.stderr):
                yield self._source(reference), request
        except InputError:
            raise
        except Exception as error:
            cause = one_line(error)
            # A slip in a source's code needs its type to make sense; a written message does not.
            if not isinstance(error, LookupError | TypeError | AttributeError):
                cause = cause.removeprefix(f"{type(error).__name__}: ")
            if about_file:  # trying again later will not mend a file
                raise InputError(f"{about_file['file']}: {cause}") from error
            raise TaskUnavailableError(cause) from error
