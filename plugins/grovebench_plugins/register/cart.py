from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    tree = DecisionTreeRegressor if context.problem == "regression" else DecisionTreeClassifier
    return tree(random_state=context.seed)


def search_space(context: grovebench.Context) -> dict[str, Any]:
    from scipy.stats import uniform

    criteria = ["squared_error"] if context.problem == "regression" else ["gini", "entropy"]
    return {
        "criterion": criteria,
        "max_depth": [3, 5, 8, 12, 20, None],
        "min_samples_leaf": [1, 2, 4, 8, 16, 32],
        "max_features": uniform(0.4, 0.6),
    }


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="cart",
            version="1",
            ignores_metric=True,
            build=build,
            search_space=search_space,
            preprocessor="ordinal",
            description="One decision tree",
            requires=("scikit-learn",),
        )
    ]
