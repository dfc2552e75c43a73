from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    forest = RandomForestRegressor if context.problem == "regression" else RandomForestClassifier
    return forest(n_jobs=context.threads, random_state=context.seed)


def search_space(context: grovebench.Context) -> dict[str, Any]:
    criteria = ["squared_error"] if context.problem == "regression" else ["gini", "entropy"]
    return {
        "criterion": criteria,
        "max_features": ["sqrt", "log2", 0.2, 0.35, 0.5, 0.7],
        "min_samples_leaf": [1, 2, 3, 5, 10],
        "bootstrap": [True, False],
    }


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="random-forest",
            version="1",
            ignores_metric=True,
            build=build,
            search_space=search_space,
            preprocessor="ordinal",
            description="A random forest of 100 trees",
            requires=("scikit-learn",),
        )
    ]
