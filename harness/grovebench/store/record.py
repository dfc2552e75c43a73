"""What a folder knows: its results, and the metadata about the run that `run.json` shows."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from grovebench.contracts.errors import InputError, one_line
from grovebench.scoring import MetricMetadata

FORMAT_VERSION = 2


@dataclass(kw_only=True)
class TaskMetadata:
    name: str
    origin: str = ""
    missing: str = ""


@dataclass(kw_only=True)
class Command:
    """One command that ran jobs. On a cluster `workers` is 0, since they come and go."""

    command: str
    started: str
    workers: int
    threads: int
    seed: int
    time_limit: float
    memory_limit_mb: int
    cpu: str
    gpus: list[str]
    packages: dict[str, str]


@dataclass(kw_only=True)
class RunMetadata:
    """`tasks` holds all the suites' tasks by reference, whether they ran or not."""

    suites: list[str] = field(default_factory=list)
    metric: str | None = None
    notes: list[str] = field(default_factory=list)
    jobs_not_run: int = 0
    commands: list[Command] = field(default_factory=list)
    tasks: dict[str, TaskMetadata] = field(default_factory=dict)
    metrics: dict[str, MetricMetadata] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes, file: Path) -> "RunMetadata":
        try:
            data: dict[str, Any] = json.loads(text)
            refuse_newer_format(data.pop("format"), file)
            data["commands"] = [Command(**command) for command in data["commands"]]
            data["tasks"] = {ref: TaskMetadata(**task) for ref, task in data["tasks"].items()}
            data["metrics"] = {
                key: MetricMetadata(**metadata) for key, metadata in data["metrics"].items()
            }
            return cls(**data)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{file} does not describe a run: {one_line(error)}") from error


@dataclass(frozen=True)
class RunRecord:
    """`results` has the columns of `results.csv`, and `job` and `details` if from a database.

    `remarks` says what was renamed or left out when folders were joined.
    """

    results: pd.DataFrame
    metadata: RunMetadata
    remarks: Sequence[str] = ()


def refuse_newer_format(version: int, file: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{file} has format {version}, and this grovebench reads up to {FORMAT_VERSION}: "
            "upgrade grovebench"
        )
