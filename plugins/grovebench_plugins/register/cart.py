from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    tree = DecisionTreeRegressor if context.problem == "regression" else DecisionTreeClassifier
    return tree(random_state=context.seed)


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="cart",
            build=build,
            preprocessor="ordinal",
            description="One decision tree",
            requires=("scikit-learn",),
        )
    ]
