from typing import Any

import grovebench


def build_none(context: grovebench.Context) -> Any:
    from sklearn.preprocessing import FunctionTransformer

    return FunctionTransformer()


def build_ordinal(context: grovebench.Context) -> Any:
    from grovebench_plugins.preprocessors.ordinal import OrdinalTable

    return OrdinalTable()


def build_dense(context: grovebench.Context) -> Any:
    from grovebench_plugins.preprocessors.dense import DenseTable

    return DenseTable(shaped=context.shape is not None)


def build_quantile(context: grovebench.Context) -> Any:
    from grovebench_plugins.preprocessors.dense import DenseTable

    return DenseTable(shaped=context.shape is not None, quantiles=True, random_state=context.seed)


@grovebench.hookimpl
def grovebench_preprocessors() -> list[grovebench.Preprocessor]:
    table = {
        "none": (build_none, "The pandas frame, with its categoricals and missing values"),
        "ordinal": (build_ordinal, "Levels as codes, missing values as NaN; for trees"),
        "dense": (build_dense, "One-hot levels; numbers imputed and standardised"),
        "quantile": (build_quantile, "As dense, with numbers mapped to a normal distribution"),
    }
    return [
        grovebench.Preprocessor(name=name, build=build, description=description)
        for name, (build, description) in table.items()
    ]
