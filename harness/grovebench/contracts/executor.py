"""An executor carries jobs to other machines. This contract is provisional."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

LOCAL_EXECUTOR = "local"


class Cluster(Protocol):
    """Both methods raise `ConnectionError` once the whole cluster is lost or has been left."""

    def workers(self) -> Mapping[str, str]:
        """The name of each worker that is there now, by its address."""

    def call(self, address: str, payload: bytes) -> bytes:
        """What `pickle.loads(payload)(cancelled)` returns on that worker.

        `cancelled()` tells whether the run has gone away. Many threads call this, one for each
        busy worker. It raises `ProcessLookupError` if the worker is lost.
        """


@dataclass(frozen=True, kw_only=True)
class Executor:
    """`connect` gets the `--address`, or None. `requires` names the distributions that it needs."""

    name: str
    connect: Callable[[str | None], AbstractContextManager[Cluster]]
    description: str = ""
    requires: tuple[str, ...] = ()
