"""A real Dask scheduler and real workers, each a process bound to 127.0.0.1."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from support import wait_until

_LAUNCHER = Path(__file__).with_name("loopback_dask.py")
_LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class DaskProcesses:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.workers = {}
        self._all = []
        self.start_scheduler()

    def start_scheduler(self, port=0):
        file = self.folder / f"scheduler-{len(self._all)}.json"
        self.scheduler = self._start("scheduler", f"--port={port}", f"--scheduler-file={file}")
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.options = {"executor": "dask", "address": self.address}

    def add_worker(self, name, *flags, **environment):
        """It starts in a folder of its own, with its own temporary files."""
        words = [self.address, f"--name={name}", "--nthreads=1", "--no-nanny", *flags]
        self.workers[name] = self._start("worker", *words, **environment)

    def wait_for_workers(self):
        log = self.folder / "log"
        wait_until(lambda: log.read_text().count("Registered to:") >= len(self.workers))

    def _start(self, *words, **environment):
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", _LAUNCHER, *words, *_LOOPBACK],
                cwd=self.folder,
                env={**os.environ, "TMPDIR": str(self.folder), **environment},
                stdout=log,
                stderr=log,
            )
        self._all.append(process)
        return process

    def close(self):
        for process in self._all:
            process.kill()
            process.wait()
        assert "tried to reach" not in (self.folder / "log").read_text()


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
