"""The Dask executor of release 669506b, with `workers` and `call`, as a plugin file."""

import asyncio
import logging
import pickle
import uuid
import warnings
from collections.abc import Coroutine
from contextlib import ExitStack
from typing import Any, Self

import dask
import distributed

import grovebench

_LOOK_SECONDS = 0.2
_MOST_SILENT_SECONDS = 120


def run_payload(payload: bytes) -> bytes:
    """Dask cannot stop a task whose client has gone, but marks it."""
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return bytes(pickle.loads(payload)(lambda: task.state == "cancelled"))


class DaskCluster:
    def __init__(self, address: str) -> None:
        self._address = address
        self._names: dict[str, str] = {}
        self._left = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # It logs a lost scheduler as a page of tracebacks, which the run says in a line.
            for log in map(logging.getLogger, ("distributed", "distributed.client")):
                stack.callback(log.setLevel, log.level)
                log.setLevel(logging.CRITICAL + 1)
            stack.enter_context(
                dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
            )
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", distributed.versions.VersionMismatchWarning)
                    self._client = distributed.Client(self._address, set_as_default=False)
            except (OSError, ValueError) as error:
                raise grovebench.InputError(
                    f"cannot reach a Dask scheduler at {self._address}: {error}"
                ) from error
            stack.callback(self._client.close)
            self._on_leaving = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._left = True
        self._on_leaving.close()

    def workers(self) -> dict[str, str]:
        self._check_connection()
        try:
            self._names = self._client.sync(self._watched, self._ask_for_workers())
        except (OSError, AttributeError) as error:  # a closing client has no scheduler
            raise ConnectionError(
                f"the Dask scheduler at {self._address} does not answer"
            ) from error
        return self._names

    def call(self, address: str, payload: bytes) -> bytes:
        self._check_connection()
        return bytes(self._client.sync(self._watched, self._call(address, payload), address))

    async def _watched(self, work: Coroutine[Any, Any, Any], worker: str | None = None) -> Any:
        """Dask would wait for ever for a lost worker to come back, and long for its scheduler."""
        running = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([running], timeout=_LOOK_SECONDS))[0]:
                self._check_connection()
                if worker is not None and worker not in self._names:
                    raise ProcessLookupError(worker)
            self._check_connection()
            return running.result()
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)

    async def _ask_for_workers(self) -> dict[str, str]:
        scheduler = self._client.scheduler
        async with asyncio.timeout(_MOST_SILENT_SECONDS):
            if (await scheduler.ncores()).keys() == self._names.keys():
                return self._names
            workers = (await scheduler.identity(n_workers=-1))["workers"]
        return {address: str(facts["name"]) for address, facts in workers.items()}

    async def _call(self, address: str, payload: bytes) -> bytes:
        key = f"grovebench-{uuid.uuid4().hex}"
        future = self._client.submit(run_payload, payload, key=key, workers=[address])
        try:
            return bytes(await future)
        except distributed.KilledWorker as error:
            raise ProcessLookupError(address) from error
        finally:
            future.release()

    def _check_connection(self) -> None:
        if self._left or self._client.status != "running":
            raise ConnectionError(f"the Dask scheduler at {self._address} is gone")


@grovebench.hookimpl
def grovebench_executors():
    return [grovebench.Executor(name="by-call", connect=DaskCluster)]
