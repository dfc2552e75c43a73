"""Assembles a whole report as blocks: what it covers, where it came from, and its boards."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from grovebench.data.catalog import distinct_names
from grovebench.ranking.leaderboard import Board, Leaderboard
from grovebench.reporting import significance_text, tables
from grovebench.reporting.blocks import Block, Bullets, Code, Heading, Image, Paragraph, counted
from grovebench.store.folder import figure_path
from grovebench.store.record import RunRecord

_SHARD_FLAG = re.compile(r" --shard (\d{1,6})/(\d{1,6})(?= |$)")
_TASK_FLAG = re.compile(r" --task[ =]")
_MAX_TASKS_NAMED = 15
_MAX_SHARDS_NAMED = 20

_ELO_CAPTION = (
    "Elo, with its 95% interval from a bootstrap over tasks. The scale may leave out what lies "
    "far from the rest."
)
_ONE_TASK_ELO_CAPTION = "Elo. A single task gives no interval."
_WINS_CAPTION = (
    "The share of their battles that the row's model wins against the column's, ties counting "
    "half. A star marks a pair that is told apart."
)
_PARETO_CAPTION = (
    "Up and to the left is better. A model is on the front unless another is as accurate and "
    "as fast, and better in one. Each name belongs to the points at its height."
)
_TUNING_CAPTION = (
    "The Elo that each tuned model would have if its search had stopped earlier, with the trial "
    "that was then best on the inner folds. Each point is rated against the board's other rows, "
    "whose ratings are held fixed. Times are medians over tasks. A triangle is off the scale."
)


def for_page(
    record: RunRecord, leaderboard: Leaderboard, figures: Mapping[str, bytes] | None = None
) -> list[Block]:
    """Returns the full report. It shows the `figures`, which are file contents by path."""
    blocks = _opening(record, _absent_tasks(record) + _provenance(record))
    blocks += _notes_section(record, leaderboard)
    for board in leaderboard.boards:
        blocks += _board_on_page(board, record, figures or {})
    blocks += tables.failure_section(record.results, max_causes=300)
    for board in leaderboard.boards:
        blocks += tables.by_task_section(board)
    return blocks + _how_to_reproduce(record)


def _board_on_page(board: Board, record: RunRecord, figures: Mapping[str, bytes]) -> list[Block]:
    def image(kind: str, title: str, caption: str) -> list[Block]:
        path = figure_path(board.name, kind, "svg")
        return [Image(path, figures[path].decode(), title, caption)] if path in figures else []

    has_intervals = board.accuracy["elo_low"].notna().any()
    blocks = tables.accuracy_section(board, with_legend=True)
    blocks += image("elo", "Elo", _ELO_CAPTION if has_intervals else _ONE_TASK_ELO_CAPTION)
    blocks += significance_text.summary_section(board)
    if board.tests is not None:
        caption = significance_text.critical_difference_caption(board.tests)
        blocks += image("critical-difference", "Critical-difference diagram", caption)
    blocks += image("wins", "Win matrix", _WINS_CAPTION)
    blocks += tables.without_dev_section(board)
    blocks += tables.tuning_section(board)
    blocks += image("tuning", "Elo against trials and against time", _TUNING_CAPTION)
    blocks += tables.ensemble_section(board, record.metadata.ensemble)
    blocks += significance_text.against_section(board)
    blocks += tables.timing_section(board, mark_machines=_has_several_machines(record))
    return blocks + image("fronts", "Accuracy against time", _PARETO_CAPTION)


def for_terminal(record: RunRecord, leaderboard: Leaderboard) -> list[Block]:
    """Returns a shorter report. The long tables come first, so the boards stay on the screen."""
    blocks = _opening(record, _absent_tasks(record))
    for board in leaderboard.boards:
        blocks += tables.by_task_section(board)
    blocks += tables.failure_section(record.results, max_causes=30)
    for board in leaderboard.boards:
        blocks += tables.accuracy_section(board, with_legend=False)
        blocks += significance_text.summary_section(board)
        blocks += tables.timing_section(board, mark_machines=_has_several_machines(record))
        blocks += tables.tuning_section(board)
        blocks += tables.ensemble_section(board, record.metadata.ensemble)
    for board in leaderboard.boards:
        blocks += significance_text.against_section(board)
    return blocks + _notes_section(record, leaderboard)


def title_of(record: RunRecord) -> str:
    covered = record.results["task_ref"].nunique()
    total = counted(len(record.metadata.tasks), "task")
    return f"{' + '.join(record.metadata.suites)}: {covered} of {total}"


def _opening(record: RunRecord, bullets: list[str]) -> list[Block]:
    title = Heading(title_of(record), level=1)
    return [title, *map(Paragraph, record.metadata.notes), Bullets(bullets)]


def _has_several_machines(record: RunRecord) -> bool:
    return bool(record.results["machine"].nunique() > 1)


def _absent_tasks(record: RunRecord) -> list[str]:
    tasks = record.metadata.tasks
    names = distinct_names({reference: task.name for reference, task in tasks.items()})
    covered = set(record.results["task_ref"])
    by_cause = defaultdict(list)
    for reference, task in tasks.items():
        if reference not in covered:
            by_cause[task.missing].append(names[reference])
    lines = [f"Missing ({cause}): {', '.join(group)}" for cause, group in by_cause.items() if cause]
    if len(left_out := by_cause[""]) > _MAX_TASKS_NAMED:
        lines.append(f"Not included: {counted(len(left_out), 'task')}")
    elif left_out:
        lines.append(f"Not included: {', '.join(left_out)}")
    return lines


def _provenance(record: RunRecord) -> list[str]:
    references = record.results["task_ref"].unique()
    origins = dict.fromkeys(record.metadata.tasks[reference].origin for reference in references)
    lines = {
        "Data and splits": " / ".join(filter(None, origins)),
        "Machine": "; ".join(record.results["machine"].unique()),
    }
    return [f"{label}: {text}" for label, text in lines.items() if text]


def _how_to_reproduce(record: RunRecord) -> list[Block]:
    if not (commands := record.metadata.commands):
        return []
    settings = dict.fromkeys(
        f"{counted(run.workers, 'worker') if run.workers else 'cluster workers'} of "
        f"{counted(run.threads, 'thread')}, seed {run.seed}, {run.time_limit:g} s and "
        f"{run.memory_limit_mb:,} MiB a job"
        for run in commands
    )
    packages = dict.fromkeys(
        f"{name} {version}" for run in commands for name, version in run.packages.items()
    )
    return [
        Heading("How to reproduce"),
        Code(list(dict.fromkeys(run.command for run in commands))),
        Paragraph(f"Settings: {'; '.join(settings)}."),
        Paragraph(f"Software: {', '.join(packages)}."),
        Paragraph("grovebench report recomputes every table and figure from results.csv."),
    ]


def notes_on(record: RunRecord, leaderboard: Leaderboard) -> list[str]:
    """Returns every warning that a reader of these results should see."""
    notes = [*record.remarks, *record.notes_on_edited_files(), *leaderboard.notes]
    notes += _shard_notes(record)
    if _budget_ran_out(record):
        notes.append(
            f"The budget ran out, so the boards cover {leaderboard.n_tasks:,} of "
            f"{counted(len(record.metadata.tasks), 'task')} and "
            f"{counted(leaderboard.n_splits, 'split')}. Cheap tasks ran first, so the results "
            "lean to small tables. Run the same command again to carry on."
        )
    elif waiting := record.metadata.jobs_not_run:
        notes.append(f"The run is unfinished, with {counted(waiting, 'job')} still to do.")
    return notes


def _budget_ran_out(record: RunRecord) -> bool:
    commands = [run.command for run in record.metadata.commands if run.budget is not None]
    if not commands:
        return False
    if record.metadata.jobs_not_run:
        return True
    # A command that names its tasks leaves the suite's other tasks out by choice.
    if all(_TASK_FLAG.search(command) for command in commands):
        return False
    # A task with an origin was loaded, so only a shard or a narrowed report can lack it.
    covered = set(record.results["task_ref"])
    return any(
        reference not in covered and not task.missing and not task.origin
        for reference, task in record.metadata.tasks.items()
    )


def _notes_section(record: RunRecord, leaderboard: Leaderboard) -> list[Block]:
    notes = notes_on(record, leaderboard)
    if not leaderboard.boards:
        notes.append("There is nothing to rank.")
    return [Heading("Notes"), Bullets(notes)] if notes else []


def _shard_notes(record: RunRecord) -> Iterator[str]:
    """Warns of shards that are missing, and of shards that have no seed in common."""
    seeds: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for run in record.metadata.commands:
        for shard, n_shards in _SHARD_FLAG.findall(run.command):
            seeds[int(n_shards)][int(shard)].add(run.seed)
    for n_shards, by_shard in seeds.items():
        if absent := [str(shard) for shard in range(1, n_shards + 1) if shard not in by_shard]:
            named = ", ".join(absent[:_MAX_SHARDS_NAMED])
            if len(absent) > _MAX_SHARDS_NAMED:
                named += ", ..."
            yield f"These results lack {len(absent)} of {n_shards} shards: {named}."
        if not set.intersection(*by_shard.values()):
            yield "The shards ran with different seeds."
