"""Samples a search's configurations. It runs in a worker, since a search space is plugin code."""

import json
import pickle
from collections.abc import Mapping
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from grovebench.contracts.model import Context


class Configuration(NamedTuple):
    """`as_json` holds JSON values, so that no class of a plugin has to leave the worker."""

    pickled: bytes
    as_json: dict[str, Any]


def sample_configurations(
    pickled_model: bytes, context: Context, count: int
) -> list[Configuration]:
    """The defaults and then random configurations, `count` in all unless the space is smaller."""
    from sklearn.model_selection import ParameterSampler

    model, _, fixed = pickle.loads(pickled_model)
    space = model.search_space(context)
    # What the user has set stays as it is.
    spaces = [
        {name: values for name, values in part.items() if name not in fixed}
        for part in ([space] if isinstance(space, Mapping) else space)
    ]
    sampled = ParameterSampler(spaces, count - 1, random_state=context.seed)
    return [_configuration({}), *(_configuration(each) for each in sampled if each)]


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
