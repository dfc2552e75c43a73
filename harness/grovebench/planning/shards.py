"""`--shard I/N`: a share of the splits that follows from the command alone."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from grovebench.contracts.errors import InputError
from grovebench.planning.jobs import Job

_IN_COMMAND = re.compile(r" --shard (\d{1,6})/(\d{1,6})(?= |$)")
_MOST_NAMED = 20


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


def shard_notes(commands: Iterable[tuple[str, int]]) -> list[str]:
    """What is amiss with the shards of these commands, each given with its seed."""
    seeds: dict[int, dict[int, set[int]]] = {}
    for command, seed in commands:
        for number, count in _IN_COMMAND.findall(command):
            seeds.setdefault(int(count), {}).setdefault(int(number), set()).add(seed)
    notes = []
    for count, present in seeds.items():
        if absent := [str(number) for number in range(1, count + 1) if number not in present]:
            named = ", ".join(absent[:_MOST_NAMED]) + ", ..." * (len(absent) > _MOST_NAMED)
            notes.append(f"These results lack {len(absent)} of {count} shards: {named}.")
        if not set.intersection(*present.values()):
            notes.append("The shards ran with different seeds.")
    return notes
