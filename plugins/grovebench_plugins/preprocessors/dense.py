"""A frame as a finite, scaled matrix, for linear models and networks."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from grovebench_plugins.preprocessors.ordinal import LARGEST, OrdinalTable

Matrix = NDArray[np.float64]


class DenseTable(TransformerMixin, BaseEstimator):
    """The numeric columns, imputed by their median and scaled, then the one-hot columns.

    Args:
        max_levels: The most columns that one categorical column becomes. Beyond it the rarest
            levels share the last. Missing and unseen levels are zero in all of them.
        shaped: The columns are an image or a sequence: all are kept, in order, on one scale.
        quantiles: Scale to a normal distribution by rank, not by mean and deviation.
    """

    def __init__(
        self,
        *,
        max_levels: int = 32,
        shaped: bool = False,
        quantiles: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.max_levels = max_levels
        self.shaped = shaped
        self.quantiles = quantiles
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> Matrix:
        self.ordinal_ = OrdinalTable()
        values = self.ordinal_.fit_transform(X)
        levels = {} if self.shaped else self.ordinal_.levels_
        self.slots_ = {at: self._slots(values[:, at], len(known)) for at, known in levels.items()}
        self.numeric_ = [at for at in range(values.shape[1]) if at not in levels]
        if self.numeric_:
            numbers = values[:, self.numeric_]
            self.medians_ = np.nanmedian(
                np.where(np.isnan(numbers).all(axis=0), 0, numbers), axis=0
            )
            numbers = self._imputed(numbers)
            # A model may have asked scikit-learn for frames everywhere.
            scaler = self._new_scaler(len(numbers)).set_output(transform="default")
            self.scaler_ = scaler.fit(numbers)
        return self._encoded(values)

    def transform(self, X: pd.DataFrame) -> Matrix:
        return self._encoded(self.ordinal_.transform(X))

    def _slots(self, codes: Matrix, n_levels: int) -> NDArray[np.intp]:
        """For each level, its column among the one-hot columns."""
        counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=n_levels)
        place_by_count = np.argsort(np.argsort(-counts, kind="stable"))
        return np.minimum(place_by_count, self.max_levels - 1)

    def _new_scaler(self, n_rows: int) -> Any:
        if not self.quantiles:
            return StandardScaler()
        return QuantileTransformer(
            n_quantiles=min(1000, n_rows),
            output_distribution="normal",
            random_state=self.random_state,
        )

    def _imputed(self, numbers: Matrix) -> Matrix:
        """As one long column if shaped, so that the scaler treats all alike."""
        numbers = np.where(np.isnan(numbers), self.medians_, numbers)
        return numbers.reshape(-1, 1) if self.shaped else numbers

    def _encoded(self, values: Matrix) -> Matrix:
        widths = [slots.max(initial=-1) + 1 for slots in self.slots_.values()]
        start = len(self.numeric_)
        encoded = np.zeros((len(values), start + sum(widths)))
        if self.numeric_:
            scaled = self.scaler_.transform(self._imputed(values[:, self.numeric_]))
            encoded[:, :start] = np.clip(scaled, -LARGEST, LARGEST).reshape(len(values), -1)
        for (at, slots), width in zip(self.slots_.items(), widths, strict=True):
            rows = np.flatnonzero(~np.isnan(values[:, at]))
            encoded[rows, start + slots[values[rows, at].astype(np.intp)]] = 1
            start += width
        return encoded
