"""Samples a search's configurations. It runs in a worker, since a search space is plugin code."""

import json
import pickle
from collections.abc import Mapping
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from grovebench.contracts.model import Context

# A larger grid is not listed. With this bound, five trials are those of `ParameterSampler`, which
# the published searches used.
_SMALLEST_LARGE_GRID = 400


class Configuration(NamedTuple):
    """`as_json` holds JSON values, so that no class of a plugin has to leave the worker."""

    pickled: bytes
    as_json: dict[str, Any]


def sample_configuration(
    pickled_model: bytes, context: Context, number: int
) -> Configuration | None:
    """Trial 0 is the defaults. None means that a space of lists has no more configurations.

    The result follows from the seed and the number alone, so a search can be extended later.
    """
    from sklearn.model_selection import ParameterGrid, ParameterSampler

    model, _, fixed = pickle.loads(pickled_model)
    space = {} if model.search_space is None else model.search_space(context)
    # What the user has set stays as it is.
    spaces = [
        {name: values for name, values in part.items() if name not in fixed}
        for part in ([space] if isinstance(space, Mapping) else space)
    ]
    sampler = ParameterSampler(spaces, number, random_state=context.seed)  # it checks the space
    if number == 0:
        return _configuration({})
    if any(hasattr(values, "rvs") for part in spaces for values in part.values()):
        *_, sampled = sampler
    else:  # the sampler's order would change with the number of trials
        grid = ParameterGrid([part for part in spaces if part])
        if number > len(grid):
            return None
        sampled = grid[_random_positions(len(grid), number, context.seed)[number - 1]]
    return _configuration(sampled)


def _random_positions(size: int, count: int, seed: int) -> list[int]:
    """At least `count` distinct positions. Their order does not depend on `count`."""
    random = np.random.RandomState(seed)
    if size < _SMALLEST_LARGE_GRID:
        return list(random.permutation(size))
    positions: dict[int, None] = {}
    while len(positions) < count:
        positions[random.randint(size)] = None
    return list(positions)


def _configuration(sampled: Mapping[str, Any]) -> Configuration:
    plain = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in sampled.items()
    }
    return Configuration(cloudpickle.dumps(plain), {k: _as_json(v) for k, v in plain.items()})


def _as_json(value: object) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return repr(value)
