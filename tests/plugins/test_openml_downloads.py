import subprocess
import sys
from pathlib import Path

import openml
import pandas as pd
import pytest
import requests

import grovebench
from grovebench_plugins.sources.openml import client
from support import TOY_MODELS

TABLE = pd.DataFrame({"x": range(40), "y": pd.Categorical(["a", "b"] * 20)})


@pytest.fixture
def fetch(cli, server):
    server.add_task(1, TABLE)
    server.add_task(2, TABLE[:30], parquet=TABLE[:30])
    server.add_suite(8, [1, 2])
    server.add_suite(9, [1, 404, 2])
    return lambda suite: cli("fetch", f"openml/{suite}", "--openml-server", server.url)


def run_arguments(server, suite):
    return [
        "run",
        f"openml/{suite}",
        "-midle",
        f"--plugin={TOY_MODELS}",
        f"--openml-server={server.url}",
    ]


def test_an_html_502_at_any_url_is_retried(server, fetch):
    for path in server.files:
        server.faults[f"^{path}$"] = ["502"]
    result = fetch("s/8")
    assert (result.code, result.out) == (0, "2 of 2 tasks are ready to run offline.\n")
    assert server.requests.count("/data/1.arff") == 2
    assert server.requests.count("/datasets/2/data.pq") == 2
    assert "/data/2.arff" not in server.requests


@pytest.mark.parametrize("path", ["/data/1.arff", "/splits/1"])
def test_a_download_that_breaks_off_is_retried(server, fetch, path):
    server.faults[path] = ["cut"]
    assert fetch("t/1").code == 0
    assert server.requests.count(path) == 2


def test_a_file_with_the_wrong_checksum_is_never_used(server, fetch):
    server.files["/data/1.arff"] = server.files["/data/1.arff"][:-10]
    result = fetch("t/1")
    assert result.code == 1
    assert "Checksum" in result.err


def test_a_silent_url_times_out_by_name_and_the_other_tasks_come(server, fetch, monkeypatch):
    monkeypatch.setenv("GROVEBENCH_HTTP_TIMEOUT", "1")
    server.faults["/data/1.arff"] = ["silence"]
    server.faults["data.pq"] = ["silence"] * 9
    result = fetch("s/8")
    assert f"timed out after 1 s waiting for {server.origin}/data/1.arff" in result.err
    assert "warning: the data set data-2 (openml/d/2) is downloaded as ARFF" in result.err
    assert (result.code, result.out) == (1, "1 of 2 tasks are ready to run offline.\n")
    assert fetch("s/8").code == 0


def test_a_silent_server_is_waited_for_once_and_not_for_each_task(server, cli, monkeypatch):
    monkeypatch.setenv("GROVEBENCH_HTTP_TIMEOUT", "0.5")
    server.faults[""] = ["silence"] * 100
    result = cli("run", "cc18", "--openml-server", server.url)
    assert result.code == 1
    assert "cc18: 0 of 72 tasks" in result.out
    assert f"{server.url}/task/3" in result.err
    assert len(server.requests) == 2


def test_an_unavailable_task_is_listed_as_missing_until_it_comes(server, fetch, cli):
    result = cli(*run_arguments(server, "s/9"))
    assert result.code == 1
    page = Path("runs/openml-s-9/leaderboard.md").read_text()
    assert page.startswith("# openml/s/9: 2 of 3 tasks\n")
    assert "Missing (the server answers: Unknown task): openml/t/404" in page
    assert f"OpenML's API at {server.url}; splits as served" in page

    server.add_task(404, TABLE[:20])
    result = cli(*run_arguments(server, "s/9"))
    assert result.code == 0
    assert "2 jobs to run, 4 already done" in result.err
    assert result.out.startswith("openml/s/9: 3 of 3 tasks\n")


def test_an_unknown_suite_is_bad_input(fetch):
    result = fetch("s/77")
    assert result.code == 2
    assert "unknown suite 'openml/s/77'" in result.err


@pytest.mark.parametrize("keep", [0, 0.5, 0.99])
def test_a_cached_file_cut_short_is_fetched_again(server, fetch, keep):
    fetch("s/8")
    entries = [path for path in Path("cache/grovebench").rglob("*") if path.is_file()]
    sizes = [path.stat().st_size for path in entries]
    for path, size in zip(entries, sizes, strict=True):
        path.write_bytes(path.read_bytes()[: int(size * keep)])
    assert fetch("s/8").code == 0
    assert server.requests.count("/data/1.arff") == 2
    assert [path.stat().st_size for path in entries] == sizes


def test_two_runs_on_a_cold_cache_both_succeed(server, fetch):
    command = [sys.executable, "-m", "grovebench", *run_arguments(server, "s/8"), "--workers=1"]
    runs = [subprocess.Popen([*command, "--out", out]) for out in ("one", "two")]
    assert [run.wait(120) for run in runs] == [0, 0]
    one, two = (grovebench.load(out).results for out in ("one", "two"))
    assert one["data_hash"].nunique() == 2
    assert list(one["data_hash"]) == list(two["data_hash"])
    assert list(one["n_train"] + one["n_test"]) == [40, 40, 30, 30]


def test_a_warm_cache_asks_the_server_nothing(server, fetch, cli):
    fetch("s/8")
    server.requests.clear()
    assert cli(*run_arguments(server, "s/8")).code == 0
    assert server.requests == []


def test_offline_a_task_that_was_missing_costs_one_brief_look(server, fetch, cli):
    fetch("s/9")
    server.requests.clear()
    server.faults[""] = ["silence"] * 100
    result = cli(*run_arguments(server, "s/9"))
    assert "2 of 3 tasks" in result.out
    assert "Unknown task" in result.out
    assert len(server.requests) == 1


def test_a_dry_run_and_a_task_filter_download_no_other_data(server, fetch, cli):
    assert "4 jobs to run" in cli(*run_arguments(server, "s/8"), "--dry-run").out
    assert {path.split("/")[1] for path in server.requests} == {"api"}
    assert cli(*run_arguments(server, "s/8"), "--task=data-2").code == 0
    assert "/datasets/2/data.pq" in server.requests
    assert "/data/1.arff" not in server.requests


def test_the_users_own_client_settings_are_neither_sent_nor_changed(server, fetch, monkeypatch):
    monkeypatch.setattr(openml.config, "apikey", "secret")
    before = openml.config.get_config_as_dict()
    assert fetch("t/1").code == 0
    assert server.requests
    assert not any("secret" in path for path in server.requests)
    assert openml.config.get_config_as_dict() == before
    assert fetch("t/404").code == 1
    assert openml.config.get_config_as_dict() == before


def test_other_users_of_requests_keep_the_ordinary_session(server, tmp_path):
    session_class = requests.Session
    with client.configured(server.url, str(tmp_path)):
        assert requests.Session is session_class
    assert openml._api_calls.requests is requests
