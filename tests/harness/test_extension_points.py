"""Reporters, and the options that a source declares."""

import inspect
from pathlib import Path

import pytest

import grovebench
from grovebench.config import OPTIONS
from support import TOYS
from support.results import job, write_results

REPORTERS = """
import grovebench

@grovebench.hookimpl
def grovebench_reporters():
    return [
        grovebench.Reporter(name="winner", render=lambda run: run.leaderboard["model"][0]),
        grovebench.Reporter(name="broken", render=lambda run: 1 / 0),
    ]
"""
SOURCE = """
import grovebench, pandas

def even(value):
    if not str(value).isdecimal() or int(value) % 2:
        raise ValueError("must be an even number")
    return int(value)

def load(request):
    labels = [0, 1] * (request.options["n_rows"] // 2)
    return grovebench.Task(features=pandas.DataFrame(labels), target=labels, problem="binary")

@grovebench.hookimpl
def grovebench_sources():
    listing = grovebench.Listing(reference="mine/t", name="t")
    option = grovebench.SourceOption(name="n_rows", description="How many rows.", parse=even)
    return [
        grovebench.Source(
            name="mine", list_tasks=lambda request: [listing], load_task=load, options=(option,)
        )
    ]
"""


def test_a_plugin_adds_an_output_format(cli):
    Path("mine.py").write_text(REPORTERS)
    folder = write_results(Path("r"), [job("a", accuracy=0.5), job("b", accuracy=1)])
    command = ["report", folder, "--plugin=mine.py"]
    assert cli(*command, "--format=winner").out == "b\n"
    assert "winner" in cli("list", "reporters", "--plugin=mine.py").out
    for name, message in [("broken", "'broken' failed: ZeroDivision"), ("winer", "is 'winner'")]:
        said = cli(*command, f"--format={name}")
        assert (said.code, message in said.err) == (2, True)


def test_a_sources_option_is_a_flag_and_an_argument(cli):
    Path("mine.py").write_text(SOURCE)
    command = ["run", "mine/t", "-midle", "--folds=1", "--plugin", "mine.py", *TOYS]
    assert "How many rows." in cli(*command, "--help").out
    assert cli(*command, "--n-rows=40").code == 0
    assert list(grovebench.load("runs/mine-t").results["n_train"]) == [36]
    assert "--n-rows 40" in Path("runs/mine-t/leaderboard.md").read_text()
    assert "--n-rows must be an even number, not '3'" in cli(*command, "--n-rows=3").err
    run = grovebench.run("mine/t", "constant", plugins="mine.py", folds=1, n_rows=20)
    assert list(run.results["n_train"]) == [18]
    with pytest.raises(TypeError, match="n_row"):
        grovebench.run("mine/t", plugins="mine.py", n_row=20)


@pytest.mark.parametrize(("name", "cause"), [("seed", "uses that name"), ("target", "two sources")])
def test_an_option_whose_name_is_taken_is_refused(cli, name, cause):
    Path("mine.py").write_text(SOURCE.replace("n_rows", name))
    said = cli("run", "--plugin=mine.py")
    assert (said.code, cause in said.err) == (2, True)


def test_run_takes_and_documents_every_option():
    parameters = inspect.signature(grovebench.run).parameters
    assert set(parameters) == {*OPTIONS, "suite", "progress", "source_options"}
    for function in (grovebench.run, grovebench.load, grovebench.checks, grovebench.prune):
        names = inspect.signature(function).parameters
        assert [name for name in names if f"{name}: " not in function.__doc__] == []
