"""Answers from the cache, and imports the client, which is slow, only for what that lacks."""

import json
import re
from collections.abc import Callable
from typing import Any

import grovebench
from grovebench_plugins.sources.openml import entry
from grovebench_plugins.sources.openml.cache import Cache
from grovebench_plugins.sources.openml.errors import NoAnswerError, RefusedError

_REFERENCE = re.compile(r"openml/([std])/([0-9]+)")
_PROBE_SECONDS = 5.0
_BRIEF_PROBE_SECONDS = 1.5


class OpenmlSource:
    def __init__(self, server: str) -> None:
        self._server = server.rstrip("/")
        self._cache = Cache(self._server)
        self._why_down: str | None = None
        self._answers_briefly: bool | None = None

    def list_tasks(self, reference: str) -> list[grovebench.Listing]:
        kind, number = _parse(reference)
        if kind != "s":
            return [self._listing(kind, number)]
        try:
            task_ids = self._json(f"s-{number}", "tasks", lambda client: client.suite_tasks(number))
        except RefusedError as error:
            raise grovebench.InputError(f"unknown suite {reference!r}: {error}") from error
        listings = []
        for task_id in task_ids:
            try:
                listings.append(self._listing("t", task_id))
            except Exception:  # loading it will give the cause, and the other tasks must run
                name = f"openml/t/{task_id}"
                listings.append(grovebench.Listing(reference=name, name=name))
        return listings

    def load_task(self, reference: str) -> grovebench.Task:
        kind, number = _parse(reference)
        if kind == "s":
            raise grovebench.InputError(f"{reference} is a suite, so it cannot have a task's name")

        def download(client: Any) -> bytes:
            task = client.download(kind, number)
            description = json.dumps(client.describe(kind, number))
            self._cache.write(f"{kind}-{number}.description", description.encode())
            return entry.pack(task)

        return entry.unpack(self._cached(f"{kind}-{number}", "table", download))

    def _listing(self, kind: str, number: int) -> grovebench.Listing:
        item = f"{kind}-{number}"
        return grovebench.Listing(
            reference=f"openml/{kind}/{number}",
            needs_download=not self._cache.has(f"{item}.table"),
            **self._json(item, "description", lambda client: client.describe(kind, number)),
        )

    def _json(self, item: str, part: str, ask: Callable[[Any], object]) -> Any:
        return json.loads(self._cached(item, part, lambda client: json.dumps(ask(client)).encode()))

    def _cached(self, item: str, part: str, ask: Callable[[Any], bytes]) -> bytes:
        content = self._cache.read(f"{item}.{part}")
        if content is None:
            content = self._download(item, ask)
            self._cache.write(f"{item}.{part}", content)
        return content

    def _download(self, item: str, ask: Callable[[Any], bytes]) -> bytes:
        from grovebench_plugins.sources.openml.transport import answers

        # A task that failed before must not hold up a run that is offline now.
        if (earlier := self._cache.read(f"{item}.failure")) is not None:
            if self._answers_briefly is None:
                self._answers_briefly = answers(self._server, _BRIEF_PROBE_SECONDS)
            if not self._answers_briefly:
                kind, cause = json.loads(earlier)
                raise (RefusedError if kind == RefusedError.__name__ else NoAnswerError)(cause)
        if self._why_down is not None:
            raise NoAnswerError(self._why_down)

        from grovebench_plugins.sources.openml import client

        try:
            with self._cache.scratch() as scratch, client.connected(self._server, scratch):
                return ask(client)
        except (RefusedError, NoAnswerError) as error:
            if isinstance(error, NoAnswerError) and not answers(self._server, _PROBE_SECONDS):
                self._why_down = str(error)  # or each further task would wait as long
            else:
                failure = json.dumps([type(error).__name__, str(error)])
                self._cache.write(f"{item}.failure", failure.encode())
            raise


def _parse(reference: str) -> tuple[str, int]:
    if match := _REFERENCE.fullmatch(reference):
        return match[1], int(match[2])
    raise grovebench.InputError(
        f"unknown reference {reference!r}: write openml/s/ID, openml/t/ID or openml/d/ID"
    )
