"""A whole report: what it covers, where it came from, and its boards."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from grovebench.data.catalog import distinct_names
from grovebench.ranking.leaderboard import Board, Leaderboard
from grovebench.reporting import boards, findings
from grovebench.reporting.blocks import Block, Bullets, Code, Heading, Paragraph, counted
from grovebench.reporting.pictures import pictures_of
from grovebench.reporting.tuning_table import tuning_blocks
from grovebench.store.record import RunRecord

_MOST_TASKS_NAMED = 15
_IN_COMMAND = re.compile(r" --shard (\d{1,6})/(\d{1,6})(?= |$)")
_MOST_NAMED = 20
_MOST_CAUSES_ON_SCREEN = 30
_MOST_CAUSES_ON_PAGE = 300


def for_page(
    record: RunRecord, leaderboard: Leaderboard, drawn: Mapping[str, bytes] | None = None
) -> list[Block]:
    """`drawn` holds the figures' files by path. Without it the page has no figures."""
    blocks: list[Block] = [
        Heading(title_of(record), level=1),
        *map(Paragraph, record.metadata.notes),
        Bullets(_absent_tasks(record) + _origins(record)),
        *_notes(record, leaderboard),
    ]
    for board in leaderboard.boards:
        pictures = pictures_of(board, drawn or {})
        blocks += [
            *boards.accuracy_blocks(board),
            *boards.column_legend(board),
            *findings.elo_caveats(board.accuracy),
            *pictures.get("elo", ()),
            *findings.evidence_blocks(board),
            *pictures.get("critical-difference", ()),
            *pictures.get("wins", ()),
            *boards.without_dev_blocks(board),
            *tuning_blocks(board),
            *findings.against_blocks(board),
            *_timing(record, board),
            *pictures.get("fronts", ()),
        ]
    return [
        *blocks,
        *boards.failure_blocks(record.results, _MOST_CAUSES_ON_PAGE),
        *_task_tables(leaderboard),
        *_how_to_reproduce(record),
    ]


def for_terminal(record: RunRecord, leaderboard: Leaderboard) -> list[Block]:
    """The long tables first, so that the boards are what stays on the screen."""
    blocks: list[Block] = [
        Heading(title_of(record), level=1),
        *map(Paragraph, record.metadata.notes),
        Bullets(_absent_tasks(record)),
        *_task_tables(leaderboard),
        *boards.failure_blocks(record.results, _MOST_CAUSES_ON_SCREEN),
    ]
    for board in leaderboard.boards:
        blocks += boards.accuracy_blocks(board)
        blocks += findings.elo_caveats(board.accuracy)
        blocks += findings.evidence_blocks(board)
        blocks += _timing(record, board)
        blocks += tuning_blocks(board)
    for board in leaderboard.boards:
        blocks += findings.against_blocks(board)
    return blocks + _notes(record, leaderboard)


def notes_on(record: RunRecord, leaderboard: Leaderboard) -> list[str]:
    notes = [*record.remarks, *leaderboard.notes]
    notes += shard_notes((command.command, command.seed) for command in record.metadata.commands)
    if waiting := record.metadata.jobs_not_run:
        notes.append(f"The run is unfinished, with {counted(waiting, 'job')} still to do.")
    return notes


def title_of(record: RunRecord) -> str:
    covered = record.results["task_ref"].nunique()
    total = counted(len(record.metadata.tasks), "task")
    return f"{' + '.join(record.metadata.suites)}: {covered} of {total}"


def _absent_tasks(record: RunRecord) -> list[str]:
    tasks = record.metadata.tasks
    names = distinct_names({reference: task.name for reference, task in tasks.items()})
    covered = set(record.results["task_ref"])
    by_cause = defaultdict(list)
    for reference, task in tasks.items():
        if reference not in covered:
            by_cause[task.missing].append(names[reference])
    lines = [f"Missing ({cause}): {', '.join(group)}" for cause, group in by_cause.items() if cause]
    if left_out := by_cause.get(""):
        few = len(left_out) <= _MOST_TASKS_NAMED
        lines.append(
            f"Not included: {', '.join(left_out) if few else counted(len(left_out), 'task')}"
        )
    return lines


def _origins(record: RunRecord) -> list[str]:
    references = record.results["task_ref"].unique()
    origins = dict.fromkeys(record.metadata.tasks[reference].origin for reference in references)
    lines = {
        "Data and splits": " / ".join(filter(None, origins)),
        "Machine": "; ".join(record.results["machine"].unique()),
    }
    return [f"{label}: {text}" for label, text in lines.items() if text]


def _how_to_reproduce(record: RunRecord) -> list[Block]:
    commands = record.metadata.commands
    if not commands:
        return []
    settings = dict.fromkeys(
        f"{_workers(command.workers)} of {counted(command.threads, 'thread')}, "
        f"seed {command.seed}, {command.time_limit:g} s and {command.memory_limit_mb:,} MiB a job"
        for command in commands
    )
    packages = dict.fromkeys(
        f"{name} {version}" for run in commands for name, version in run.packages.items()
    )
    return [
        Heading("How to reproduce"),
        Code(list(dict.fromkeys(command.command for command in commands))),
        Paragraph(f"Settings: {'; '.join(settings)}."),
        Paragraph(f"Software: {', '.join(packages)}."),
        Paragraph("grovebench report recomputes every table and figure from results.csv."),
    ]


def _workers(count: int) -> str:
    return counted(count, "worker") if count else "cluster workers"


def _timing(record: RunRecord, board: Board) -> list[Block]:
    return boards.timing_blocks(board, mark_machines=record.results["machine"].nunique() > 1)


def _notes(record: RunRecord, leaderboard: Leaderboard) -> list[Block]:
    notes = notes_on(record, leaderboard)
    if not leaderboard.boards:
        notes.append("There is nothing to rank.")
    return [Heading("Notes"), Bullets(notes)] if notes else []


def _task_tables(leaderboard: Leaderboard) -> list[Block]:
    return [block for board in leaderboard.boards for block in boards.task_blocks(board)]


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
