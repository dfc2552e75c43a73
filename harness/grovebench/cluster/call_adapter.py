"""Lets an executor that has only `workers()` and `call(address, payload)` serve as a `Cluster`."""

import pickle
import queue
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from grovebench.contracts.errors import InputError, one_line

_POLL_SECONDS = 0.5
_CLOSING_SECONDS = 5.0
# A run that was killed cannot close its sessions.
_MOST_IDLE_SECONDS = 60.0


class CallAdapter:
    """Has a thread for each worker, which takes jobs from one queue while that worker is ready."""

    def __init__(self, cluster: Any) -> None:
        self._cluster = cluster
        self._jobs: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
        self._threads: dict[str, threading.Thread] = {}
        self._states: dict[str, tuple[str, str]] = {}
        self._names: dict[str, str] = {}
        self._run_id = uuid.uuid4().hex
        self._next_poll = 0.0
        self._cancelled = False

    def start(self, open_session: bytes) -> None:
        self._open_session = open_session

    def slots(self, backlog: int) -> Mapping[str, tuple[str, str]]:
        if time.monotonic() >= self._next_poll:
            self._next_poll = time.monotonic() + _POLL_SECONDS
            self._names = {
                address: name if name == address else f"{name} ({address})"
                for address, name in self._cluster.workers().items()
            }
            for address in self._states.copy().keys() - self._names.keys():
                if not self._threads[address].is_alive():  # it may come back repaired
                    self._states.pop(address, None)
            for address in self._names.keys() - self._states.copy().keys():
                self._states[address] = "starting", ""
                arguments = address, self._names[address]
                thread = threading.Thread(target=self._serve, args=arguments, daemon=True)
                self._threads[address] = thread
                thread.start()
        return {name: self._states.get(at, ("starting", "")) for at, name in self._names.items()}

    def submit(
        self, job: object, table_key: str, table_pieces: Callable[[], Iterable[bytes]]
    ) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, job, table_key, table_pieces))
        return future

    def cancel(self) -> None:
        """Idle workers close their sessions now, and busy ones when the connection is closed."""
        self._cancelled = True
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads.values():
            thread.join(max(0, deadline - time.monotonic()))

    def _serve(self, address: str, name: str) -> None:
        call = partial(self._call, address)
        future, held_table = None, None
        try:
            call("open", self._open_session)
            while not self._cancelled and address in self._names:
                self._states[address] = call("state")
                if self._states[address][0] != "ready":
                    time.sleep(_POLL_SECONDS)
                    continue
                with suppress(queue.Empty):
                    future, job, table_key, table_pieces = self._jobs.get(timeout=_POLL_SECONDS)
                    if address not in self._names:
                        future.set_result(None)
                        future = None
                        break
                    for piece in table_pieces() if table_key != held_table else ():
                        call("add_piece", piece)
                    future.set_result(call("run", job, table_key))
                    future, held_table = None, table_key
            call("close")
            del self._states[address]
        except (ProcessLookupError, ConnectionError) as error:
            del self._states[address]
            if future is not None:
                is_lost = isinstance(error, ProcessLookupError)
                future.set_exception(ProcessLookupError(name) if is_lost else error)
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else one_line(error)
            self._states[address] = "refused", cause
            if future is not None:
                future.set_result(None)

    def _call(self, address: str, method: str, *arguments: object) -> Any:
        session_id = f"{self._run_id} {address}"
        payload = pickle.dumps(partial(_call_on_worker, session_id, method, arguments), protocol=5)
        return pickle.loads(self._cluster.call(address, payload))


_SESSIONS: dict[str, "_WatchedSession"] = {}


def _call_on_worker(
    session_id: str, method: str, arguments: tuple[Any, ...], cancelled: Callable[[], bool]
) -> bytes:
    if method == "open":
        if earlier := _SESSIONS.get(session_id):  # it still holds its cores
            earlier.close()
        _SESSIONS[session_id] = _WatchedSession(session_id, *arguments)
        return pickle.dumps(None)
    if (session := _SESSIONS.get(session_id)) is None:
        raise ProcessLookupError  # it expired, or the worker was restarted at the same address
    session.is_abandoned = cancelled
    try:
        return pickle.dumps(getattr(session, method)(*arguments), protocol=5)
    finally:
        session.expire_when_idle()


class _WatchedSession:
    """A worker's session, which closes itself once its run has gone away."""

    def __init__(self, session_id: str, open_session: bytes) -> None:
        self._id = session_id
        self._session = pickle.loads(open_session)()
        self._pieces: list[bytes] = []
        self.state, self.add_piece = self._session.state, self._pieces.append
        self.expire_when_idle()
        threading.Thread(target=self._close_when_abandoned, daemon=True).start()

    def run(self, job: object, table_key: str) -> object:
        pieces = (self._pieces.pop(0) for _ in range(len(self._pieces)))
        return self._session.run(job, table_key, lambda: pieces)

    def close(self) -> None:
        if _SESSIONS.get(self._id) is self:
            _SESSIONS.pop(self._id, None)
        self._session.close()

    def expire_when_idle(self) -> None:
        deadline = time.monotonic() + _MOST_IDLE_SECONDS
        self.is_abandoned: Callable[[], bool] = lambda: time.monotonic() > deadline

    def _close_when_abandoned(self) -> None:
        while not self.is_abandoned():
            time.sleep(_POLL_SECONDS)
        self.close()
