"""The accuracy targets that `results/papers` does not cover. Each is a mean over seeds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold, train_test_split

import grovebench
from benchmarks import real_data
from grovebench_plugins.gcforest import GCForestClassifier
from grovebench_plugins.soft_trees import NeuralForestClassifier, SoftTreeEMClassifier


def digits(seed):
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=540, stratify=y, random_state=seed)
    return X, y, X_test, y_test


def letter(seed):
    return real_data.letter()


CASES = {
    "soft-tree-em on digits": (SoftTreeEMClassifier(), digits, 10, 94),
    "soft-tree-em on letter": (SoftTreeEMClassifier(max_depth=10), letter, 3, 90),
    "neural-forest on letter": (NeuralForestClassifier(), letter, 3, 96),
    "gcforest on letter": (GCForestClassifier(), letter, 3, 97),
    "gcforest on digits": (GCForestClassifier(shape=(8, 8)), digits, 10, 98.14),
}


@pytest.mark.parametrize("case", CASES)
def test_accuracy(benchmark, hold_to, case):
    model, data, n_seeds, target = CASES[case]

    def score(seed):
        X, y, X_test, y_test = data(seed)
        return model.set_params(random_state=seed).fit(X, y).score(X_test, y_test)

    scores = benchmark.pedantic(lambda: [score(seed) for seed in range(n_seeds)])
    hold_to(100 * np.mean(scores), 1, "%", at_least=target)


@pytest.mark.parametrize("model", ["soft-tree:depth=4", "soft-tree"])
def test_a_soft_tree_on_titanic(benchmark, hold_to, model):
    table = pd.read_csv(real_data.shared_file("titanic.csv"))
    table = table.drop(columns=["Name", "PassengerId", "Ticket"]).assign(
        Cabin=table["Cabin"].str[0]
    )
    tasks = []
    for seed in range(3):
        folds = np.empty(len(table), int)
        splitter = StratifiedKFold(5, shuffle=True, random_state=seed)
        for fold, (_, test) in enumerate(splitter.split(table, table["Survived"])):
            folds[test] = fold
        table.assign(fold=folds).to_csv(f"{seed}.csv", index=False)
        tasks.append(f'{{ file = "{seed}.csv", target = "Survived", fold_column = "fold" }}')
    Path("titanic.toml").write_text(f"tasks = [{', '.join(tasks)}]")
    run = benchmark.pedantic(lambda: grovebench.run("titanic.toml", [model], progress=False))
    hold_to(100 * run.results["accuracy"].mean(), 1, "%", at_least=79)
