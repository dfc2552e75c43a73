import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from grovebench.explaining.columns import ColumnMapping
from grovebench.explaining.trees import read_oblique_tree
from support import TOYS


@pytest.fixture(autouse=True)
def flats():
    """Dear is large in Oslo. `noise` has a level for every few rows, which a tree can overfit."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "noise": [f"{level}x" for level in random.integers(100, size=600)],
            "<town>": random.choice(["Bern", "Oslo", "Rome"], 600),
            "same": 1,
            "=size": random.choice([1000, 2000, 3000, 4000], 600),
        }
    )
    dear = (table["<town>"] == "Oslo") & (table["=size"] > 2500)
    table.assign(y=np.where(dear, "dear", "cheap"), price=dear * 100.5 + 1).to_csv(
        "t.csv", index=False
    )


def explain(cli, model, *flags, target="y"):
    other = {"y": "price", "price": "y"}[target]
    said = cli(
        "explain", "t.csv", "--target", target, "--drop", other, "-m", model, "--out=e", *flags
    )
    assert said.code == 0
    return said, pd.read_csv("e/importances.csv", index_col="column")


def words_in(figure):
    return re.findall(r">([^<]*)</text>", Path("e", figure).read_text(encoding="utf-8"))


def test_a_tree_is_drawn_in_the_tasks_own_words_and_units(cli):
    said, table = explain(cli, "cart:preprocessor=dense")
    assert "The tree has depth 2 and 3 leaves." in said.out
    assert {"&lt;town&gt; is Oslo", "=size ≤ 2500", "dear (100%)"} <= set(words_in("tree.svg"))
    assert set(table.index[:2]) == {"<town>", "'=size"}
    assert (table["importance"][:2] > 0.1).all()
    assert (table.loc[["noise", "same"]] == 0).all(axis=None)
    assert table["own_importance"].sum() == pytest.approx(1)
    assert {"noise", "&lt;town&gt;"} <= set(words_in("importances.svg"))
    assert Path("e/tree.png").read_bytes().startswith(b"\x89PNG")
    assert Path("e/explanation.html").read_text(encoding="utf-8").count("<svg") == 2

    _, table = explain(cli, "linear", "--metric=log_loss")
    assert list(table) == ["importance", "std"]
    assert (table["importance"][:2] > 0.1).all()
    assert not list(Path("e").glob("tree.*"))


def test_regression_importance_is_the_rise_in_error(cli):
    _, table = explain(cli, "cart", "--problem=regression", target="price")
    assert (table["importance"][:2] > 20).all()
    assert "101.5" in words_in("tree.svg")


def test_a_deep_tree_is_cut_and_accounts_for_every_leaf(cli):
    said = cli("explain", "sklearn/digits", "-mcart", "--out=e")
    leaves = int(re.search(r"and (\d+) leaves", said.out)[1])
    words = words_in("tree.svg")
    hidden = [int(found[1]) for text in words if (found := re.search(r"(\d+) leaves", text))]
    assert hidden
    assert sum(hidden) + sum(text.endswith("%)") for text in words) - len(hidden) == leaves


def test_a_failure_or_a_users_file_leaves_the_folder_alone(cli):
    said = cli("explain", "toy/easy", "-mfail", "--out=e", *TOYS)
    assert (said.code, said.out, Path("e").exists()) == (1, "", False)
    assert "ValueError: no luck" in said.err
    Path("tree.png").write_text("mine")
    assert cli("explain", "sklearn/iris", "-mcart", "--out=.").code == 2
    assert Path("tree.png").read_text() == "mine"


def test_a_date_is_drawn_as_a_date(cli):
    days = np.repeat(["2024-01-31", "2024-03-01"], 20)
    pd.DataFrame({"day": days, "y": np.repeat(["a", "b"], 20), "price": 1}).to_csv(
        "t.csv", index=False
    )
    explain(cli, "cart")
    assert "day ≤ 2024-01-31" in words_in("tree.svg")


@pytest.mark.parametrize("model", ["soft-tree:depth=2", "soft-tree-em:max_depth=2"])
def test_a_soft_tree_is_drawn_with_the_columns_that_its_splits_lean_on(cli, model):
    said, table = explain(cli, model, "--drop=noise")
    assert re.search(r"The tree has depth [12] and [234] leaves", said.out)
    words = " ".join(words_in("tree.svg"))
    for_dear = {"=size high", *(f"&lt;town&gt; is {x}" for x in ("Oslo", "not Bern", "not Rome"))}
    *root, n_rows = words_in("tree.svg")[-3:]
    town, size = sorted(" ".join(root).split(", "))
    assert (size[:6], town[:12], n_rows) == ("=size ", "&lt;town&gt;", "540 rows")
    assert (size in for_dear) == (town in for_dear)
    assert "dear" in words
    assert set(table.index[:2]) == {"<town>", "'=size"}


def test_a_soft_split_counts_a_columns_levels_together_and_names_no_pooled_level():
    before = pd.DataFrame(
        {
            "sex": pd.Categorical(["f", "m"] * 4),
            "ticket": pd.Categorical(["a", "a", "a", "a", "b", "b", "c", "d"]),
            "age": [0, 0, 1, 1] * 2,
        }
    )
    after = pd.concat(
        [pd.get_dummies(before["sex"]), before["ticket"] != "a", before["age"]], axis=1
    )
    mapping = ColumnMapping(
        before, after.astype(float), [["sex"], ["sex"], ["ticket"], ["age"]], ()
    )
    stump = SimpleNamespace(
        children=np.array([[1, 2]]),
        weights=np.array([[-2, 2.1, -3, 2.5]]),
        bias=[0],
        values=np.eye(2),
    )
    tree = read_oblique_tree(stump, mapping, ["no", "yes"], 1)
    assert tree.root.question == "sex is m, ticket is not rare"


def test_a_soft_regression_trees_leaves_are_in_the_targets_unit(cli):
    explain(cli, "soft-tree:depth=2", "--drop=noise", "--problem=regression", target="price")
    values = [float(text) for text in words_in("tree.svg") if re.fullmatch(r"-?[\d.]+", text)]
    assert max(values) == pytest.approx(101.5, abs=15)


def test_a_cascade_gives_the_score_of_each_level(cli):
    model = "gcforest:min_levels=1,max_levels=3,patience=9,n_trees=5"
    said = cli("explain", "sklearn/wine", "-m", model, "--out=e")
    text = " ".join(said.out.split())
    found = re.search(r"held-out accuracy is (.*?)\. Level (\d) predicts", text)
    scores = [float(score) for score in found[1].split(", ")]
    assert (len(scores), int(found[2])) == (3, np.argmax(scores) + 1)
    assert {"Level", "1", "2", "3"} <= set(words_in("levels.svg"))
    assert pd.read_csv("e/importances.csv")["own_importance"].sum() == pytest.approx(1)


def test_a_learning_curve_is_drawn_and_goes_with_the_next_explanation(cli):
    said, _ = explain(cli, "lightgbm:n_estimators=9")
    assert "ends at round 9. Round 9 predicts." in " ".join(said.out.split())
    assert {"Round", "Held-out binary_logloss"} <= set(words_in("curve.svg"))
    assert "The learning curve" in Path("e/explanation.html").read_text(encoding="utf-8")
    assert {file.suffix for file in Path("e").glob("curve.*")} == {".svg", ".pdf", ".png"}
    explain(cli, "constant")
    assert not list(Path("e").glob("curve.*"))
