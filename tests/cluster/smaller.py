"""Runs a SLURM script at the size of one test node: `smaller.py SCRIPT SUITE PLUGIN`."""

import runpy
import sys
import time
from pathlib import Path

import dask_jobqueue

import grovebench

# Long enough for a cluster that asks for workers without any work to have done so.
IDLE_SECONDS = 5
LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
script, suite, plugin = sys.argv[1:]
full_run = grovebench.run


class SmallCluster(dask_jobqueue.SLURMCluster):
    def __init__(self, **settings):
        # Dask replaces a job of several workers by other means than a job of one, so keep which.
        workers = min(settings.get("processes", settings["cores"]), 2)
        settings |= {
            "cores": workers,
            "processes": workers,
            "memory": f"{2 * workers}GB",
            "walltime": "00:01:00",
            "worker_extra_args": [*settings.get("worker_extra_args", []), *LOOPBACK],
            "scheduler_options": {
                "host": "127.0.0.1",
                "dashboard": False,
                "dashboard_address": "127.0.0.1:0",
            },
        }
        super().__init__(**settings)

    def adapt(self, **bounds):
        return super().adapt(**bounds | {"maximum_jobs": 2})


def small_run(_suite, **settings):
    time.sleep(IDLE_SECONDS)
    Path("run-began").write_text(str(int(time.time())))
    settings |= {"models": "diarist", "plugins": plugin, "memory_limit": "1G", "out": "run"}
    return full_run(suite, **settings)


dask_jobqueue.SLURMCluster = SmallCluster
grovebench.run = small_run
runpy.run_path(script, run_name="__main__")
