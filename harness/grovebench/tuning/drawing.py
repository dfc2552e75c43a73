"""Draws a search's configurations. It runs in a worker, since a search space is plugin code."""

import json
import pickle
from collections.abc import Mapping
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from grovebench.contracts.model import Context


class Configuration(NamedTuple):
    """`shown` holds JSON values, so that no class of a plugin has to leave the worker."""

    pickled: bytes
    shown: dict[str, Any]


def draw(pickled_recipe: bytes, context: Context, count: int) -> list[Configuration]:
    """The default, then random ones: fewer than `count` in all if the space is smaller."""
    from sklearn.model_selection import ParameterSampler

    model, _, fixed = pickle.loads(pickled_recipe)
    space = model.search_space(context)
    # What the user has set stays as it is.
    spaces = [
        {name: values for name, values in part.items() if name not in fixed}
        for part in ([space] if isinstance(space, Mapping) else space)
    ]
    drawn = ParameterSampler(spaces, count - 1, random_state=context.seed)
    return [_configuration({}), *(_configuration(each) for each in drawn if each)]


def _configuration(drawn: Mapping[str, Any]) -> Configuration:
    plain = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in drawn.items()
    }
    return Configuration(cloudpickle.dumps(plain), {k: _shown(v) for k, v in plain.items()})


def _shown(value: object) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return repr(value)
