"""The Dask plugins that one run installs on the scheduler and on every worker.

Both keep their data in the scheduler's metadata, under the run's name. This module is pickled by
value and imports nothing of grovebench, so that a worker without it is refused, and not broken.
"""

import asyncio
import pickle
from typing import Any

import distributed


class RunSchedulerPlugin(distributed.SchedulerPlugin):
    def __init__(self, name: str, client_id: str) -> None:
        self.name = name
        self._client_id = client_id

    def update_graph(self, scheduler: Any, *, client: str, keys: set[Any], **_: object) -> None:
        """Make Dask report a job's first lost worker, so that the run decides about the retry.

        Dask's own retry would queue the job behind a running one, and blame both for a crash.
        """
        if client == self._client_id:
            for key in keys:
                scheduler.tasks[key].suspicious = scheduler.allowed_failures

    def remove_worker(self, scheduler: Any, worker: str, **_: object) -> None:
        """A new worker at the same address must not be taken to be ready."""
        scheduler.task_metadata.get(self.name, {}).get("workers", {}).pop(worker, None)

    def remove_client(self, scheduler: Any, client: str) -> None:
        """Clean up after the run, which cannot do so itself if it was killed or cut off."""
        if client == self._client_id:
            scheduler.remove_plugin(self.name)
            scheduler.task_metadata.pop(self.name, None)
            if self.name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)


class RunWorkerPlugin(distributed.WorkerPlugin):
    """Opens the run's session on a worker, publishes its state, and closes it."""

    def __init__(self, name: str, open_session: bytes) -> None:
        self.name = name
        self._open_session = open_session
        self.session: Any = None

    def setup(self, worker: Any) -> None:
        self._publishing = asyncio.ensure_future(self._open_and_publish(worker))

    async def teardown(self, worker: Any) -> None:
        self._publishing.cancel()
        if self.session is not None:
            await asyncio.to_thread(self.session.close)

    async def _open_and_publish(self, worker: Any) -> None:
        async def publish(state: str, message: str) -> None:
            keys = [self.name, "workers", worker.address]
            await worker.scheduler.set_metadata(keys=keys, value=[str(worker.name), state, message])

        try:
            self.session = await asyncio.to_thread(lambda: pickle.loads(self._open_session)())
        except Exception as error:
            await publish("refused", str(error))
            return
        published = None
        while True:
            if (state := await asyncio.to_thread(self.session.state)) != published:
                try:
                    await publish(*state)
                    published = state
                except OSError:
                    pass  # the link to the scheduler is down, and may come back
            await asyncio.sleep(0.5)
