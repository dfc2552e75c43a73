"""The public classes of both model packages document their arguments and fitted attributes."""

import inspect
import re

import pytest
from sklearn.datasets import load_iris

from grovebench_plugins import gcforest, soft_trees

CLASSES = [getattr(package, name) for package in (gcforest, soft_trees) for name in package.__all__]
ESTIMATORS = [cls for cls in CLASSES if cls is not soft_trees.RoutingLayer]


def documented(item, section):
    """Return the names that have a description in one section of a Google-style docstring."""
    text = inspect.cleandoc(item.__doc__ or "")
    body = text.partition(f"\n{section}:\n")[2].partition("\n\n")[0]
    return re.findall(r"^    (\w+): \S", body, re.MULTILINE)


@pytest.mark.parametrize("cls", CLASSES)
def test_every_constructor_argument_is_documented_in_order(cls):
    arguments = list(inspect.signature(cls).parameters)
    assert arguments
    assert documented(cls, "Args") == arguments


@pytest.mark.parametrize("cls", CLASSES)
def test_every_argument_of_a_public_method_is_documented(cls):
    names = ("fit", "predict", "predict_proba", "transform", "forward", "hard")
    methods = [getattr(cls, name) for name in names if hasattr(cls, name)]
    assert len(methods) >= 2
    for method in methods:
        assert ["self", *documented(method, "Args")] == list(inspect.signature(method).parameters)


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_fitted_attribute_is_documented(cls):
    model = cls()
    limit = "max_epochs" if hasattr(model, "max_epochs") else "max_levels"
    model.set_params(**{limit: 1}).fit(*load_iris(return_X_y=True, as_frame=True))
    fitted = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    assert "n_features_in_" in fitted
    assert sorted(documented(cls, "Attributes")) == fitted
