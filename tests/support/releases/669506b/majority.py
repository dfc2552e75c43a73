"""A plugin as one was written for release 669506b. Its text is part of the stored hashes."""

import grovebench


class Unchanged:
    def fit_transform(self, X, y):
        return X

    def transform(self, X):
        return X


class Majority:
    def __init__(self, context):
        self.context = context

    def fit(self, X, y):
        self.label = max(set(y), key=list(y).count)

    def predict(self, X):
        return [self.label] * len(X)


@grovebench.hookimpl
def grovebench_preprocessors():
    return [grovebench.Preprocessor(name="unchanged", build=lambda context: Unchanged())]


@grovebench.hookimpl
def grovebench_models():
    return [
        grovebench.Model(name="majority", build=Majority, preprocessor="unchanged"),
        grovebench.Model(name="versioned", build=Majority, preprocessor="unchanged", version="3"),
    ]
