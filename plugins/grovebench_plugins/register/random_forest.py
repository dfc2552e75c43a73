from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    forest = RandomForestRegressor if context.problem == "regression" else RandomForestClassifier
    return forest(n_jobs=context.threads, random_state=context.seed)


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="random-forest",
            build=build,
            preprocessor="ordinal",
            description="A random forest of 100 trees",
            requires=("scikit-learn",),
        )
    ]
