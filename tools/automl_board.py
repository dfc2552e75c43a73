"""Makes `results/cc18-automl`: the rows of `results/cc18` among those that others published.

`make publish` calls `refresh`, which renews our rows and keeps the imported ones. To import those
again, as after a change to the suite's tasks, give this script the two files in `CREDITS`.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from grovebench.data.suite import find_suite
from grovebench.models.imported import IMPORTED_FROM, is_imported
from grovebench.registry import Registry
from grovebench.scoring import AUTO, choose_metrics
from grovebench.store import folder, results_table
from grovebench.store.merge import merge_records
from grovebench.store.record import RunRecord

BOARD = "cc18-automl"
CREDITS = {
    "amlb_2019_1h.csv.gz": (
        "These scores are from the AutoML Benchmark of Gijsbers et al., 2019, in which each system "
        "had 8 cores. The file is reports/old/tables/1h/all_results.csv in "
        "github.com/openml/automlbenchmark at dfe8d218, copyright 2018 OpenML, under the MIT "
        "licence."
    ),
    "autogluon_v1.csv.gz": (
        "These scores are from AutoGluon's developers, and mostly of builds just before release "
        "1.0. The file is v1_results/autogluon_v1.csv in github.com/Innixma/autogluon-benchmark "
        "at 7340e78d, under the Apache-2.0 licence."
    ),
}
_NOTES = [
    "This board puts our rows of the cc18 board among AutoML systems whose scores others "
    "published. The budgets are far from equal: each of our rows is one untuned model "
    "on one thread, while the systems had 8 cores, and from 5 minutes to 4 hours a fold. The "
    "systems optimised AUC or log-loss, which rank this board. Our models were given the metric "
    "{metric}. Some methods in our tree models were first tried on CC18 tasks, so their scores "
    "here may lean high.",
    "These tasks are in both files and on the cc18 board, whose page says where its "
    "data and splits came from. segment is left out, since AMLB in 2019 kept the columns that "
    "OpenML marks as ignored. Of each imported job this folder keeps the score that ranks it and "
    "its accuracy, unchanged. The data belongs to its authors, whom OpenML lists.",
]
_FAILURE = "its file gives no result"


def import_files(root: Path, files: Sequence[Path]) -> None:
    registry = Registry()
    theirs = {file: folder.read_record(file, registry) for file in files}
    ours = root / "results" / "cc18"
    tasks = [entry.ref for entry in find_suite(BOARD).tasks]
    joined = merge_records({ours: folder.read_record(ours, registry), **theirs}, tasks=tasks)
    rows, metadata = joined.results[is_imported(joined.results)].copy(), joined.metadata
    ranked_by = rows["problem"].map(choose_metrics(AUTO, {}))
    for name in metadata.metrics.keys() - {"accuracy"}:
        rows[name] = rows[name].where(ranked_by == name)
    rows["error"] = rows["error"].where(rows["status"] == "ok", _FAILURE)
    for model_id, file in rows.groupby("model_id")[IMPORTED_FROM].first().items():
        metadata.imports[model_id].credit = CREDITS[file]
    # The other remarks are about the join with the whole of cc18, and not about this board.
    metadata.remarks = [
        *(remark for record in theirs.values() for remark in record.metadata.remarks),
        *(remark for remark in metadata.remarks if remark.about),
    ]
    _write(root, _with_our_rows(root, RunRecord(rows, metadata)))


def refresh(root: Path) -> None:
    _write(root, refreshed(root))


def refreshed(root: Path) -> RunRecord:
    board = folder.read_record(root / "results" / BOARD, Registry())
    return _with_our_rows(root, replace(board, results=board.results[is_imported(board.results)]))


def _with_our_rows(root: Path, imported: RunRecord) -> RunRecord:
    ours = folder.read_record(root / "results" / "cc18", Registry())
    references = [entry.ref for entry in find_suite(BOARD).tasks]
    rows = pd.concat([ours.results[ours.results["task_ref"].isin(references)], imported.results])
    if (rows.groupby(["task_ref", "repeat", "fold"])["split_hash"].nunique() > 1).any():
        raise SystemExit(f"results/cc18 has other splits than {BOARD}; import its files again")
    metric = ours.metadata.metric or "accuracy"
    metadata = replace(
        ours.metadata,
        suites=[BOARD],
        metric=AUTO,
        notes=[note.format(metric=metric) for note in _NOTES],
        tasks={reference: ours.metadata.tasks[reference] for reference in references},
        imports=imported.metadata.imports,
        remarks=imported.metadata.remarks,
        jobs_not_run=0,
    )
    return RunRecord(folder.arranged(rows.fillna({IMPORTED_FROM: ""}), metadata), metadata)


def _write(root: Path, record: RunRecord) -> None:
    """`make publish` draws the pages from these two files."""
    directory = root / "results" / BOARD
    files = {
        folder.RESULTS: results_table.to_csv(results_table.public_columns(record.results)),
        folder.METADATA: record.with_paths_from(directory).metadata.to_json(),
    }
    folder.write_files(directory, {name: text.encode() for name, text in files.items()})


if __name__ == "__main__":
    import_files(Path(__file__).parents[1], [Path(file) for file in sys.argv[1:]])
