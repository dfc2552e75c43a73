"""What the three boosters share, so that all are stopped early by the same rule."""

import inspect
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import grovebench
from grovebench_plugins.preprocessors.ordinal import OrdinalTable
from grovebench_plugins.stopping_rows import hold_out

MOST_ROUNDS = 1000
_OWN_PARAMETERS = ("patience", "validation_fraction")


class Dataset(NamedTuple):
    table: Any
    target: NDArray[Any]


def _varies(table: NDArray[Any]) -> bool:
    """Whether any column tells two rows apart, by its values or by which of them are missing."""
    missing = np.isnan(table)
    by_value = np.fmax.reduce(table, axis=0) > np.fmin.reduce(table, axis=0)
    return bool((by_value | missing.any(axis=0) & ~missing.all(axis=0)).any())


class EarlyStopped:
    """A library's estimator, which gets every parameter but `patience` and `validation_fraction`.

    It keeps the round with the lowest loss on training rows that were set aside, and is not
    fitted again on all the rows.
    """

    def __init__(self, booster: Any, context: grovebench.Context, seconds: float) -> None:
        self.booster = booster
        self.context = context
        self.seconds = seconds
        self.patience = 30
        self.validation_fraction = 0.15

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in _OWN_PARAMETERS}
        # CatBoost lists only the parameters that have been set.
        named = set(inspect.signature(type(self.booster)).parameters) - {"kwargs"}
        return {**dict.fromkeys(sorted(named)), **self.booster.get_params(), **own}

    def set_params(self, **parameters: Any) -> Self:
        for name in parameters.keys() & set(_OWN_PARAMETERS):
            setattr(self, name, parameters.pop(name))
        if not (isinstance(self.patience, int) and self.patience > 0):
            raise ValueError(f"patience must be a whole number above 0, not {self.patience!r}")
        if not (
            isinstance(self.validation_fraction, int | float) and 0 <= self.validation_fraction < 1
        ):
            raise ValueError(
                f"validation_fraction must be from 0 to below 1, not {self.validation_fraction!r}"
            )
        self.booster.set_params(**parameters)
        return self

    def fit(self, X: Any, y: Any) -> Self:
        deadline = time.monotonic() + self.seconds
        context, y = self.context, np.asarray(y)
        self._codes = OrdinalTable().fit(X) if isinstance(X, pd.DataFrame) else None
        table = self._as_matrix(X)
        strata = np.zeros(len(y), np.int64) if context.n_classes is None else y
        random = np.random.default_rng(context.seed)
        kept, held = hold_out(strata, context.groups, self.validation_fraction, random)
        self._scored_rows = "training" if kept is held else "held-out"
        seen = table[kept]
        self._constant = None
        # The libraries refuse rows from which there is nothing to learn.
        if _varies(seen) and np.ptp(y[kept]):
            learning = Dataset(self._to_native(seen), y[kept])
            stopping = Dataset(self._to_native(table[held]), y[held])
            self._boost(learning, stopping, lambda: time.monotonic() > deadline)
        else:
            self._constant = y.mean() if context.n_classes is None else np.bincount(y) / len(y)
        return self

    @property
    def learning_curve_(self) -> dict[str, Any] | None:
        """The loss after each round on the rows that stop it, under the library's name for it."""
        if self._constant is not None:
            return None
        losses, kept = self._history()
        values = {f"{self._scored_rows} {name}": each for name, each in losses.items()}
        return {"values": values, "step": "round", "kept": kept}

    def predict(self, X: Any) -> NDArray[Any]:
        if self.context.n_classes is not None:
            return np.asarray(self.predict_proba(X).argmax(axis=1))
        return self._predict_with("predict", X)

    def predict_proba(self, X: Any) -> NDArray[Any]:
        return self._predict_with("predict_proba", X)

    def _predict_with(self, method: str, X: Any) -> NDArray[Any]:
        if self._constant is not None:
            return np.full((len(X), *np.shape(self._constant)), self._constant)
        return self._call_booster(
            getattr(self.booster, method), self._to_native(self._as_matrix(X))
        )

    def _as_matrix(self, X: Any) -> NDArray[Any]:
        return np.asarray(X) if self._codes is None else self._codes.transform(X)

    def _to_native(self, table: NDArray[Any]) -> Any:
        """The table in the form in which the library takes categorical columns."""
        return table

    def _call_booster(self, method: Callable[..., Any], table: Any) -> NDArray[Any]:
        return np.asarray(method(table))

    def _boost(self, learning: Dataset, stopping: Dataset, out_of_time: Callable[[], bool]) -> None:
        raise NotImplementedError

    def _history(self) -> tuple[dict[str, list[float]], int]:
        """Each loss by round, and the number of rounds that predict."""
        raise NotImplementedError
