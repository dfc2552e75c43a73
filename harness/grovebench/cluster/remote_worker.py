"""The run's handle on one of a cluster's workers. Its methods block, each in a thread."""

import pickle
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from grovebench.cluster import station
from grovebench.cluster.luggage import Luggage
from grovebench.contracts.errors import InputError
from grovebench.contracts.executor import Cluster
from grovebench.data.table import is_large
from grovebench.execution.messages import Outcome
from grovebench.execution.pool import Order

# A large table goes in pieces, so that no machine on the way holds a second copy of it.
_CELLS_A_PIECE = 2**20


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What a run brings to every worker, and asks of it."""

    luggage: Luggage
    distributions: list[str]
    versions: Mapping[str, str]
    threads: int
    memory_limit: int
    needs_gpus: bool
    run: str = field(default_factory=lambda: uuid.uuid4().hex)


class RemoteWorker:
    host: station.Host

    def __init__(self, cluster: Cluster, address: str, name: str, terms: Terms) -> None:
        self.address = address
        self.name = address if name == address else f"{name} ({address})"
        self.held_data: str | None = None
        self._cluster = cluster
        self._terms = terms

    def admit(self) -> None:
        """Raises whatever makes the worker unfit for the run."""
        terms = self._terms
        theirs = self._call(station.tell_versions, terms.distributions)
        if differences := [
            f"{name} is {theirs.get(name)} there, and {ours} here"
            for name, ours in terms.versions.items()
            if theirs.get(name) != ours
        ]:
            raise InputError("; ".join(differences))
        self._move_in()
        if self.host.cores < terms.threads:
            raise InputError(f"--threads {terms.threads} is more than its {self.host.cores} cores")

    def carry_out(
        self, order: Order, features: pd.DataFrame, data_hash: str, gpu: str
    ) -> list[Outcome]:
        while True:
            answer = self._send_table(features, data_hash) or self._call(
                station.carry_out, self._terms.run, order, data_hash, gpu
            )
            if not isinstance(answer, station.Unknown):
                return list(answer)
            if answer.process != self.host.process:  # started again, at its old address
                raise ProcessLookupError(self.address)
            self._move_in()

    def leave(self) -> None:
        self._call(station.move_out, self._terms.run)

    def _move_in(self) -> None:
        terms, self.held_data = self._terms, None
        self.host = self._call(
            station.move_in, terms.run, terms.luggage, terms.threads, terms.needs_gpus
        )

    def _send_table(self, features: pd.DataFrame, data_hash: str) -> station.Unknown | None:
        if self.held_data == data_hash:
            return None
        run, in_pieces = self._terms.run, is_large(features)
        unknown: station.Unknown | None = self._call(
            station.take_table, run, None if in_pieces else features
        )
        width = max(1, _CELLS_A_PIECE // len(features))
        for start in range(0, features.shape[1] if in_pieces else 0, width):
            columns = features.iloc[:, start : start + width]
            unknown = unknown or self._call(station.take_columns, run, columns)
        self.held_data = None if unknown else data_hash
        return unknown

    def _call(self, function: Callable[..., object], *arguments: object) -> Any:
        return pickle.loads(self._cluster.call(self.address, station.payload(function, *arguments)))
