import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.results import AWKWARD_NAMES, awkward_jobs, job, random_tournament, write_results


def call(*words):
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def test_latex_compiles_and_shows_every_name_as_it_is(cli):
    long_named = [job("a.Long:name=" + "x" * 90, task, accuracy=1) for task in AWKWARD_NAMES]
    folder = write_results(Path("r"), awkward_jobs() + long_named)
    said = cli("report", folder, "--format=latex", "--against=a|b")
    Path("board.tex").write_text(said.out, encoding="utf-8")
    log = call("pdflatex", "-halt-on-error", "-no-shell-escape", "board.tex")
    assert "Overfull" not in log
    text = call("pdftotext", "-layout", "board.pdf", "-")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    for name in AWKWARD_NAMES:
        shown = name.replace("森", "[U+68EE]")
        assert any(line.startswith(f"{shown} cpu") for line in lines), name


def test_figures_come_as_svg_and_pdf_the_same_each_time_and_none_goes_stale(cli):
    def figures():
        return {file.name: file.read_bytes() for file in Path("out/figures").iterdir()}

    cli("report", write_results(Path("r"), random_tournament(3, 8, 1)), "--out=out")
    first = figures()
    linked = re.findall(r"!\[.*\]\(figures/(.*)\.svg\)", Path("out/leaderboard.md").read_text())
    assert len(linked) == 4
    assert set(first) == {f"{name}.{suffix}" for name in linked for suffix in ("svg", "pdf")}
    assert all(first[f"{name}.pdf"].startswith(b"%PDF") for name in linked)
    assert not any(b"/Type3" in content for content in first.values())
    shutil.rmtree("out/figures")
    assert cli("report", "out", "--out=out").code == 0
    assert figures() == first

    Path("out/figures/mine.svg").write_text("mine")
    cli("report", "r", "-mm0", "--out=out")
    assert figures() == {"mine.svg": b"mine"}


@pytest.mark.parametrize(
    "jobs",
    [
        [job(model, status="failed", fit_seconds=None, predict_seconds=None) for model in "ab"],
        [job(model, accuracy=1, fit_seconds=0, predict_seconds=0) for model in "ab"],
        [job("a", accuracy=1), job("a", accuracy=1, device="cuda"), job("b", accuracy=0)],
    ],
    ids=["all failed", "no time", "two devices"],
)
def test_odd_results_still_give_a_page(cli, jobs):
    said = cli("report", write_results(Path("r"), jobs), "--out=out", "--against=a")
    assert said.code == 0
    assert Path("out/report.html").read_text(encoding="utf-8").count("<svg") == 3
