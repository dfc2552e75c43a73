"""The one place that calls the `openml` client."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import openml
import pandas as pd
import requests
from openml.exceptions import OpenMLPrivateDatasetError, OpenMLServerException

import grovebench
from grovebench_plugins.sources import tables
from grovebench_plugins.sources.openml.errors import NoAnswerError, RefusedError
from grovebench_plugins.sources.openml.transport import patient_http

log = logging.getLogger("grovebench")
_DATABASE_BUSY = 107


@contextmanager
def connected(server: str, scratch: str) -> Iterator[None]:
    """Point the client at the server and at an empty cache, and put its settings back after.

    The client's own cache is neither atomic nor checked, so it is never read twice. No API key is
    sent: it would go to any mirror, and into error messages that get published.
    """
    settings: dict[str, Any] = {
        "server": server,
        "apikey": "",
        "_root_cache_directory": Path(scratch),
        "connection_n_retries": 2,
        "retry_policy": "human",
        "show_progress": False,
    }
    try:
        with mock.patch.multiple(openml.config, **settings), patient_http():
            yield
    except OpenMLServerException as error:
        cause = f"the server answers: {error.message.removesuffix(' - None')}"
        raise (NoAnswerError if error.code == _DATABASE_BUSY else RefusedError)(cause) from error
    except OpenMLPrivateDatasetError as error:
        raise RefusedError("the data set is private") from error
    except requests.ConnectionError as error:
        raise NoAnswerError(str(error)) from error


def suite_tasks(suite_id: int) -> list[int]:
    return [int(task_id) for task_id in openml.study.get_suite(suite_id).tasks or ()]


def describe(kind: str, number: int) -> dict[str, Any]:
    """A task's or a data set's name and number of splits, without its data."""
    if kind == "d":
        return {"name": openml.datasets.get_dataset(number).name, "n_splits": 10}
    task = _supervised_task(number)
    procedure = task.estimation_procedure["parameters"]
    repeats, folds = (int(procedure.get(f"number_{what}") or 1) for what in ("repeats", "folds"))
    return {"name": openml.datasets.get_dataset(task.dataset_id).name, "n_splits": repeats * folds}


def download(kind: str, number: int) -> grovebench.Task:
    task = _supervised_task(number) if kind == "t" else None
    dataset, table = _download_table(task.dataset_id if task else number)
    target_name = task.target_name if task else dataset.default_target_attribute
    if target_name not in table:
        raise ValueError(f"the data set has no single target column (it names {target_name!r})")
    target = table.pop(target_name)
    is_number = pd.api.types.is_numeric_dtype(target) and not pd.api.types.is_bool_dtype(target)
    if isinstance(task, openml.tasks.OpenMLRegressionTask) or (task is None and is_number):
        problem = "regression"
    else:
        problem = "binary" if target.nunique() == 2 else "multiclass"
    origin = f"OpenML's API at {openml.config.server}"
    return grovebench.Task(
        features=table.drop(columns=_ignored_columns(dataset, table), errors="ignore"),
        target=target,
        problem=problem,
        splits=_splits(task) if task else None,
        origin=f"{origin}; splits as served" if task else origin,
    )


def _supervised_task(task_id: int) -> Any:
    task = openml.tasks.get_task(task_id)
    if type(task) not in (openml.tasks.OpenMLClassificationTask, openml.tasks.OpenMLRegressionTask):
        raise RefusedError(f"it is a {task.task_type} task, not classification or regression")
    return task


def _download_table(dataset_id: int) -> tuple[Any, pd.DataFrame]:
    dataset = openml.datasets.get_dataset(dataset_id, download_features_meta_data=True)
    if dataset._parquet_url is not None:
        nominal = {
            feature.name: feature.nominal_values
            for feature in dataset.features.values()
            if feature.data_type == "nominal"
        }
        try:
            if file := openml.datasets.functions._get_dataset_parquet(dataset):
                return dataset, tables.read_parquet(file, nominal)
        except Exception as error:  # the client falls back for only some of the ways this fails
            log.debug("falling back on ARFF for %s: %s", dataset.name, error)
    with mock.patch.dict(os.environ, OPENML_SKIP_PARQUET="true"):
        dataset = openml.datasets.get_dataset(dataset_id, download_data=True)
    return dataset, tables.read_arff(Path(dataset.data_file))


def _ignored_columns(dataset: Any, table: pd.DataFrame) -> list[str]:
    names = []
    for text in filter(None, [dataset.row_id_attribute, *(dataset.ignore_attribute or ())]):
        # Some descriptions hold a whole quoted list in one element.
        names += [text] if text in table else [name.strip(" \"'") for name in text.split(",")]
    return names


def _splits(task: Any) -> list[grovebench.Split]:
    return [
        grovebench.Split(train=samples[0].train, test=samples[0].test, repeat=repeat, fold=fold)
        for repeat, folds in task.download_split().split.items()
        for fold, samples in folds.items()
    ]
