import ctypes
import io
import os
import re
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import grovebench
from support import ROOT


def model(name, deed):
    class Estimator:
        def fit(self, X, y):
            self.learning_curve_ = deed()

        def predict(self, X):
            return np.zeros(len(X))

    return grovebench.Model(name=name, build=lambda context: Estimator(), preprocessor="untouched")


def test_each_job_keeps_all_of_its_own_output_and_nothing_else(run_toys):
    def every_way():
        print("python")
        print("error", file=sys.stderr)
        warnings.warn("again", stacklevel=1)
        libc = ctypes.CDLL(None)
        libc.fdopen.restype = ctypes.c_void_p
        libc.fputs(b"buffered C", ctypes.c_void_p(libc.fdopen(1, b"w")))
        sys.stdout = io.TextIOWrapper(sys.stdout.buffer)
        print("buffered Python")

    def flood():
        print("start" + "x" * 200_000 + "end", end="")

    def silence():
        print("before")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    deeds = {"every-way": every_way, "flood": flood, "silence": silence, "quiet": lambda: None}
    logs = run_toys("easy", *(model(*each) for each in deeds.items()), folds=2).logs
    assert list(logs) == [
        "task",
        "model",
        "repeat",
        "fold",
        "device",
        "run_seed",
        "output",
        "curve",
    ]
    outputs = logs.groupby("model")["output"].agg(set)
    assert (outputs["quiet"], outputs["silence"]) == ({""}, {"before\n"})
    [output] = outputs["every-way"]
    assert re.fullmatch(r"python\nerror\n.*again.*buffered Python\nbuffered C", output, re.DOTALL)
    [output] = outputs["flood"]
    parts = re.fullmatch(r"start(x+)\n\[grovebench cut ([\d,]+) bytes.*\]\n(x+)end", output)
    assert len(parts[1]) + int(parts[2].replace(",", "")) + len(parts[3]) == 200_000
    assert len(output) < 13_000


def test_log_prints_one_job_harmlessly_or_says_what_to_add(run_toys, cli):
    def talk():
        print("\x1b[31mred\x1b[0m\t1%\r2%\r\n\x1b]0;title\x07\x9b")
        return {"values": {"loss": [2, 1]}}

    run = run_toys("easy+three", model("talk", talk), "fail", folds=2)
    curves = run.logs.groupby("model")["curve"].agg(list)
    assert (curves["talk"][0]["values"], curves["fail"]) == ({"loss": [2, 1]}, [None] * 4)
    said = cli("log", "run", "-mtalk", "--task=easy", "--fold=1", "--seed=0", "--device=cpu")
    assert (said.code, said.out) == (0, "red\t1%\n2%\n\\x1b]0;title\\x07\\x9b\n")
    said = cli("log", "run", "-mfail", "--task=easy", "--fold=0")
    assert (said.code, said.out) == (0, "about to fail\n")
    assert "failed: ValueError: no luck" in said.err
    for flags, message in {
        "-mtalk": "4 jobs of talk match; add --task (easy or three) and --fold (0 or 1)",
        "-mtalk --fold=7": "with --fold 7; give --fold 0 or 1",
        "-mtalk --seed=1": "give --seed 0",
        "-mtalk --task=esy": "the nearest is 'easy'",
        "-mtlk": "the nearest is 'talk'",
    }.items():
        said = cli("log", "run", *flags.split())
        assert (said.code, said.out) == (2, "")
        assert message in said.err


def test_a_folder_without_logs_says_why(cli):
    shutil.copytree(ROOT / "tests" / "support" / "formats" / "2", "old")
    shutil.copytree("old", "published", ignore=shutil.ignore_patterns("run.db"))
    for folder, message in {"old": "before grovebench kept", "published": "derived files"}.items():
        said = cli("log", folder, "-mcart")
        assert (said.code, message in said.err) == (2, True)
        with pytest.raises(grovebench.InputError, match=message):
            _ = grovebench.load(Path(folder)).logs
    assert "is not a folder" in cli("log", "absent", "-mcart").err
