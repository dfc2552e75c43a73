"""The tutorial's package and the example's, installed and used as their pages say."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import grovebench
from support import ROOT


@pytest.fixture
def follow(tmp_path):
    """Runs a page's shell blocks. pip installs into a folder, from this machine alone."""
    site = tmp_path / "site"
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", site]

    def call(line):
        words = [word for word in shlex.split(line) if word != "-e"]
        words += offline * (words[0] == "pip")
        environment = {**os.environ, "PYTHONPATH": str(site)}
        command = [sys.executable, *(words[1:] if words[0] == "python" else ["-m", *words])]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(page):
        printed = {}
        for kind, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
            if kind == "sh":
                printed |= {line.split(" -")[0]: call(line) for line in text.splitlines()}
            elif kind == "python":
                Path(text.partition("\n")[0].removeprefix("# ")).write_text(text)
        return printed

    return run


def test_the_tutorial(follow):
    printed = follow(ROOT / "docs" / "tutorial.md")
    assert "nearest" in printed["grovebench list models"]
    assert "10 passed, 0 failed" in printed["grovebench check bayes"]
    assert "13 passed" in printed["pytest nearest"]
    assert "Against random-forest" in printed["grovebench report runs/quick"]
    assert "wine: 1 of 1 task" in printed["grovebench run wine.csv"]
    assert list(Path("explanations").glob("*/tree.svg"))


def test_the_example(follow):
    Path("examples").symlink_to(ROOT / "examples")
    printed = follow(ROOT / "examples" / "waveform" / "README.md")
    assert "10 passed, 0 failed, 1 skipped" in printed["grovebench check elm"]
    board = grovebench.load("runs/waveform-all").leaderboard
    assert (set(board["model"]), set(board["tasks"])) == ({"elm", "linear"}, {2})
    assert set(board["metric"]) == {"brier"}
    assert board["mean_score"].between(0.15, 0.35).all()


def test_a_new_plugin_replaces_nothing(cli):
    Path("mine").mkdir()
    Path("mine/README.md").write_text("mine")
    assert cli("new-plugin", "mine").code == 2
    assert [file.read_text() for file in Path("mine").iterdir()] == ["mine"]
