from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from grovebench_plugins.baselines.boosting import BoostingClassifier, BoostingRegressor

    booster = BoostingRegressor if context.problem == "regression" else BoostingClassifier
    return booster(
        categorical_features=list(context.categorical) or None, random_state=context.seed
    )


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="hist-gradient-boosting",
            build=build,
            preprocessor="ordinal",
            description="Gradient boosting with native categoricals",
            requires=("scikit-learn",),
        )
    ]
