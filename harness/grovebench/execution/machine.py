"""The cores, memory and GPUs that this process may use, and a description of them."""

import logging
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

from grovebench.contracts.errors import InputError

log = logging.getLogger("grovebench")
_MEMORY_SHARE = 0.8
_CGROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    return int(joblib.cpu_count())  # respects affinity and container quotas


def usable_memory() -> int:
    return min([psutil.virtual_memory().total, *_cgroup_memory_limits()])


def count_workers(workers: int | None, threads: int) -> int:
    """The wanted number of workers, lowered if need be so that each has `threads` cores."""
    cores = usable_cores()
    if threads > cores:
        raise InputError(f"--threads {threads} is more than the {cores} cores available")
    if workers is None:
        # Two jobs on the hyperthreads of one core would slow each other.
        return max(1, min(cores, psutil.cpu_count(logical=False) or cores) // threads)
    if workers * threads > cores:
        log.warning(
            "%d workers with %d threads each do not fit on %d cores; using %d",
            *(workers, threads, cores, cores // threads),
        )
    return min(workers, cores // threads)


def default_memory_limit(workers: int) -> int:
    """An equal share for each worker, so that runaway models leave the machine usable."""
    return int(usable_memory() * _MEMORY_SHARE / workers)


def _cgroup_memory_limits() -> list[int]:
    """The limits that a container or a batch scheduler has set on this process's groups."""
    limits = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):
                    limits.append(int((_CGROUPS / controllers / folder / file).read_text()))
    return limits


def find_gpus() -> dict[str, str]:
    """Each GPU's name, by the id that `CUDA_VISIBLE_DEVICES` knows it by."""
    # A child process asks, so that the harness holds neither torch nor memory on a GPU.
    ask = "from torch import cuda\nfor i in range(cuda.device_count()): "
    ask += "print(cuda.get_device_name(i))"
    answer = subprocess.run([sys.executable, "-P", "-c", ask], capture_output=True, text=True)
    names = answer.stdout.splitlines()
    if answer.returncode or not names:
        cause = answer.stderr.strip().rpartition("\n")[2] or "torch finds no CUDA GPU"
        raise InputError(f"--device cuda needs a GPU: {cause}")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    ids = visible.split(",") if visible else map(str, range(len(names)))
    return dict(zip(ids, names, strict=False))


def describe_machine() -> str:
    """The hardware, with no host name: results get published."""
    memory = psutil.virtual_memory().total / 2**30
    return f"{_processor()}, {psutil.cpu_count()} cores, {memory:.0f} GiB"


def _processor() -> str:
    if sys.platform == "darwin":
        name = subprocess.getoutput("sysctl -n machdep.cpu.brand_string")
    else:
        found = re.search(r"^model name\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        name = found[1] if found else platform.machine()
    return " ".join(name.split())
