from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    if context.problem == "regression":
        return Ridge(random_state=context.seed)
    # scikit-learn's 100 iterations often stop short of the optimum.
    return LogisticRegression(max_iter=1000, random_state=context.seed)


def search_space(context: grovebench.Context) -> dict[str, Any]:
    from scipy.stats import loguniform

    return {"alpha" if context.problem == "regression" else "C": loguniform(1e-3, 1e3)}


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="linear",
            version="1",
            ignores_metric=True,
            build=build,
            search_space=search_space,
            preprocessor="dense",
            description="Logistic or ridge regression",
            requires=("scikit-learn",),
        )
    ]
