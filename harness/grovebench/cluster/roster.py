"""Which of a cluster's admitted workers may start a job now."""

import logging
from collections import Counter

from grovebench.cluster.remote_worker import RemoteWorker, Terms
from grovebench.planning.limits import MIB

log = logging.getLogger("grovebench")


class Roster:
    """As on one machine, jobs stay within each host's cores, and a GPU runs one at a time."""

    def __init__(self, terms: Terms, most_jobs: int | None) -> None:
        self._terms = terms
        self._most_jobs = most_jobs
        self.idle: dict[str, RemoteWorker] = {}
        self._busy: dict[RemoteWorker, str] = {}
        self._warned: set[str] = set()

    def add(self, worker: RemoteWorker) -> None:
        self.idle[worker.address] = worker
        host, terms = worker.host, self._terms
        count = sum(other.host.place == host.place for other in [*self.idle.values(), *self._busy])
        room = host.cores // terms.threads
        if count > room:
            self._warn(f"a host has more workers than its cores hold; {room} of them run at a time")
        if min(count, room) * terms.memory_limit > host.memory:
            self._warn(
                f"a host has less than the memory limit of {terms.memory_limit // MIB:,} MiB "
                "for each of its jobs; give a lower --memory-limit"
            )

    @property
    def n_busy(self) -> int:
        return len(self._busy)

    def has_a_worker_for(self, device: str) -> bool:
        return any(device == "cpu" or w.host.gpus for w in [*self.idle.values(), *self._busy])

    def take(self, device: str, data_hash: str) -> tuple[RemoteWorker, str] | None:
        """A worker, if possible one that has the table, and the id of a GPU if one is needed."""
        if self.n_busy == self._most_jobs:
            return None
        jobs_at = Counter(busy.host.place for busy in self._busy)
        gpus_in_use = {(busy.host.gpu_place, gpu) for busy, gpu in self._busy.items()}
        for worker in sorted(self.idle.values(), key=lambda idle: idle.held_data != data_hash):
            host = worker.host
            free = (gpu for gpu in host.gpus if (host.gpu_place, gpu) not in gpus_in_use)
            gpu = next(free, None) if device == "cuda" else ""
            if gpu is not None and jobs_at[host.place] < host.cores // self._terms.threads:
                self._busy[self.idle.pop(worker.address)] = gpu
                return worker, gpu
        return None

    def release(self, worker: RemoteWorker, *, lost: bool = False) -> None:
        del self._busy[worker]
        if not lost:
            self.idle[worker.address] = worker

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)
