"""Quantises each feature to one-byte bin numbers, which are all that the trees read."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from grovebench_plugins.compiling import kernel
from grovebench_plugins.gcforest.parallel import even_slices, parallel_map
from grovebench_plugins.gcforest.samples import transposed

N_BINS = 256
_MAX_VALUES_SORTED = 200_000
_COLUMNS_PER_CHUNK = 16
_VALUES_PER_CHUNK = 2**17
# Missing values are placed this far below the minimum, as a fraction of the column's range.
_MISSING_GAP = 0.1


@dataclass(frozen=True)
class Binner:
    """Maps each column's values to at most 255 bins. Bin 0 is reserved for missing values.

    Attributes:
        edges: Shape (n_columns, 256). A value's bin is the number of edges below it. Unused edges
            are infinite.
        positions: Shape (n_columns, 256). Where each bin lies in its column's range, from 0 to 1.
            Random thresholds are drawn between positions, because drawing between bin numbers would
            ignore gaps in the data.
        missing_bins: Each column's bin for missing values. It is the median's bin if the training
            data had no missing value in that column.
    """

    edges: NDArray[np.float64]
    positions: NDArray[np.float32]
    missing_bins: NDArray[np.uint8]

    @classmethod
    def fit(cls, table: NDArray[Any], threads: int = 1) -> Self:
        n_columns = table.shape[1]
        binner = cls(
            np.full((n_columns, N_BINS), np.inf),
            np.ones((n_columns, N_BINS), np.float32),
            np.zeros(n_columns, np.uint8),
        )
        sample = table
        if len(table) > _MAX_VALUES_SORTED:
            # Sample at random: in flattened images, every nth value could be the same pixel.
            sample = table[np.random.default_rng(0).integers(len(table), size=_MAX_VALUES_SORTED)]

        def fit_columns(columns: slice) -> None:
            values = np.asarray(transposed(sample[:, columns]), np.float64)
            values.sort()
            _find_bins(
                values,
                binner.edges[columns],
                binner.positions[columns],
                binner.missing_bins[columns],
            )

        parallel_map(fit_columns, even_slices(n_columns, _COLUMNS_PER_CHUNK, threads), threads)
        return binner

    def transform(self, values: NDArray[Any], threads: int = 1) -> NDArray[np.uint8]:
        """Return the bin numbers. A binner fitted to one column accepts an array of any shape."""
        table = values.reshape(len(values), -1)
        binned = np.empty(table.shape, np.uint8)
        first_edges = np.resize(self.edges[:, 1], table.shape[1])

        def transform_rows(rows: slice) -> None:
            part = np.require(table[rows], np.float64, ["C", "W"])
            _assign_bins(part, self.edges, first_edges, self.missing_bins, binned[rows])

        parallel_map(
            transform_rows,
            even_slices(len(table), _VALUES_PER_CHUNK // table.shape[1], threads),
            threads,
        )
        return binned.reshape(values.shape)


@kernel
def _find_bins(
    sorted_columns: NDArray[np.float64],
    edges: NDArray[np.float64],
    positions: NDArray[np.float32],
    missing_bins: NDArray[np.uint8],
) -> None:
    """Fill in `edges`, `positions` and `missing_bins` from columns sorted with NaN last."""
    for column in range(len(sorted_columns)):
        values = sorted_columns[column]
        n_known = len(values)
        while n_known and np.isnan(values[n_known - 1]):
            n_known -= 1
        edges[column, 0] = -np.inf
        positions[column, 0] = -_MISSING_GAP
        if n_known == 0:
            continue
        n_distinct = 1
        for i in range(1, n_known):
            n_distinct += values[i] != values[i - 1]
        # The values are halved so that their differences cannot overflow.
        low, span = values[0] / 2, values[n_known - 1] / 2 - values[0] / 2
        current_bin, first, n_distinct_seen = 1, 0, 0
        for i in range(1, n_known + 1):
            if i < n_known and values[i] == values[i - 1]:
                continue
            n_distinct_seen += 1
            # Bins are spaced by the mean of the quantile and the rank among distinct values, so
            # that one frequent value does not use up many bins.
            progress = (i / n_known + n_distinct_seen / n_distinct) / 2
            if i == n_known or n_distinct < N_BINS or progress * (N_BINS - 1) >= current_bin:
                positions[column, current_bin] = (values[(first + i) // 2] / 2 - low) / (
                    span or 1.0
                )
                if n_known == len(values) and first <= n_known // 2 < i:
                    missing_bins[column] = current_bin
                if i < n_known:
                    middle = values[i - 1] / 2 + values[i] / 2
                    edges[column, current_bin] = middle if middle < values[i] else values[i - 1]
                current_bin, first = current_bin + 1, i


@kernel
def _assign_bins(
    table: NDArray[np.float64],
    edges: NDArray[np.float64],
    first_edges: NDArray[np.float64],
    missing_bins: NDArray[np.uint8],
    binned: NDArray[np.uint8],
) -> None:
    """Write the bin number of every value in `table` to `binned`."""
    # Most values of a sparse table fall in the first bin and need no search. The others are
    # collected first, so that their binary search runs without branches.
    to_search, found = np.empty(table.shape[1] + 1, np.uint64), np.empty(table.shape[1], np.uint8)
    for row in range(table.shape[0]):
        values, row_bins, n_to_search = table[row], binned[row], np.uint64(0)
        for column in range(len(values)):
            row_bins[column] = values[column] <= first_edges[column]
        for column in range(len(values)):
            to_search[n_to_search] = column
            n_to_search += np.uint64(1 - row_bins[column])
        for i in range(n_to_search):
            value, below = values[to_search[i]], np.uint64(0)
            edge_row = min(to_search[i], np.uint64(len(edges) - 1))
            for step in (128, 64, 32, 16, 8, 4, 2, 1):
                below += np.uint64(step) * np.uint64(
                    edges[edge_row, below + np.uint64(step - 1)] < value
                )
            found[i] = missing_bins[edge_row] if np.isnan(value) else below
        for i in range(n_to_search):
            row_bins[to_search[i]] = found[i]
