"""Per-run state on a cluster worker: the run's code, one table, and a supervisor."""

import os
import pickle
import platform
import socket
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import pandas as pd

from grovebench.contracts.errors import InputError, one_line
from grovebench.execution import machine
from grovebench.execution.code_bundle import CodeBundle
from grovebench.execution.supervisor import Supervisor
from grovebench.fit_request import FitRequest, FitResult, FunctionCall
from grovebench.hashing import digest
from grovebench.models.source_code import sources_hash
from grovebench.schema import MIB
from grovebench.worker import memory

_SHUTDOWN_WAIT_SECONDS = 1.0
# A worker runs one job at a time, whatever its threads, and however many runs use it.
_JOB_LOCK = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class WorkerRequirements:
    code: CodeBundle
    distributions: list[str]
    versions: Mapping[str, str]
    device: str
    threads: int
    memory_limit: int
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)


def installed_versions(distributions: Iterable[str]) -> dict[str, str]:
    """The harness's code is hashed too, since its version stays the same between releases."""
    found = {"Python": ".".join(platform.python_version_tuple()[:2])}
    for name in distributions:
        installed = next(iter(metadata.distributions(name=name)), None)
        found[name] = "none" if installed is None else installed.version
    files = Path(__file__).parents[1].rglob("*.py")
    return found | {"grovebench's code": str(sources_hash({f: f.read_bytes() for f in files}))}


class WorkerSession:
    """Creating one raises an error if the worker cannot give the results that the run would."""

    def __init__(self, requirements: WorkerRequirements) -> None:
        versions = installed_versions(requirements.distributions)
        if differences := [
            f"{name} is {versions.get(name)} there, and {wanted} here"
            for name, wanted in requirements.versions.items()
            if versions.get(name) != wanted
        ]:
            raise InputError("; ".join(differences))
        self._cores = machine.usable_cores()
        if self._cores < requirements.threads:
            raise InputError(
                f"--threads {requirements.threads} is more than its {self._cores} cores"
            )
        self._gpus: dict[str, str] = {}
        if requirements.device == "cuda":
            with suppress(InputError):
                self._gpus = machine.find_gpus()
        self._requirements = requirements
        self._resources = ExitStack()
        folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="grovebench-"))
        self._code = requirements.code.relocate(Path(folder))
        self._table = _TableOnDisk(Path(folder, "table"))
        self._supervisor: Supervisor | None = None
        self._state = "standby", ""
        self._closed = threading.Event()
        self._in_use = threading.Lock()

    def state(self) -> tuple[str, str]:
        """`ready`, `standby` or `refused`, and any message for the user.

        A worker is on standby until it has cores, and a GPU if it needs one, to itself.
        """
        if self._state[0] == "standby" and (self._gpus or self._requirements.device == "cpu"):
            with self._in_use:
                if not self._closed.is_set():
                    self._state = self._claim_hardware()
        return self._state

    def _claim_hardware(self) -> tuple[str, str]:
        needs, host = self._requirements, socket.gethostname()
        n_slots = self._cores // needs.threads
        affinity = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        # SLURM numbers the GPUs from 0 in each of its jobs.
        gpu_scope = [needs.run_id, host, "gpu", os.environ.get("SLURM_JOB_ID")]
        with ExitStack() as claims:
            gpu = _claim_one(claims, gpu_scope, self._gpus) if self._gpus else ""
            if gpu is None:
                return "standby", ""
            slot = _claim_one(claims, [needs.run_id, host, affinity], map(str, range(n_slots)))
            if slot is None:
                return "standby", f"a host has more workers than its cores hold; {n_slots} run"
            self._resources.push(claims.pop_all())
        name = ", ".join(filter(None, [machine.describe_machine(), self._gpus.get(gpu)]))
        self._supervisor = Supervisor(self._code, needs.threads, gpu, name)
        self._resources.callback(self._supervisor.close)
        if (int(slot) + 1) * needs.memory_limit > machine.usable_memory():
            return "ready", (
                f"a host has less than the memory limit of {needs.memory_limit // MIB:,} MiB "
                "for each of its jobs; give a lower --memory-limit"
            )
        return "ready", ""

    def run(
        self,
        request: FitRequest | FunctionCall,
        table_key: str,
        table_pieces: Callable[[], Iterable[bytes]],
    ) -> FitResult | None:
        """None if this worker cannot run it. `table_pieces` is called only for a new table."""
        result = None
        with _JOB_LOCK, self._in_use:
            if self._supervisor and self._state[0] == "ready" and not self._closed.is_set():
                try:
                    if self._table.key != table_key:
                        self._table.replace(table_key, table_pieces())
                    memory.trim()  # of the buffers in which the request arrived
                    result = self._supervisor.run(request, self._table)
                except Exception as error:  # a fault of the worker's own, such as a full disk
                    self._state = "refused", one_line(error)
        if result is not None and result.status == "crashed":
            # A batch system may be ending every process here. Then the job is lost, not crashed.
            self._closed.wait(_SHUTDOWN_WAIT_SECONDS)
        if self._closed.is_set():
            raise ProcessLookupError
        return result

    def close(self) -> None:
        """End any running job, and free all that the session holds. Any thread may call this."""
        self._closed.set()
        if self._supervisor is not None:
            self._supervisor.interrupt()
        with self._in_use:
            self._resources.close()


def _claim_one(claims: ExitStack, scope: object, candidates: Iterable[str]) -> str | None:
    """Claim the first candidate that no other worker on this host has claimed.

    A claim is a socket's name: it needs no shared folder, and it ends when its process does.
    """
    for candidate in candidates:
        name = f"grovebench-{digest(scope, candidate)}"
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0{name}" if sys.platform == "linux" else f"/tmp/{name}")
        except OSError:
            claim.close()
        else:
            claims.enter_context(claim)
            return candidate
    return None


class _TableOnDisk:
    """A table's pickled blocks of columns, in a file so that only a job's rows take memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.key: str | None = None

    def replace(self, key: str, pieces: Iterable[bytes]) -> None:
        with self._path.open("wb") as file:
            file.writelines(pieces)
        self.key = key
        memory.release_unused()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        with self._path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)
