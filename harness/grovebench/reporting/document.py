"""A whole report: what it covers, where it came from, and its boards."""

from collections import defaultdict

from grovebench.planning.catalog import distinct_names
from grovebench.ranking.leaderboard import Leaderboard
from grovebench.reporting import boards
from grovebench.reporting.blocks import Block, Bullets, Code, Heading, Paragraph, counted
from grovebench.store.record import Record

_MOST_TASKS_NAMED = 15


def for_page(record: Record, leaderboard: Leaderboard) -> list[Block]:
    return [
        _title(record),
        *map(Paragraph, record.facts.notes),
        Bullets(_absent_tasks(record) + _provenance(record)),
        *_commands(record),
        *_headline_boards(record, leaderboard),
        *boards.failure_blocks(record.results),
        *_task_tables(leaderboard),
    ]


def for_terminal(record: Record, leaderboard: Leaderboard) -> list[Block]:
    """The long tables first, so that the boards are what stays on the screen."""
    return [
        _title(record),
        *map(Paragraph, record.facts.notes),
        Bullets(_absent_tasks(record)),
        *_task_tables(leaderboard),
        *boards.failure_blocks(record.results),
        *_headline_boards(record, leaderboard),
    ]


def notes_on(record: Record, leaderboard: Leaderboard) -> list[str]:
    notes = [*record.remarks, *leaderboard.notes]
    if waiting := record.facts.jobs_not_run:
        notes.append(f"The run is unfinished, with {counted(waiting, 'job')} still to do.")
    return notes


def _title(record: Record) -> Heading:
    covered = record.results["task_ref"].nunique()
    total = counted(len(record.facts.tasks), "task")
    return Heading(f"{' + '.join(record.facts.suites)}: {covered} of {total}", level=1)


def _absent_tasks(record: Record) -> list[str]:
    tasks = record.facts.tasks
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


def _provenance(record: Record) -> list[str]:
    facts, results = record.facts, record.results
    origins = dict.fromkeys(facts.tasks[ref].origin for ref in results["task_ref"].unique())
    settings = dict.fromkeys(
        f"{counted(command.workers, 'worker')} of {counted(command.threads, 'thread')}, "
        f"seed {command.seed}, {command.time_limit:g} s and {command.memory_limit_mb:,} MiB a job"
        for command in facts.commands
    )
    packages = dict.fromkeys(
        f"{name} {version}" for run in facts.commands for name, version in run.packages.items()
    )
    lines = {
        "Data and splits": " / ".join(filter(None, origins)),
        "Machine": "; ".join(results["machine"].unique()),
        "Settings": "; ".join(settings),
        "Software": ", ".join(packages),
    }
    return [f"{label}: {text}" for label, text in lines.items() if text]


def _commands(record: Record) -> list[Block]:
    commands = list(dict.fromkeys(command.command for command in record.facts.commands))
    return [Paragraph("Made by:"), Code(commands)] if commands else []


def _headline_boards(record: Record, leaderboard: Leaderboard) -> list[Block]:
    several_machines = record.results["machine"].nunique() > 1
    blocks: list[Block] = []
    for board in leaderboard.boards:
        blocks += boards.accuracy_blocks(board)
        blocks += boards.timing_blocks(board, mark_machines=several_machines)
    if not leaderboard.boards:
        blocks.append(Paragraph("There is nothing to rank."))
    if notes := notes_on(record, leaderboard):
        blocks += [Heading("Notes"), Bullets(notes)]
    return blocks


def _task_tables(leaderboard: Leaderboard) -> list[Block]:
    return [block for board in leaderboard.boards for block in boards.task_blocks(board)]
