from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    forest = ExtraTreesRegressor if context.problem == "regression" else ExtraTreesClassifier
    return forest(n_jobs=context.threads, random_state=context.seed)


def search_space(context: grovebench.Context) -> dict[str, Any]:
    criteria = ["squared_error"] if context.problem == "regression" else ["gini", "entropy"]
    return {
        "criterion": criteria,
        "max_features": ["sqrt", "log2", 0.2, 0.35, 0.5, 1.0],
        "min_samples_leaf": [1, 2, 3, 5, 10],
        "bootstrap": [True, False],
    }


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="extra-trees",
            version="1",
            ignores_metric=True,
            build=build,
            search_space=search_space,
            preprocessor="ordinal",
            description="100 extremely randomised trees",
            requires=("scikit-learn",),
        )
    ]
