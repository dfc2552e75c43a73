"""The script of docs/clusters.md, on a real SLURM of one node whose jobs last a minute."""

import re
import shutil
import sys
import time
from dataclasses import dataclass

import pytest

import grovebench
from cluster.hosts import HERE, Network, require
from support import ROOT, wait_until

PAGE = ROOT / "docs" / "clusters.md"
# At ten seconds each, this is more than four workers can do before SLURM ends them.
N_JOBS = 80
DEADLINE_SECONDS = 270
CONFIGURATION = """
ClusterName=test
SlurmctldHost=node
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
# These need no control groups, which belong to the whole machine.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=5
MinJobAge=3600
# The jobs sleep, so the node may claim more than the machine has.
SlurmdParameters=config_overrides
NodeName=node CPUs=8 RealMemory=32000
PartitionName=all Nodes=node Default=YES State=UP
"""


@dataclass
class SlurmJob:
    state: str
    submitted: float
    ended: float


def slurm_jobs(node):
    jobs = {}
    for line in node.call("squeue", "-h", "--states=all", "--format=%i %T %V %e").splitlines():
        number, state, *times = line.split()
        jobs[number] = SlurmJob(state, *(float(t if t.isdigit() else "inf") for t in times))
    return jobs


def expired(jobs):
    return [job for job in jobs.values() if job.state == "TIMEOUT"]


def replacements(node, jobs):
    """The SLURM jobs that were asked for after one had expired, and that took up the run's work."""
    first_end = min((job.ended for job in expired(jobs)), default=float("inf"))
    working = {note["slurm_job"] for note in node.noted("began")}
    return [job for number, job in jobs.items() if number in working and job.submitted >= first_end]


def documented_script():
    section = PAGE.read_text(encoding="utf-8").partition("### SLURM\n")[2]
    return re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]


@pytest.fixture
def node(tmp_path):
    require("mungekey", "munged", "slurmctld", "slurmd", "sbatch", "scancel", "sinfo", "squeue")
    with Network(tmp_path) as network:
        node = network.add("node")
        folder = node.folder
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        # The plugin for version 2 would ask systemd for a scope, even though nothing uses it.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        node.environment |= {"SLURM_CONF": str(folder / "slurm.conf"), "SLURM_TIME_FORMAT": "%s"}
        for name in ("state", "spool"):
            (folder / name).mkdir()
        node.call("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        socket = folder / "munge.socket"
        node.start("munged", "munged", "--foreground", f"--socket={socket}", *files)
        wait_until(socket.exists)
        node.start("slurmctld", "slurmctld", "-D")
        node.start("slurmd", "slurmd", "-D")
        wait_until(lambda: node.call("sinfo", "-h", "--format=%T") == "idle")
        yield node


def test_the_documented_script_scales_from_nothing_and_outlives_its_slurm_jobs(node):
    (node.folder / "script.py").write_text(documented_script())
    shutil.copy(HERE / "smaller.py", node.folder)
    (node.notes / "nap").touch()
    words = ["smaller.py", "script.py", f"blobs/{N_JOBS}", node.install_plugin()]
    script = node.start("script", sys.executable, *words)

    deadline, most_at_once = time.monotonic() + DEADLINE_SECONDS, 0
    while script.poll() is None:
        jobs = slurm_jobs(node)
        most_at_once = max(most_at_once, sum(job.state == "RUNNING" for job in jobs.values()))
        if replacements(node, jobs):  # the rest of the run need not take its time
            (node.notes / "nap").unlink(missing_ok=True)
        assert time.monotonic() < deadline, (
            f"the run is stuck after {len(node.noted('ended'))} jobs, with these in SLURM: {jobs}"
        )
        time.sleep(1)

    assert script.returncode == 0
    results = grovebench.load(node.folder / "run").results
    assert sorted(results["fold"]) == list(range(N_JOBS))
    assert set(results["status"]) == {"ok"}
    jobs = slurm_jobs(node)
    assert most_at_once > 1
    assert expired(jobs)
    assert replacements(node, jobs)
    run_began = int((node.folder / "run-began").read_text())
    assert min(job.submitted for job in jobs.values()) >= run_began, "it did not start from nothing"
