"""CatBoost."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import catboost
import numpy as np
import pandas as pd
from numpy.typing import NDArray

import grovebench
from grovebench_plugins.boosters.early_stopping import Dataset, EarlyStopped


class CatBoost(EarlyStopped):
    """CatBoost already defaults to `MOST_ROUNDS`. Setting it would clash with `n_estimators`."""

    def __init__(self, context: grovebench.Context, seconds: float) -> None:
        regression = context.n_classes is None
        kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
        booster = kind(
            task_type="GPU" if context.device == "cuda" else "CPU",
            thread_count=context.threads,
            random_seed=context.seed,
            allow_writing_files=False,
            verbose=False,
        )
        super().__init__(booster, context, seconds)

    def _to_native(self, table: NDArray[Any]) -> Any:
        """It takes no floats as levels, so a missing value becomes a level of its own."""
        if not self.context.categorical:
            return table
        frame = pd.DataFrame(table, copy=False)
        for at in self.context.categorical:
            frame[at] = np.nan_to_num(table[:, at], nan=-1).astype(np.int32)
        return frame

    def _call_booster(self, method: Callable[..., Any], table: Any) -> NDArray[Any]:
        return np.asarray(method(table, thread_count=self.context.threads))

    def _boost(self, learning: Dataset, stopping: Dataset, out_of_time: Callable[[], bool]) -> None:
        context = self.context
        learn, stop = (
            catboost.Pool(
                *rows, cat_features=list(context.categorical), thread_count=context.threads
            )
            for rows in (learning, stopping)
        )
        in_time = SimpleNamespace(after_iteration=lambda progress: not out_of_time())
        self.booster.fit(
            learn,
            eval_set=stop,
            early_stopping_rounds=self.patience,
            callbacks=[in_time] if context.device == "cpu" else None,  # a GPU takes no callbacks
        )

    def _history(self) -> tuple[dict[str, list[float]], int]:
        return self.booster.get_evals_result()["validation"], self.booster.tree_count_
