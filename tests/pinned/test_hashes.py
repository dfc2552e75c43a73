"""Every stored result rests on these hashes and seeds. They are those of release 669506b."""

from pathlib import Path

import grovebench
from support import TOY_MODELS, TOY_TASKS

COLUMNS = ["task", "data_hash", "split_hash", "seed"]
SUITE = """tasks = [
    "sklearn/iris",
    "sklearn/diabetes",
    "toy/grouped",
    "toy/messy",
    { ref = "sklearn/wine", test_rows = "random 40", repeats = 2 },
    { ref = "sklearn/digits", test_rows = "last 300", repeats = 2 },
]"""
RELEASED = [
    ("iris", "fbf3b540df163605", "bf7889546954c364", 957998741),
    ("iris", "fbf3b540df163605", "1e8cdb282880d63b", 168024844),
    ("diabetes", "1cda8415a833015d", "a1f33d3787127542", 313119085),
    ("diabetes", "1cda8415a833015d", "7ed58695e1a6e152", 1082119194),
    ("grouped", "d483706fa234bb35", "7ea6f082b2606d73", 845622885),
    ("grouped", "d483706fa234bb35", "ecb823703281a677", 665477533),
    ("messy", "af85e264c2dc34e6", "5f4f46fad3af326e", 118512507),
    ("messy", "af85e264c2dc34e6", "9080f13ed10b00e3", 1545982458),
    ("wine", "0e0fc97cd873b4f2", "6c8d6df15ceb756e", 925822313),
    ("wine", "0e0fc97cd873b4f2", "9da07dbb42f348ed", 1925009994),
    ("digits", "750ee34d70148eef", "85bca348d68c7822", 840518132),
    ("digits", "750ee34d70148eef", "85bca348d68c7822", 840518133),
]


def hashes_of(suite, **settings):
    run = grovebench.run(suite, "idle", plugins=[TOY_TASKS, TOY_MODELS], workers=1, **settings)
    return list(run.results[COLUMNS].itertuples(index=False, name=None))


def test_each_kind_of_table_and_split_keeps_its_hashes_and_seeds():
    Path("pinned.toml").write_text(SUITE)
    assert hashes_of("pinned.toml", folds=2, seed=7) == RELEASED


def test_an_openml_task_keeps_its_hashes_and_seed(mirror):
    released = [("credit-g", "e7af0a61cb4a721e", "16cbd2fa4924f948", 631394436)]
    assert hashes_of("openml/t/31", folds=1, openml_server=mirror) == released
