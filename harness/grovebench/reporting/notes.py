"""What a reader must know before trusting a report: what it leaves out, and every warning."""

import re
from collections import defaultdict
from collections.abc import Iterator

from grovebench.data.catalog import distinct_names
from grovebench.ranking.leaderboard import Board, Leaderboard
from grovebench.ranking.listing import first_few, in_words
from grovebench.reporting.blocks import counted
from grovebench.store.record import RunRecord

_SHARD_FLAG = re.compile(r" --shard (\d{1,6})/(\d{1,6})(?= |$)")
_TASK_FLAG = re.compile(r" --task[ =]")
_LOOPBACK_API = re.compile(r"OpenML's API at https?://(127\.[\d.]+|localhost|\[::1\])[:/][^;\s]*")
_MAX_TASKS_NAMED = 10
_MAX_SHARDS_NAMED = 20
_MAX_PACKAGES_NAMED = 8


def notes_on(record: RunRecord, leaderboard: Leaderboard) -> list[str]:
    """Returns every warning that a reader of these results should see."""
    return [*notes_on_boards(record, leaderboard), *task_warnings(record)]


def notes_on_boards(record: RunRecord, leaderboard: Leaderboard) -> list[str]:
    notes = [*record.remarks, *record.notes_on_edited_files(), *leaderboard.notes]
    notes += [*record.notes_on_imports(), *_shard_notes(record)]
    notes += dict.fromkeys(note for b in leaderboard.boards for note in on_timing(record, b))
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


def _shard_notes(record: RunRecord) -> Iterator[str]:
    """Warns of shards that are missing, and of shards that have no seed in common."""
    seeds: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for run in record.metadata.commands:
        for shard, n_shards in _SHARD_FLAG.findall(run.command):
            seeds[int(n_shards)][int(shard)].add(run.seed)
    for n_shards, by_shard in seeds.items():
        if absent := [str(shard) for shard in range(1, n_shards + 1) if shard not in by_shard]:
            named = first_few(absent, _MAX_SHARDS_NAMED)
            yield f"These results lack {len(absent)} of {n_shards} shards: " + named + "."
        if not set.intersection(*by_shard.values()):
            yield "The shards ran with different seeds."


def on_timing(record: RunRecord, board: Board) -> list[str]:
    """Returns what would make a row of the timing board mislead."""
    jobs = board.data.timed
    on_gpu = jobs.loc[jobs["device"] == "cuda", ["model", "model_hash"]].drop_duplicates()
    for label, model_hash in on_gpu.to_numpy():
        inputs = record.metadata.models.get(model_hash)
        if re.match(r"catboost($|[: ])", inputs.text if inputs else label):
            return [
                "CatBoost fits on the GPU but predicts on the CPU, so the predict times of its "
                "cuda rows are CPU times."
            ]
    return []


def task_warnings(record: RunRecord) -> list[str]:
    """Returns what was found in each task's table when it was loaded."""
    tasks = record.results[["task", "task_ref"]].drop_duplicates().to_numpy()
    return [
        f"{name}: {warning}"
        for name, reference in tasks
        for warning in record.metadata.tasks[reference].warnings
    ]


def environments(record: RunRecord) -> list[str]:
    """Returns the versions in each environment that a model had to itself."""
    labels_by_versions = defaultdict(list)
    for label, model_hash in record.results[["model", "model_hash"]].drop_duplicates().to_numpy():
        if versions := record.metadata.environments.get(model_hash):
            labels_by_versions[tuple(sorted(versions.items()))].append(label)
    notes = []
    for resolved, labels in labels_by_versions.items():
        # Python comes first, and then any package that a model is named for.
        ordered = sorted(
            resolved,
            key=lambda item: (item[0] != "python", not item[0].startswith(tuple(labels))),
        )
        named = first_few([f"{name} {version}" for name, version in ordered], _MAX_PACKAGES_NAMED)
        notes.append(f"The environment of {in_words(labels, 'and')}: " + named)
    return notes


def absent_tasks(record: RunRecord) -> list[str]:
    tasks = record.metadata.tasks
    names = distinct_names({reference: task.name for reference, task in tasks.items()})
    covered = set(record.results["task_ref"])
    by_cause = defaultdict(list)
    for reference, task in tasks.items():
        if reference not in covered:
            by_cause[task.missing].append(names[reference])
    return [
        (f"Missing ({cause}): " if cause else "Not included: ") + first_few(group, _MAX_TASKS_NAMED)
        for cause, group in by_cause.items()
    ]


def provenance(record: RunRecord) -> list[str]:
    by_origin = defaultdict(list)
    for task, reference in record.results[["task", "task_ref"]].drop_duplicates().to_numpy():
        origin = record.metadata.tasks[reference].origin
        # A loopback address means nothing to a reader on another machine.
        by_origin[_LOOPBACK_API.sub("a local mirror of OpenML's API", origin)].append(task)
    notes = []
    for origin, tasks in by_origin.items():
        of_tasks = " of " + first_few(tasks, _MAX_TASKS_NAMED) if len(by_origin) > 1 else ""
        if origin:
            notes.append("Data and splits" + of_tasks + f": {origin}")
    machines = "; ".join(filter(None, record.results["machine"].unique()))
    return [*notes, f"Machine: {machines}"] if machines else notes
