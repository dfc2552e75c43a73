"""`--shard I/N`: a share of the splits that follows from the command alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from grovebench.contracts.errors import InputError
from grovebench.planning.jobs import Job


@dataclass(frozen=True)
class Shard:
    number: int
    count: int

    @classmethod
    def parse(cls, text: object) -> "Shard":
        found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", str(text))
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise InputError(f"--shard must be I/N with I from 1 to N, such as 2/8, not {text!r}")
        return cls(int(found[1]), int(found[2]))

    @property
    def folder_ending(self) -> str:
        return f"-shard-{self.number}-of-{self.count}"

    def share(self, jobs: Sequence[Job], task_position: int) -> list[Job]:
        """Of one task's jobs. A split's models stay together, and are timed on one machine.

        Nothing rests on the other tasks' splits, since one shard may fail to load a task.
        """
        start = task_position * (max(job.split_index for job in jobs) + 1)
        return [job for job in jobs if (start + job.split_index) % self.count == self.number - 1]
