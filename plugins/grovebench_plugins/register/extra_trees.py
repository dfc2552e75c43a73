from typing import Any

import grovebench


def build(context: grovebench.Context) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    forest = ExtraTreesRegressor if context.problem == "regression" else ExtraTreesClassifier
    return forest(n_jobs=context.threads, random_state=context.seed)


@grovebench.hookimpl
def grovebench_models() -> list[grovebench.Model]:
    return [
        grovebench.Model(
            name="extra-trees",
            build=build,
            preprocessor="ordinal",
            description="100 extremely randomised trees",
            requires=("scikit-learn",),
        )
    ]
