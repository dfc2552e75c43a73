from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from grovebench_plugins.baselines.boosting import BoostingClassifier, BoostingRegressor

    booster = BoostingRegressor if context.problem == "regression" else BoostingClassifier
    return booster(
        categorical_features=list(context.categorical) or None, random_state=context.seed
    )


def search_space(context: grovebench.Context) -> dict[str, Any]:
    from scipy.stats import loguniform, uniform

    return {
        "learning_rate": loguniform(0.02, 0.3),
        "max_iter": [100, 200, 400],
        "max_leaf_nodes": [4, 8, 16, 31, 64, 128],
        "min_samples_leaf": [2, 5, 10, 20, 40],
        "max_features": uniform(0.2, 0.8),
        "l2_regularization": loguniform(1e-3, 10),
    }


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="hist-gradient-boosting",
            version="1",
            ignores_metric=True,
            build=build,
            search_space=search_space,
            preprocessor="ordinal",
            description="Gradient boosting with native categoricals",
            requires=("scikit-learn",),
        )
    ]
