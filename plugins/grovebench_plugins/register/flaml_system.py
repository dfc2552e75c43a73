from typing import Any

import grovebench
from grovebench_plugins.register.boosters import xgboost_distribution


def build(context: grovebench.Context) -> Any:
    from grovebench_plugins.automl import Flaml

    return Flaml(context)


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="flaml",
            version="1",
            build=build,
            preprocessor="none",
            description="The FLAML AutoML system, which searches until the time limit",
            requires=("flaml", "lightgbm", xgboost_distribution(), "scikit-learn"),
        )
    ]
