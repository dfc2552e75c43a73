import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from grovebench.schema import MIB
from grovebench.worker.memory import process_tree_memory

HOLDS_100_MIB = "held = b'x' * 100 * 2**20; print(flush=True); input()"
STARTS_IT_FROM_A_THREAD = f"""
import subprocess, sys, threading
threading.Thread(target=subprocess.run, args=[[sys.executable, "-c", {HOLDS_100_MIB!r}]]).start()
"""


@contextmanager
def running(code):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.readline()
        try:
            yield process.pid
        finally:
            process.communicate(b"\n")


def test_a_child_of_any_thread_counts():
    with running(STARTS_IT_FROM_A_THREAD) as pid:
        assert psutil.Process(pid).memory_info().rss < 100 * MIB < process_tree_memory(pid)


def test_a_lone_process_is_read_without_a_search_of_the_machine(monkeypatch):
    with running(HOLDS_100_MIB) as pid, monkeypatch.context() as patch:
        if not Path(f"/proc/{pid}/task/{pid}/children").exists():
            pytest.skip("this kernel does not list a thread's children")
        patch.delattr(psutil.Process, "children")
        assert 100 * MIB < process_tree_memory(pid) < 150 * MIB
