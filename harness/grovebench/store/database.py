"""`run.db`: every result ever stored, and a plan that says which of them the run shows."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from grovebench.contracts.errors import InputError, one_line
from grovebench.fit_request import FitResult
from grovebench.jobs import Job, TaskSummary
from grovebench.models.config import ModelConfig
from grovebench.models.identity import TUNED_SUFFIXES
from grovebench.schema import MIB
from grovebench.scoring import GPU_MEMORY, Predictions
from grovebench.store.record import FORMAT_VERSION, RunMetadata, refuse_newer_format
from grovebench.store.results_table import FIXED_COLUMNS, ORIGINAL_COLUMNS, TUNING_COLUMNS

FILE_NAME = "run.db"
_APPLICATION_ID = int.from_bytes(b"grvb")
_SQL_TYPES = {str: "TEXT", int: "INTEGER", float: "REAL"}
_COLUMNS = ", ".join(f"{name} {_SQL_TYPES[kind]}" for name, kind in ORIGINAL_COLUMNS.items())
_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (json TEXT NOT NULL);
CREATE TABLE plan (
    job TEXT PRIMARY KEY, task_ref TEXT, task_identity TEXT, model TEXT, problem TEXT, variant TEXT
);
CREATE INDEX plan_by_task ON plan (task_ref);
CREATE TABLE results (
    job TEXT PRIMARY KEY, {_COLUMNS}, memory_limit INTEGER, scores TEXT, details TEXT
);
CREATE TABLE predictions (
    job TEXT PRIMARY KEY, classes TEXT, of_constant INTEGER,
    row_numbers BLOB, labels BLOB, predicted BLOB, probabilities BLOB
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = 1;
COMMIT;
"""
# Each brings its format to the next. Only a run applies them: a reader leaves a folder as it is.
_MIGRATIONS = {
    1: """CREATE TABLE searches (
        job TEXT PRIMARY KEY, tune_base TEXT, tune_metric TEXT, tune_trials INTEGER,
        tune_finished INTEGER, tune_parameters TEXT
    )""",
    2: """ALTER TABLE results ADD COLUMN model_id TEXT DEFAULT '';
        ALTER TABLE results ADD COLUMN plugin_distribution TEXT DEFAULT '';
        ALTER TABLE results ADD COLUMN plugin_version TEXT DEFAULT '';
        ALTER TABLE results ADD COLUMN run_seed INTEGER DEFAULT 0;
        ALTER TABLE results ADD COLUMN first_label TEXT;
        ALTER TABLE searches ADD COLUMN tune_curve TEXT DEFAULT '';
        ALTER TABLE searches ADD COLUMN search TEXT;
        CREATE TABLE logs (job TEXT PRIMARY KEY, output TEXT, curve TEXT);
        CREATE TABLE search_labels (search TEXT PRIMARY KEY, labels BLOB);
        CREATE TABLE trials (
            search TEXT, number INTEGER, status TEXT, memory_limit INTEGER, summary TEXT,
            out_of_fold BLOB, test BLOB, PRIMARY KEY (search, number)
        );
        UPDATE results SET first_label = model""",
}
_NO_ROOM = "; the disk may be full. Finished jobs are kept, and the same command resumes"
_NO_ACCESS = "; check that you may write to the file and its folder"
_DAMAGE = "; it is left as it is. Move it away, and report can still read the folder's results.csv"
_ADVICE = {
    sqlite3.SQLITE_FULL: _NO_ROOM,
    sqlite3.SQLITE_IOERR: _NO_ROOM,
    sqlite3.SQLITE_READONLY: _NO_ACCESS,
    sqlite3.SQLITE_CANTOPEN: _NO_ACCESS,
    sqlite3.SQLITE_CORRUPT: _DAMAGE,
    sqlite3.SQLITE_NOTADB: _DAMAGE,
}


@dataclass(frozen=True)
class Result:
    """A finished job, as it is stored."""

    job: Job
    fit: FitResult
    predictions: Predictions | None = None
    scores: Mapping[str, float] = field(default_factory=dict)


class LabelHistory(NamedTuple):
    """A model's stored results. The last two fields are None if those results are hidden."""

    model_hash: str
    first_label: str
    shown_label: str | None
    variant: str | None


class Database:
    """It uses the rollback journal, since with WAL a copy of the file alone would lack rows."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.path = folder / FILE_NAME
        # Readers open it for writing where they may, to roll back what a killed run left half done.
        address = f"{self.path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
        with self._explaining_errors():
            self._connection = sqlite3.connect(address, uri=True, timeout=120)
        try:
            self._check_format(create)
            if create:
                self._prepare_for_writing()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def metadata(self) -> RunMetadata:
        rows = self._select("SELECT json FROM facts")
        metadata = RunMetadata.from_json(rows[0][0], self.path) if rows else RunMetadata()
        [(metadata.jobs_not_run,)] = self._select(
            "SELECT count(*) FROM plan WHERE job NOT IN (SELECT job FROM results)"
        )
        return metadata

    def results(self) -> pd.DataFrame:
        """The results that the run shows, in the order of the plan, with a column per score."""
        types = FIXED_COLUMNS if self._format() >= 3 else ORIGINAL_COLUMNS
        names = ["job", *types, "details", "scores"]
        columns = ", ".join(f"results.{name}" for name in names)
        rows = self._select(
            f"SELECT {columns} FROM plan JOIN results USING (job) ORDER BY plan.rowid"
        )
        try:
            table = pd.DataFrame(rows, columns=names).astype(types)
            scores = pd.DataFrame([json.loads(text) for text in table.pop("scores")], dtype=float)
            return self._with_searches(pd.concat([table, scores], axis=1))
        except InputError:
            raise
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{self.path} is damaged: {one_line(error)}") from error

    def _with_searches(self, results: pd.DataFrame) -> pd.DataFrame:
        names = ["job", *TUNING_COLUMNS]
        columns = ", ".join(names) if self._format() >= 3 else ", ".join([*names[:-1], "''"])
        rows = self._select(f"SELECT {columns} FROM searches") if self._format() >= 2 else []
        searches = pd.DataFrame(rows, columns=names)
        if not searches["job"].isin(results["job"]).any():
            return results
        texts = {name: "" for name, kind in TUNING_COLUMNS.items() if kind is str}
        return results.merge(searches, on="job", how="left").fillna(texts).astype(TUNING_COLUMNS)

    def statuses(self) -> dict[str, tuple[str, int]]:
        """The status and memory limit of every stored job, shown or not."""
        rows = self._select("SELECT job, status, memory_limit FROM results")
        return {job: (status, memory_limit) for job, status, memory_limit in rows}

    def seconds_per_row(self) -> dict[str, float]:
        """Each model's seconds per training row, over its finished jobs."""
        return dict(
            self._select(
                "SELECT model, total(preprocess_seconds + fit_seconds + predict_seconds) "
                "/ max(total(n_train), 1) FROM results WHERE status = 'ok' GROUP BY model"
            )
        )

    def label_history(self) -> list[LabelHistory]:
        first_label = "first_label" if self._format() >= 3 else "results.model"
        rows = self._select(
            f"SELECT DISTINCT model_hash, {first_label}, plan.model, variant "
            "FROM results LEFT JOIN plan USING (job)"
        )
        return [LabelHistory(*row) for row in rows]

    def planned_tasks(self) -> set[str]:
        return {reference for (reference,) in self._select("SELECT DISTINCT task_ref FROM plan")}

    def shown_jobs(self) -> list[tuple[str, str, str, str, int, int, str]]:
        """The model, problem, variant, task, repeat, fold and device of each shown result."""
        return self._select(
            "SELECT plan.model, plan.problem, variant, plan.task_ref, repeat, fold, device "
            "FROM plan JOIN results USING (job) WHERE status != 'unsupported'"
        )

    def count_searches_of_other_code(self, label: str, default_hash: str) -> int:
        if self._format() < 2:
            return 0
        query = (
            "SELECT count(*) FROM searches JOIN plan USING (job) WHERE model = ? AND tune_base != ?"
        )
        return int(self._select(query, label, default_hash)[0][0])

    def scored_jobs(self) -> list[tuple[str, str]]:
        """Each job that has predictions, shown or not, with its problem."""
        return self._select("SELECT job, problem FROM results JOIN predictions USING (job)")

    def predictions(self, job: str) -> Predictions:
        try:
            [(classes, of_constant, rows, labels, predicted, probabilities)] = self._select(
                "SELECT classes, of_constant, row_numbers, labels, predicted, probabilities "
                "FROM predictions WHERE job = ?",
                job,
            )
            classes = tuple(json.loads(classes))
            stored, used = (_value_type(classes), np.int64 if classes else np.float64)
            if probabilities is not None:
                probabilities = np.frombuffer(probabilities, "<f8").reshape(-1, len(classes))
            return Predictions(
                np.frombuffer(rows, "<i4"),
                np.frombuffer(labels, stored).astype(used),
                np.frombuffer(predicted, stored).astype(used),
                probabilities,
                classes,
                bool(of_constant),
            )
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.path} lacks whole predictions for the job {job}") from error

    def adopt_plan(
        self,
        metadata: RunMetadata,
        tasks: Iterable[TaskSummary],
        models: Iterable[tuple[ModelConfig, str]],
        variants: Mapping[tuple[str, str], str],
        jobs: Iterable[Job],
    ) -> None:
        """Show these jobs, and hide those of a task or model that has changed since.

        Each model comes with its first label, and `variants` is by label and problem. What is
        hidden stays stored, and shows again if the change is undone.
        """
        with self._transaction() as cursor:
            cursor.executemany(
                "DELETE FROM plan WHERE task_ref = ? AND task_identity != ?",
                ((task.reference, task.identity) for task in tasks),
            )
            for model, first_label in models:
                if model.tuning is None:
                    _relabel_and_hide_old_searches(cursor, model, first_label)
            cursor.executemany(
                "DELETE FROM plan WHERE model = ? AND problem = ? AND variant != ?",
                ((*key, variant) for key, variant in variants.items()),
            )
            cursor.executemany(
                "INSERT INTO plan VALUES (?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (job) DO UPDATE SET model = excluded.model",
                map(_plan_row, jobs),
            )
            cursor.execute("DELETE FROM facts")
            cursor.execute("INSERT INTO facts VALUES (?)", [metadata.to_json()])

    def add(self, results: Iterable[Result]) -> None:
        with self._transaction() as cursor:
            for result in results:
                job, fit = result.job, result.fit
                _insert(cursor, "results", _result_row(result))
                if tuning := job.model.tuning:
                    metric = job.settings.metrics[job.task.problem]
                    search = metric, tuning.n_trials, fit.finished_trials, fit.parameters, "", ""
                    _insert(cursor, "searches", (job.id, tuning.default.hash, *search))
                if result.predictions is not None:
                    _insert(cursor, "predictions", (job.id, *_packed(result.predictions)))
                curve = None if fit.curve is None else json.dumps(fit.curve)
                _insert(cursor, "logs", (job.id, fit.output, curve))

    def logs(self) -> dict[str, tuple[str, Any]]:
        """What each shown job printed, and its learning curve or None."""
        query = "SELECT job, output, curve FROM logs JOIN plan USING (job)"
        rows = self._select(query) if self._format() >= 3 else []
        return {job: (output, curve and json.loads(curve)) for job, output, curve in rows}

    def update_scores(self, scores_by_job: Mapping[str, Mapping[str, float]]) -> None:
        with self._transaction() as cursor:
            for job, scores in scores_by_job.items():
                [(old,)] = cursor.execute("SELECT scores FROM results WHERE job = ?", [job])
                merged = _scores_json({**json.loads(old), **scores})
                cursor.execute("UPDATE results SET scores = ? WHERE job = ?", (merged, job))

    def _check_format(self, create: bool) -> None:
        self._select("PRAGMA trusted_schema = OFF")
        if create and not self._select("SELECT 1 FROM sqlite_master"):
            with self._explaining_errors():
                self._connection.executescript(_SCHEMA)
        if self._select("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise InputError(f"{self.path} is not a grovebench database")
        refuse_newer_format(self._format(), self.path)
        # A view or a trigger would be a stranger's program, and so would a virtual table.
        foreign = "type NOT IN ('table', 'index') OR NOT rootpage"
        for (name,) in self._select(f"SELECT name FROM sqlite_master WHERE {foreign}"):
            raise InputError(f"{self.path} holds {name!r}, which grovebench did not write")

    def _prepare_for_writing(self) -> None:
        # Writing to a damaged file could spread the damage to rows that can still be saved.
        if (findings := self._select("PRAGMA quick_check(1)")) != [("ok",)]:
            raise InputError(f"{self.path} is damaged: {' '.join(findings[0][0].split())}")
        self.results()  # reading finds the damage that SQLite cannot see
        self.metadata()
        while (old := self._format()) < FORMAT_VERSION:
            if old not in _MIGRATIONS:
                raise InputError(f"{self.path} is damaged: there is no format {old}")
            with self._explaining_errors():
                self._connection.executescript(
                    f"BEGIN; {_MIGRATIONS[old]}; PRAGMA user_version = {old + 1}; COMMIT;"
                )

    def _format(self) -> int:
        return int(self._select("PRAGMA user_version")[0][0])

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._explaining_errors():
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Cursor]:
        with self._explaining_errors(), self._connection:
            yield self._connection.cursor()

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
            raise InputError(f"cannot use {self.path}: {error}{advice}") from error


def _relabel_and_hide_old_searches(
    cursor: sqlite3.Cursor, model: ModelConfig, first_label: str
) -> None:
    """The tuned rows follow their default, even in a command without `--tune`."""
    for suffix in ("", *TUNED_SUFFIXES):
        label = model.label + suffix
        renamed = cursor.execute(
            "SELECT ?, job FROM results LEFT JOIN searches USING (job) "
            "WHERE first_label = ? AND model != ? AND coalesce(tune_base, model_hash) = ?",
            (label, first_label + suffix, label, model.hash),
        ).fetchall()
        cursor.executemany("UPDATE plan SET model = ? WHERE job = ?", renamed)
        cursor.executemany("UPDATE results SET model = ? WHERE job = ?", renamed)
        cursor.execute(
            "DELETE FROM plan WHERE model = ? "
            "AND job IN (SELECT job FROM searches WHERE tune_base != ?)",
            (label, model.hash),
        )


def _plan_row(job: Job) -> tuple[str, ...]:
    task = job.task
    return job.id, task.reference, task.identity, job.model.label, task.problem, job.variant


def _insert(cursor: sqlite3.Cursor, table: str, row: Mapping[str, Any] | Sequence[Any]) -> None:
    names = f"({', '.join(row)})" if isinstance(row, Mapping) else ""
    values = list(row.values() if isinstance(row, Mapping) else row)
    marks = ", ".join("?" for _ in values)
    cursor.execute(f"INSERT OR REPLACE INTO {table} {names} VALUES ({marks})", values)


def _result_row(result: Result) -> dict[str, Any]:
    job, fit = result.job, result.fit
    numbers = dict(result.scores)
    if fit.peak_gpu_memory is not None:
        numbers[GPU_MEMORY] = round(fit.peak_gpu_memory / MIB, 2)
    times = ("preprocess_seconds", "fit_seconds", "predict_seconds", "cpu_seconds")
    return {
        "job": job.id,
        "task": job.task.name,
        "task_ref": job.task.reference,
        "problem": job.task.problem,
        "model": job.model.label,
        "first_label": job.first_label,
        "repeat": job.repeat,
        "fold": job.fold,
        "device": job.device,
        "status": fit.status,
        "error": fit.error,
        "n_train": job.n_train,
        "n_test": job.n_test,
        **{name: (seconds := getattr(fit, name)) and round(seconds, 6) for name in times},
        "peak_memory_mb": fit.peak_memory and round(fit.peak_memory / MIB, 2),
        "data_hash": job.task.data_hash,
        "split_hash": job.split_hash,
        "model_hash": job.model.hash,
        "seed": job.seed,
        "threads": job.settings.threads,
        "time_limit": job.settings.time_limit,
        "machine": fit.machine,
        "model_id": job.model.id,
        "plugin_distribution": job.model.plugin.distribution,
        "plugin_version": job.model.plugin.version,
        "run_seed": job.settings.seed,
        "memory_limit": job.settings.memory_limit,
        "scores": _scores_json(numbers),
        "details": fit.details,
    }


def _scores_json(scores: Mapping[str, float | None]) -> str:
    return json.dumps(
        {
            key: None if value is None or math.isnan(value) else value
            for key, value in scores.items()
        }
    )


def _value_type(classes: tuple[Any, ...]) -> str:
    return "<i4" if classes else "<f8"


def _packed(predictions: Predictions) -> tuple[object, ...]:
    kind, probabilities = _value_type(predictions.classes), predictions.probabilities
    return (
        json.dumps(predictions.classes),
        predictions.of_constant,
        predictions.rows.astype("<i4").tobytes(),
        predictions.truth.astype(kind).tobytes(),
        predictions.predicted.astype(kind).tobytes(),
        None if probabilities is None else probabilities.astype("<f8").tobytes(),
    )
