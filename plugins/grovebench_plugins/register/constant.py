from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from sklearn.dummy import DummyClassifier, DummyRegressor

    if context.problem == "regression":
        return DummyRegressor()
    return DummyClassifier(random_state=context.seed)


def search_space(context: grovebench.Context) -> dict[str, Any]:
    return {"strategy": ["median" if context.problem == "regression" else "most_frequent"]}


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="constant",
            version="1",
            ignores_metric=True,
            build=build,
            search_space=search_space,
            preprocessor="none",
            description="The training rows' class shares, or their mean",
            requires=("scikit-learn",),
        )
    ]
