"""An executor plugin runs jobs on other machines. This contract is provisional."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from concurrent.futures import Future

LOCAL_EXECUTOR = "local"


class Cluster(Protocol):
    """A connection to workers. Its methods raise `ConnectionError` once the cluster is lost."""

    def start(self, open_session: bytes) -> None:
        """Call `pickle.loads(open_session)()` on every present and future worker.

        That returns a session, which has the methods `state`, `run` and `close`.
        """

    def slots(self, backlog: int) -> Mapping[str, tuple[str, str]]:
        """The latest `session.state()` of each worker, by the worker's name.

        The run keeps one job in flight for each worker that is `ready`. `backlog` is the number
        of jobs that have yet to be submitted, for clusters that grow on demand.
        """

    def submit(
        self, job: object, table_key: str, table_pieces: Callable[[], Iterable[bytes]]
    ) -> Future[Any]:
        """Call `session.run(job, table_key, table_pieces)` on a worker that is ready and idle.

        The future raises `ProcessLookupError` if that worker is lost.
        """

    def cancel(self) -> None:
        """Close every session, which ends its running job."""


@dataclass(frozen=True, kw_only=True)
class Executor:
    """A way to reach a cluster, which `--executor` selects by name.

    Attributes:
        connect: Takes the `--address`, or None, and returns a context manager that gives the
            cluster. An object with only `workers` and `call` is accepted as a cluster too.
        description: A line for `grovebench list`.
        requires: The distributions that must be installed.
    """

    name: str
    connect: Callable[[str | None], AbstractContextManager[Any]]
    description: str = ""
    requires: tuple[str, ...] = ()
