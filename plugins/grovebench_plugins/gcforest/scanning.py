"""Multi-grained scanning, which describes a sample by the class vectors of its patches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from grovebench_plugins.gcforest.binning import Binner
from grovebench_plugins.gcforest.forest import (
    FitContext,
    Forest,
    ForestConfig,
    grow_forest,
    normalise,
)
from grovebench_plugins.gcforest.samples import Samples
from grovebench_plugins.inputs import are_positive_integers

Binned = NDArray[np.uint8]

# Each default window covers a fraction of the sample, and has a minimum side length.
_DEFAULT_WINDOWS = ((1 / 16, 4), (1 / 8, 5), (1 / 4, 6))
# Automatic pooling leaves about 6 by 6 cells of an image, or 36 of a sequence.
_MAX_CELLS = 36
# With patch_fraction="auto", a tree draws from at most about this many patches.
_MAX_PATCHES_PER_TREE = 1_000_000


@dataclass(frozen=True)
class Window:
    """A sliding window, stored as offsets into a flattened sample.

    Attributes:
        pixel_offsets: The offset of each pixel within a patch.
        patch_offsets: The offset at which each patch starts.
        patch_cells: The pooling cell that each patch belongs to.
    """

    pixel_offsets: NDArray[np.uint64]
    patch_offsets: NDArray[np.uint64]
    patch_cells: NDArray[np.intp]

    @classmethod
    def for_shape(cls, shape: tuple[int, ...], size: Any, stride: int, pooling: int | str) -> Self:
        """Build a window. If `shape` has a channel axis, the window covers every channel."""
        extent = shape[-2:]
        sides = np.ravel(size).tolist()
        if np.ndim(size) == 0:
            sides = sides * len(extent)
        if len(sides) != len(extent) or not are_positive_integers(sides):
            raise ValueError(
                f"a window on the shape {shape} must be a positive integer "
                f"or {len(extent)} of them, not {size!r}"
            )
        if any(side > length for side, length in zip(sides, extent, strict=True)):
            raise ValueError(
                f"the window of {_format_size(sides)} is larger than "
                f"the sample of {_format_size(extent)}"
            )
        offsets = np.arange(math.prod(shape), dtype=np.uint64).reshape(-1, *extent)
        pixels = offsets[(slice(None), *map(slice, sides))]
        start_ranges = (
            slice(0, length - side + 1, stride) for side, length in zip(sides, extent, strict=True)
        )
        patches = offsets[0][tuple(start_ranges)]
        if isinstance(pooling, str):
            pooling = math.ceil((patches.size / _MAX_CELLS) ** (1 / patches.ndim))
        cells = np.indices(patches.shape).reshape(patches.ndim, -1) // pooling
        cell_numbers = np.ravel_multi_index(tuple(cells), cells.max(axis=1) + 1)
        return cls(pixels.flatten(), patches.flatten(), np.asarray(cell_numbers))

    def patches(self, bins: NDArray[np.uint8]) -> Samples:
        """Return a view of binned samples in which every patch is one example."""
        n_samples, width = bins.shape
        return Samples(
            bins.ravel(), n_samples, width, self.pixel_offsets, self.patch_offsets, self.patch_cells
        )


def default_window_sizes(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Return window sizes that cover about 1/16, 1/8 and 1/4 of a sample, without duplicates."""
    extent = shape[-2:]
    n_axes = sum(length > 1 for length in extent) or 1
    sizes = (
        tuple(
            min(length, max(min_side, round(length * fraction ** (1 / n_axes))))
            for length in extent
        )
        for fraction, min_side in _DEFAULT_WINDOWS
    )
    return list(dict.fromkeys(sizes))


def _format_size(sizes: Sequence[int]) -> str:
    return " by ".join(map(str, sizes))


@dataclass(frozen=True)
class Scanner:
    """One window, with a random forest and a completely-random forest trained on its patches.

    Its output columns are ordered by forest, then by pooling cell, then by class.
    """

    window: Window
    forests: list[Forest]
    vector_binner: Binner

    @classmethod
    def fit(
        cls,
        window: Window,
        pixels: Binned,
        pixel_binner: Binner,
        vector_binner: Binner,
        context: FitContext,
        config: ForestConfig,
        patch_fraction: float | str,
    ) -> tuple[Self, Binned]:
        """Return the fitted scanner and the features of the training samples.

        A training sample's features come only from trees that saw none of its patches.
        """
        samples, n_pixels = window.patches(pixels), len(window.pixel_offsets)
        n_patches = len(pixels) * len(window.patch_offsets)
        if isinstance(patch_fraction, str):
            patch_fraction = min(1.0, _MAX_PATCHES_PER_TREE / n_patches)
        positions = pixel_binner.positions.repeat(n_pixels, axis=0)
        forests, vectors = [], []
        for params in config.tree_params(max(1, round(n_patches * patch_fraction)), n_pixels):
            forest, held_out = grow_forest(
                samples, positions, context, params, config.n_trees, patch_fraction
            )
            forests.append(forest)
            vectors.append(
                forest.class_vectors(samples, context.threads, held_out, vector_binner.transform)
            )
        return cls(window, forests, vector_binner), _concatenate_columns(vectors)

    def transform(self, pixels: Binned, threads: int) -> Binned:
        samples, postprocess = self.window.patches(pixels), self.vector_binner.transform
        return _concatenate_columns(
            [forest.class_vectors(samples, threads, None, postprocess) for forest in self.forests]
        )

    @property
    def width(self) -> int:
        """The number of output columns."""
        n_cells = int(self.window.patch_cells.max()) + 1
        return len(self.forests) * n_cells * len(self.forests[0].prior)

    def pixel_importances(
        self, importances: NDArray[np.float64], n_pixels: int
    ) -> NDArray[np.float64]:
        """Map the importances of the scanner's output columns back to the input pixels.

        A cell's importance is divided evenly among its patches, and a patch's importance is divided
        among its pixels by the random forest's feature importances.
        """
        window, random_forest = self.window, self.forests[0]
        by_forest = importances.reshape(len(self.forests), -1, len(random_forest.prior))
        per_cell = by_forest.sum(axis=(0, 2))
        per_patch = (per_cell / np.bincount(window.patch_cells))[window.patch_cells]
        per_pixel = np.zeros(n_pixels)
        fractions = normalise(random_forest.importances)
        for offset, fraction in zip(window.pixel_offsets, fractions, strict=True):
            per_pixel[window.patch_offsets + offset] += fraction * per_patch
        return per_pixel


def _concatenate_columns(vectors: list[Binned]) -> Binned:
    return np.hstack([part.reshape(len(part), -1) for part in vectors])
