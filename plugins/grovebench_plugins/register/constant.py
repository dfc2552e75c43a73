from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from sklearn.dummy import DummyClassifier, DummyRegressor

    if context.problem == "regression":
        return DummyRegressor()
    return DummyClassifier(random_state=context.seed)


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="constant",
            build=build,
            preprocessor="none",
            description="The training rows' class shares, or their mean",
            requires=("scikit-learn",),
        )
    ]
