"""`tests/support/formats/N` is a run folder as format N was written. Never make one anew."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import grovebench
from grovebench.store.record import FORMAT_VERSION
from support import ROOT

EVERY_FORMAT = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


def kept_folder(version):
    return Path(shutil.copytree(ROOT / "tests" / "support" / "formats" / str(version), "kept"))


def format_of(folder):
    with closing(sqlite3.connect(folder / "run.db")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def assert_has_every_result(run, written):
    key = ["task", "model", "fold"]
    results = written[key].merge(run.results, on=key, how="left")
    for name, column in written.dropna(axis=1, how="all").items():
        present = column.notna()
        assert list(results.loc[present, name]) == pytest.approx(list(column[present])), name


@EVERY_FORMAT
def test_a_folder_of_any_release_opens_whole_and_unchanged(cli, version):
    folder = kept_folder(version)
    before = (folder / "run.db").read_bytes()
    written = pd.read_csv(folder / "results.csv")
    run = grovebench.load(folder)
    assert_has_every_result(run, written)
    assert len(run.predictions) == written.loc[written["status"] == "ok", "n_test"].sum()
    assert cli("verify", folder).code == 0
    assert (format_of(folder), (folder / "run.db").read_bytes()) == (version, before)
    (folder / "run.db").unlink()
    assert_has_every_result(grovebench.load(folder), written)


@EVERY_FORMAT
def test_a_run_brings_a_folder_to_todays_format_and_loses_nothing(cli, version):
    folder = kept_folder(version)
    written = pd.read_csv(folder / "results.csv")
    run = grovebench.run("sklearn/iris", "constant", tune=2, folds=1, workers=1, out=folder)
    assert_has_every_result(run, written)
    assert len(run.results) == len(written) + 3
    assert format_of(folder) == FORMAT_VERSION
    assert cli("verify", folder).code == 0


def test_a_task_whose_source_gave_no_origin_opens():
    folder = kept_folder(2)
    (folder / "run.db").unlink()
    described = json.loads((folder / "run.json").read_text())
    described["tasks"]["sklearn/iris"] |= {"origin": None, "name": 61}
    (folder / "run.json").write_text(json.dumps(described))
    assert len(grovebench.load(folder).results) == 16


def test_a_newer_format_is_refused_by_name(cli):
    folder, newer = kept_folder(FORMAT_VERSION), FORMAT_VERSION + 1
    with closing(sqlite3.connect(folder / "run.db")) as database:
        database.execute(f"PRAGMA user_version = {newer}")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    for words in (["report"], ["verify"], ["run", "sklearn/iris", "-mcart", "--out"]):
        said = cli(*words, folder)
        assert (said.code, f"run.db has format {newer}" in said.err) == (2, True)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
    (folder / "run.db").unlink()
    (folder / "run.json").write_text(json.dumps({"format": newer}))
    assert f"run.json has format {newer}" in cli("report", folder).err
