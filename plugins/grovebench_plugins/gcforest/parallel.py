"""Runs compiled kernels, which release the GIL, on several threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> list[Result]:
    if threads == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def even_slices(count: int, max_size: int, threads: int = 1) -> list[slice]:
    """Divide `count` items into near-equal slices of at most `max_size` items.

    The number of slices is a multiple of `threads`, unless there are too few items.
    """
    n_blocks = -(-count // (max(max_size, 1) * threads)) * threads
    ends = [count * block // n_blocks for block in range(n_blocks + 1)]
    return [slice(start, end) for start, end in pairwise(ends) if start < end]
