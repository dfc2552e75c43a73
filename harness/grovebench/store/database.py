"""The results in `run.db`.

The table `results` keeps every job that was ever stored. The table `plan` lists the jobs that
reports include, which are called shown; the others are hidden.
"""

import json
import math
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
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
from grovebench.store.connection import Connection
from grovebench.store.record import RunMetadata
from grovebench.store.results_table import FIXED_COLUMNS, ORIGINAL_COLUMNS, TUNING_COLUMNS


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


class Database(Connection):
    def check_contents(self) -> None:
        self.results()
        self.metadata()

    def metadata(self) -> RunMetadata:
        rows = self.select("SELECT json FROM facts")
        metadata = RunMetadata.from_json(rows[0][0], self.path) if rows else RunMetadata()
        [(metadata.jobs_not_run,)] = self.select(
            "SELECT count(*) FROM plan WHERE job NOT IN (SELECT job FROM results)"
        )
        return metadata

    def results(self) -> pd.DataFrame:
        """The results that the run shows, in the order of the plan, with a column per score."""
        types = FIXED_COLUMNS if self.format() >= 3 else ORIGINAL_COLUMNS
        names = ["job", *types, "details", "scores"]
        columns = ", ".join(f"results.{name}" for name in names)
        rows = self.select(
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
        columns = ", ".join(names) if self.format() >= 3 else ", ".join([*names[:-1], "''"])
        rows = self.select(f"SELECT {columns} FROM searches") if self.format() >= 2 else []
        searches = pd.DataFrame(rows, columns=names)
        if not searches["job"].isin(results["job"]).any():
            return results
        texts = {name: "" for name, kind in TUNING_COLUMNS.items() if kind is str}
        return results.merge(searches, on="job", how="left").fillna(texts).astype(TUNING_COLUMNS)

    def statuses(self) -> dict[str, tuple[str, int]]:
        """The status and memory limit of every stored job, shown or not."""
        rows = self.select("SELECT job, status, memory_limit FROM results")
        return {job: (status, memory_limit) for job, status, memory_limit in rows}

    def mean_seconds(self) -> dict[tuple[str, str], float]:
        """The mean time of each label's finished jobs on each task, by the task's reference."""
        rows = self.select(
            "SELECT model, task_ref, avg(preprocess_seconds + fit_seconds + predict_seconds) "
            "FROM results WHERE status = 'ok' GROUP BY model, task_ref"
        )
        return {(label, reference): seconds for label, reference, seconds in rows}

    def add_cut_off(self, job: Job, seconds: float) -> None:
        with self.transaction() as cursor:
            _insert(cursor, "cut_off", (job.untuned_model.label, job.task.reference, seconds))

    def cut_off_seconds(self) -> dict[tuple[str, str], float]:
        """By label and task, the longest that a fit had run when a budget cut it off."""
        rows = self.select("SELECT model, task_ref, max(seconds) FROM cut_off GROUP BY 1, 2")
        return {(label, reference): seconds for label, reference, seconds in rows}

    def run_seeds(self) -> set[int]:
        rows = self.select("SELECT DISTINCT run_seed FROM results") if self.format() >= 3 else []
        return {seed for (seed,) in rows} | {command.seed for command in self.metadata().commands}

    def label_history(self) -> list[LabelHistory]:
        first_label = "first_label" if self.format() >= 3 else "results.model"
        rows = self.select(
            f"SELECT DISTINCT model_hash, {first_label}, plan.model, variant "
            "FROM results LEFT JOIN plan USING (job)"
        )
        return [LabelHistory(*row) for row in rows]

    def planned_tasks(self) -> dict[str, int]:
        """How many of each planned task's jobs have a result, by the task's reference."""
        query = "SELECT plan.task_ref, count(status) FROM plan LEFT JOIN results USING (job)"
        return dict(self.select(f"{query} GROUP BY plan.task_ref"))

    def shown_jobs(self) -> list[tuple[Any, ...]]:
        """The label, problem, variant, task, repeat, fold, device and seed of each shown result."""
        return self.select(
            "SELECT plan.model, plan.problem, variant, plan.task_ref, repeat, fold, device, seed "
            "FROM plan JOIN results USING (job) WHERE status != 'unsupported'"
        )

    def count_searches_of_other_code(self, label: str, untuned_hash: str) -> int:
        if self.format() < 2:
            return 0
        query = (
            "SELECT count(*) FROM searches JOIN plan USING (job) WHERE model = ? AND tune_base != ?"
        )
        return int(self.select(query, label, untuned_hash)[0][0])

    def scored_jobs(self) -> list[tuple[str, str]]:
        """Each job that has predictions, shown or not, with its problem."""
        return self.select("SELECT job, problem FROM results JOIN predictions USING (job)")

    def predictions(self, job: str) -> Predictions:
        try:
            [(classes, of_constant, rows, labels, predicted, probabilities)] = self.select(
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

    def relabel(self, models: Iterable[ModelConfig], first_labels: Mapping[str, str]) -> None:
        """Give the stored results of each model, tuned or not, its present label."""
        query = (
            "SELECT ?, job FROM results LEFT JOIN searches USING (job) "
            "WHERE first_label = ? AND model != ? AND coalesce(tune_base, model_hash) = ?"
        )
        renamed = []
        for model, suffix in product(models, ("", *TUNED_SUFFIXES)):
            label, first_label = model.label + suffix, first_labels[model.label] + suffix
            renamed += self.select(query, label, first_label, label, model.hash)
        with self.transaction() as cursor:
            cursor.executemany("UPDATE plan SET model = ? WHERE job = ?", renamed)
            cursor.executemany("UPDATE results SET model = ? WHERE job = ?", renamed)

    def adopt_plan(
        self,
        metadata: RunMetadata,
        tasks: Iterable[TaskSummary],
        models: Iterable[ModelConfig],
        variants: Mapping[tuple[str, str], set[str]],
        jobs: Iterable[Job],
    ) -> None:
        """Show these jobs, and hide those of a task or model that has changed since.

        `variants` is by label and problem. What is hidden stays stored, and shows again if the
        change is undone.
        """
        with self.transaction() as cursor:
            cursor.executemany(
                "DELETE FROM plan WHERE task_ref = ? AND task_identity != ?",
                ((task.reference, task.identity) for task in tasks),
            )
            # An old search must not stay shown, even if this command has no `--tune`.
            cursor.executemany(
                "DELETE FROM plan WHERE model = ? "
                "AND job IN (SELECT job FROM searches WHERE tune_base != ?)",
                ((m.label + suffix, m.hash) for m in models for suffix in TUNED_SUFFIXES),
            )
            for key, current in variants.items():
                marks = ", ".join("?" for _ in current)
                cursor.execute(
                    "DELETE FROM plan WHERE model = ? AND problem = ? "
                    f"AND variant NOT IN ({marks})",
                    (*key, *current),
                )
            cursor.executemany(
                "INSERT INTO plan VALUES (?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (job) DO UPDATE SET model = excluded.model",
                map(_plan_row, jobs),
            )
            cursor.execute("DELETE FROM facts")
            cursor.execute("INSERT INTO facts VALUES (?)", [metadata.to_json()])

    def add(self, results: Iterable[Result]) -> None:
        with self.transaction() as cursor:
            for result in results:
                job, fit = result.job, result.fit
                _insert(cursor, "results", _result_row(result))
                if tuning := job.model.tuning:
                    metric = job.settings.metrics[job.task.problem]
                    search = metric, tuning.n_trials, fit.finished_trials, fit.parameters
                    row = job.id, tuning.untuned.hash, *search, fit.tune_curve, job.search_id
                    _insert(cursor, "searches", row)
                if result.predictions is not None:
                    _insert(cursor, "predictions", (job.id, *_packed(result.predictions)))
                curve = None if fit.curve is None else json.dumps(fit.curve)
                _insert(cursor, "logs", (job.id, fit.output, curve))

    def logs(self) -> dict[str, tuple[str, Any]]:
        """What each shown job printed, and its learning curve or None."""
        query = "SELECT job, output, curve FROM logs JOIN plan USING (job)"
        rows = self.select(query) if self.format() >= 3 else []
        return {job: (output, curve and json.loads(curve)) for job, output, curve in rows}

    def update_scores(self, scores_by_job: Mapping[str, Mapping[str, float]]) -> None:
        with self.transaction() as cursor:
            for job, scores in scores_by_job.items():
                [(old,)] = cursor.execute("SELECT scores FROM results WHERE job = ?", [job])
                merged = _scores_json({**json.loads(old), **scores})
                cursor.execute("UPDATE results SET scores = ? WHERE job = ?", (merged, job))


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
        "run_seed": job.settings.seed % 2**63,  # SQLite has no larger integer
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
