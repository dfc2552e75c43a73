"""Runs jobs through a `dask.distributed` scheduler. Each job is one Dask task."""

import asyncio
import logging
import pickle
import time
import uuid
import warnings
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import cloudpickle
import dask
import distributed

import grovebench
from grovebench_plugins.executors import dask_plugins

cloudpickle.register_pickle_by_value(dask_plugins)

_POLL_SECONDS = 0.25
_MOST_SILENT_SECONDS = 120
_CLOSING_SECONDS = 5
_MOST_PLACEHOLDERS = 1000
# Dask estimates a task's duration from earlier tasks whose keys start alike.
_KEY_PREFIX = "grovebench"


@contextmanager
def connect(address: str) -> Iterator["DaskCluster"]:
    with ExitStack() as stack:
        # Dask logs a lost scheduler as a page of tracebacks, and the run says it in a line.
        for log in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL + 1)
        threshold = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        stack.enter_context(dask.config.set(threshold))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", distributed.versions.VersionMismatchWarning)
                client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            message = f"cannot reach a Dask scheduler at {address}: {error}"
            raise grovebench.InputError(message) from error
        stack.callback(client.close)
        yield DaskCluster(client, address)


def run_job(run_name: str, job: bytes, table_key: str, n_pieces: int) -> bytes:
    """The Dask task. It fetches the table from the scheduler if the worker does not have it."""
    worker = distributed.get_worker()

    def table_pieces() -> Iterator[bytes]:
        for number in range(n_pieces):
            keys = [run_name, "tables", table_key, str(number)]
            yield distributed.utils.sync(worker.loop, worker.scheduler.get_metadata, keys=keys)

    if (session := getattr(worker.plugins.get(run_name), "session", None)) is None:
        return pickle.dumps(None)  # the worker has only just started, so the run tries again
    try:
        return pickle.dumps(session.run(pickle.loads(job), table_key, table_pieces), protocol=5)
    except ProcessLookupError:
        raise ProcessLookupError(_describe(worker.name, worker.address)) from None


def _describe(name: object, address: str) -> str:
    return address if name == address else f"{name} ({address})"


class DaskCluster:
    def __init__(self, client: distributed.Client, address: str) -> None:
        self._client = client
        self._address = address
        self._name = f"grovebench-run-{uuid.uuid4().hex}"
        self._workers: dict[str, tuple[str, str, str]] = {}
        self._next_poll = 0.0
        self._n_pieces: dict[str, int] = {}
        self._table_keys: dict[Future[Any], str] = {}
        self._placeholders: list[distributed.Future] = []

    def start(self, open_session: bytes) -> None:
        for plugin in (
            dask_plugins.RunSchedulerPlugin(self._name, self._client.id),
            dask_plugins.RunWorkerPlugin(self._name, open_session),
        ):
            self._ask(self._client.register_plugin, plugin, name=self._name)

    def slots(self, backlog: int) -> dict[str, tuple[str, str]]:
        if time.monotonic() >= self._next_poll:
            scheduler = self._client.scheduler
            present = self._ask(lambda: scheduler.ncores())
            states = self._ask(self._client.get_metadata, [self._name, "workers"], {})
            self._workers = {at: states.get(at, (at, "starting", "")) for at in present}
            self._next_poll = time.monotonic() + _POLL_SECONDS
            self._show_backlog(backlog)
        return {
            _describe(name, address): (state, message)
            for address, (name, state, message) in self._workers.items()
        }

    def _show_backlog(self, backlog: int) -> None:
        """Keep a placeholder task for each waiting job, so that adaptive scaling adds workers."""
        wanted = min(backlog, _MOST_PLACEHOLDERS)
        del self._placeholders[wanted:]
        if missing := wanted - len(self._placeholders):
            keys = [_new_key() for _ in range(missing)]
            self._placeholders += self._client.map(
                int, range(missing), key=keys, resources={"grovebench-backlog": 1}
            )

    def submit(
        self, job: object, table_key: str, table_pieces: Callable[[], Iterable[bytes]]
    ) -> Future[Any]:
        if table_key not in self._n_pieces:
            self._upload(table_key, table_pieces())
        ready = [address for address, (_, state, _) in self._workers.items() if state == "ready"]
        arguments = self._name, pickle.dumps(job, protocol=5), table_key, self._n_pieces[table_key]
        future = asyncio.run_coroutine_threadsafe(
            self._run(arguments, ready), self._client.loop.asyncio_loop
        )
        self._table_keys[future] = table_key
        future.add_done_callback(self._table_keys.pop)
        return future

    def _upload(self, table_key: str, pieces: Iterable[bytes]) -> None:
        """The scheduler keeps a table while a job needs it, and each worker fetches it once."""
        for unused in self._n_pieces.keys() - set(self._table_keys.copy().values()):
            del self._n_pieces[unused]
            self._ask(self._client.set_metadata, [self._name, "tables", unused], None)
        for number, piece in enumerate(pieces):
            keys = [self._name, "tables", table_key, str(number)]
            self._ask(self._client.set_metadata, keys, piece)
            self._n_pieces[table_key] = number + 1

    async def _run(self, arguments: tuple[object, ...], ready: list[str]) -> Any:
        """Dask chooses among the ready workers, and takes one that is idle."""
        self._check_connection()
        task = self._client.submit(run_job, *arguments, key=_new_key(), workers=ready)
        try:
            # Dask would wait for ever for a task all of whose workers have left.
            result = await self._wait(task, lambda: self._workers.keys().isdisjoint(ready))
            return pickle.loads(result)
        except distributed.KilledWorker as error:
            self._next_poll = 0.0
            worker = error.last_worker
            raise ProcessLookupError(_describe(worker.name, worker.address)) from error
        except TimeoutError:
            raise ProcessLookupError(", ".join(ready)) from None
        finally:
            task.release()

    def cancel(self) -> None:
        # If this fails, the scheduler's plugin does it when the client is closed.
        with suppress(ConnectionError, ValueError):
            self._ask(self._client.unregister_worker_plugin, self._name, seconds=_CLOSING_SECONDS)

    def _ask(
        self,
        method: Callable[..., Awaitable[Any]],
        *arguments: object,
        seconds: float = _MOST_SILENT_SECONDS,
        **keywords: object,
    ) -> Any:
        """Call a method of the client in its event loop, without waiting for a lost scheduler."""
        deadline = time.monotonic() + seconds

        async def call() -> Any:
            answer = method(*arguments, **keywords)
            return await self._wait(answer, lambda: time.monotonic() > deadline)

        self._check_connection()
        try:
            return self._client.sync(call)
        except OSError as error:
            message = f"the Dask scheduler at {self._address} does not answer"
            raise ConnectionError(message) from error

    async def _wait(self, work: Awaitable[Any], should_give_up: Callable[[], bool]) -> Any:
        waiting = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([waiting], timeout=_POLL_SECONDS))[0]:
                self._check_connection()
                if should_give_up():
                    raise TimeoutError
            self._check_connection()
            return waiting.result()
        finally:
            waiting.cancel()
            await asyncio.gather(waiting, return_exceptions=True)

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise ConnectionError(f"the Dask scheduler at {self._address} is gone")


def _new_key() -> str:
    return f"{_KEY_PREFIX}-{uuid.uuid4().hex}"
