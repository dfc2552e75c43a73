from importlib import metadata
from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from grovebench_plugins.automl import Flaml

    return Flaml(context)


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    xgboost = "xgboost-cpu" if any(metadata.distributions(name="xgboost-cpu")) else "xgboost"
    return [
        grovebench.Model(
            name="flaml",
            build=build,
            preprocessor="none",
            description="The FLAML AutoML system, which searches until the time limit",
            requires=("flaml", "lightgbm", xgboost, "scikit-learn"),
        )
    ]
